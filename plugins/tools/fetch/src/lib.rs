//! The `fetch` tool: one URL as readable text.

mod address;
mod content;
mod failure;
mod html;
mod http;

use cofferdam_sdk::{Claim, Output, Result, Tool};
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use content::Content;
use http::Response;

cofferdam_sdk::tools!(Fetch);

const MAX_REDIRECTS: usize = 10;

/// Get a web page as text.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Fetch {
    url: String,
}

impl Tool for Fetch {
    const NAME: &'static str = "fetch";
    const READ_ONLY: bool = true;

    fn claims(&self) -> Result<Vec<Claim>> {
        let url = address::parse(&self.url)?;
        // An http URL may redirect to https on the same host, so only an https claim names the default port.
        let port = if url.scheme() == "https" && url.port().is_none() { ":443" } else { "" };
        Ok(vec![Claim::NetRead(format!("{}{port}", address::authority(&url)))])
    }

    fn call(self) -> Result<Output> {
        let mut url = address::parse(&self.url)?;
        for _ in 0..=MAX_REDIRECTS {
            let response = Response::get(&url).map_err(|cause| format!("cannot fetch {url}: {cause}"))?;
            let (301..=303 | 307 | 308, Some(location)) = (response.status(), response.header("location"))
            else {
                return show(&url, &response);
            };
            let target = address::redirect(&url, &location)?;
            if address::authority(&target) != address::authority(&url)
                || url.scheme() == "https" && target.scheme() != "https"
            {
                let advice = format!("{url} redirects to another host. To follow it, fetch {target}");
                return Ok(Output::verbatim(advice));
            }
            url = target;
        }
        Err(format!("{url} still redirects after {MAX_REDIRECTS} redirects; try another URL").into())
    }
}

fn show(url: &Url, response: &Response) -> Result<Output> {
    let status = response.status();
    let is_error = !(200..300).contains(&status);
    let (body, cut) = response.body().map_err(|cause| format!("cannot read {url}: {cause}"))?;
    let content_type = response.header("content-type").unwrap_or_default();
    let (mut text, verbatim) = match content::read(url, &content_type, &body) {
        Content::Json(text) => (text, false),
        Content::Text(text) if text.trim().is_empty() => (format!("{url} has no text"), true),
        Content::Text(text) => (text, true),
        Content::Binary => {
            let kind = if content_type.is_empty() { "no stated type" } else { content_type.as_str() };
            (format!("{url} is binary content ({kind}, {} bytes), which cannot be shown", body.len()), true)
        }
    };
    if is_error {
        text.insert_str(0, &format!("HTTP {status} from {url}\n"));
    }
    if cut {
        text += &format!("\n[only the first {} MiB were fetched]", http::MAX_BYTES >> 20);
    }
    Ok(Output { is_error, verbatim, ..Output::text(text) })
}
