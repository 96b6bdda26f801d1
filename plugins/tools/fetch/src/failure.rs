//! Plain words for the error codes of `wasi:http`.

use wasip2::http::types::ErrorCode;

pub fn explain(code: ErrorCode) -> String {
    match code {
        ErrorCode::DnsTimeout | ErrorCode::DnsError(_) | ErrorCode::DestinationNotFound => {
            "the host name was not found; check its spelling"
        }
        ErrorCode::HttpRequestDenied | ErrorCode::DestinationIpProhibited => "the request was refused",
        ErrorCode::DestinationUnavailable | ErrorCode::DestinationIpUnroutable => {
            "the server cannot be reached"
        }
        ErrorCode::ConnectionRefused => "the server refused the connection; check the port",
        ErrorCode::ConnectionTerminated | ErrorCode::HttpResponseIncomplete => {
            "the connection closed before the response ended; try again"
        }
        ErrorCode::ConnectionTimeout
        | ErrorCode::ConnectionReadTimeout
        | ErrorCode::ConnectionWriteTimeout
        | ErrorCode::HttpResponseTimeout => "the server did not answer in time; try again later",
        ErrorCode::TlsCertificateError => "the server's certificate is not trusted",
        ErrorCode::TlsProtocolError | ErrorCode::TlsAlertReceived(_) => {
            "the TLS handshake failed; the server may not speak https, or its certificate may be bad"
        }
        ErrorCode::HttpRequestUriInvalid | ErrorCode::HttpRequestUriTooLong => {
            "the URL is invalid or too long"
        }
        ErrorCode::HttpResponseBodySize(_) => "the response is too large",
        ErrorCode::HttpProtocolError => "the server's answer is not valid HTTP",
        ErrorCode::InternalError(Some(cause)) => return cause,
        other => return format!("the request failed with {other:?}"),
    }
    .into()
}
