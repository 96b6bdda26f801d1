//! The URLs that `fetch` takes, and the host that each one claims.

use url::{ParseError, Position, Url};

/// Reads a URL. One with no scheme is taken as `https`.
pub fn parse(text: &str) -> Result<Url, String> {
    let text = text.trim();
    let has_scheme = text.split_once("://").is_some_and(|(scheme, _)| !scheme.contains(['/', '?']));
    let parsed = if has_scheme { Url::parse(text) } else { Url::parse(&format!("https://{text}")) };
    check(text, parsed)
}

pub fn redirect(from: &Url, location: &str) -> Result<Url, String> {
    check(location, from.join(location))
        .map_err(|cause| format!("cannot follow the redirect of {from}: {cause}"))
}

/// `host`, or `host:port` when the port is not the scheme's own.
pub fn authority(url: &Url) -> &str {
    &url[Position::BeforeHost..Position::AfterPort]
}

fn check(text: &str, parsed: Result<Url, ParseError>) -> Result<Url, String> {
    let url = parsed.map_err(|error| match error {
        ParseError::IdnaError => {
            format!("`{text}` has a bad host name; an international one needs its xn-- form")
        }
        _ => format!("`{text}` is not a URL: {error}"),
    })?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(format!("`fetch` takes http and https URLs, not `{}`", url.scheme()));
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err(
            "the URL holds a user name or password; the user can add one with `cofferdam secret set`".into(),
        );
    }
    Ok(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn claim_names_only_an_unusual_port() {
        for (text, claimed) in [
            ("HTTPS://Example.com:443/a", "example.com"),
            ("example.com/?next=http://b", "example.com"),
            ("http://[::1]:8080", "[::1]:8080"),
        ] {
            assert_eq!(authority(&parse(text).unwrap()), claimed);
        }
    }

    #[test]
    fn other_schemes_and_credentials_are_refused() {
        assert!(parse("file:///a").is_err());
        assert!(parse("https://example.com@example.org/").is_err());
    }

    #[test]
    fn redirect_may_be_relative() {
        let from = parse("example.com/a/b").unwrap();
        assert_eq!(redirect(&from, "../c").unwrap().as_str(), "https://example.com/c");
    }
}
