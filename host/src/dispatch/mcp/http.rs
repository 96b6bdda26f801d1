//! The HTTP transport of a session. It delegates to rmcp's, except for requests to list or call tools: their
//! answers are repaired first (see `messages`).

use std::collections::HashMap;
use std::sync::Arc;

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderName, HeaderValue, StatusCode};
use http_body_util::{BodyExt, Limited};
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, ServerJsonRpcMessage};
use rmcp::transport::async_rw::DEFAULT_MAX_LINE_LENGTH as MAX_MESSAGE_BYTES;
use rmcp::transport::streamable_http_client::{
    SseError, StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse,
};
use sse_stream::{Sse, SseStream};

use super::messages;

const SESSION: &str = "mcp-session-id";

type Error = StreamableHttpError<reqwest::Error>;
type Headers = HashMap<HeaderName, HeaderValue>;

#[derive(Clone)]
pub struct Http(pub reqwest::Client);

impl StreamableHttpClient for Http {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, Error> {
        let id = match &message {
            ClientJsonRpcMessage::Request(sent)
                if matches!(
                    sent.request,
                    ClientRequest::CallToolRequest(_) | ClientRequest::ListToolsRequest(_)
                ) =>
            {
                serde_json::json!(sent.id)
            }
            _ => return self.0.post_message(uri, message, session, token, headers).await,
        };
        let request = self.0.post(&*uri).header(ACCEPT, "text/event-stream, application/json");
        let request = session.iter().fold(request, |request, id| request.header(SESSION, &**id));
        let response = request.headers(headers.into_iter().collect()).json(&message).send().await?;
        let status = response.status();
        let kind = response
            .headers()
            .get(CONTENT_TYPE)
            .map(HeaderValue::as_bytes)
            .unwrap_or_default()
            .to_ascii_lowercase();
        let body = Limited::new(http::Response::from(response).into_body(), MAX_MESSAGE_BYTES);
        if status == StatusCode::ACCEPTED {
            return Ok(StreamableHttpPostResponse::Accepted);
        }
        if status.is_success() && kind.starts_with(b"text/event-stream") {
            let mend = |event: Sse| Sse { data: event.data.as_deref().map(messages::from_server), ..event };
            let events = SseStream::new(body.map_err(std::io::Error::other)).map_ok(mend);
            return Ok(StreamableHttpPostResponse::Sse(events.boxed(), None));
        }
        let text = match body.collect().await {
            Ok(body) => String::from_utf8_lossy(&body.to_bytes()).into_owned(),
            Err(cause) => messages::failure(id.clone(), &format!("its answer cannot be read: {cause}")),
        };
        let answer = serde_json::from_str::<serde_json::Value>(&messages::from_server(&text)).ok();
        let answer =
            answer.filter(|answer| answer["id"] == id).and_then(|answer| serde_json::from_value(answer).ok());
        // The protocol asks for 404 when a server has lost the session, and many answer 400.
        let is_lost = status == StatusCode::BAD_REQUEST
            && (answer.is_none() || text.to_ascii_lowercase().contains("session"));
        if session.is_some() && (is_lost || status == StatusCode::NOT_FOUND) {
            return Err(Error::SessionExpired);
        }
        let answer: ServerJsonRpcMessage = match answer {
            Some(answer) => answer,
            None => serde_json::from_str(&messages::failure(
                id,
                &format!("it answered {status}: {:.300}", text.trim()),
            ))?,
        };
        Ok(StreamableHttpPostResponse::Json(answer, None))
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<(), Error> {
        self.0.delete_session(uri, session, token, headers).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<BoxStream<'static, Result<Sse, SseError>>, Error> {
        self.0.get_stream(uri, session, last_event, token, headers).await
    }
}
