//! Where a plugin comes from: a file, a URL or a registry.

use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};

use oci_client::Reference;
use url::Url;

use super::{InstallError, Installer, download, registry};
use crate::system::web::is_loopback;
use crate::system::{self, real_path};

/// The most that a signature, a key or a policy may weigh.
pub const MAX_TEXT_BYTES: u64 = 256 << 10;

#[derive(Debug, Clone, PartialEq)]
pub enum Source {
    /// A real path.
    File(PathBuf),
    Web(Url),
    Registry(Reference),
}

/// A component and what came with it, none of it checked yet.
pub struct Package {
    pub bytes: Vec<u8>,
    pub signature: Option<String>,
    pub policy: Option<String>,
}

impl Source {
    /// A relative path starts from the absolute folder `base`.
    pub fn parse(text: &str, base: &Path) -> Result<Self, InstallError> {
        let bad = |cause: &str| InstallError::Source { what: text.into(), cause: cause.into() };
        let file = |path: &Path| real_path(path).map(Self::File).map_err(|cause| bad(&cause.to_string()));
        let Some((scheme, rest)) = text.split_once("://") else { return file(&base.join(text)) };
        if scheme.eq_ignore_ascii_case("oci") {
            // Without this, a bare name would go to a public registry that the user never named.
            let named = rest
                .split_once('/')
                .is_some_and(|(host, _)| host.contains(['.', ':']) || host == "localhost");
            let reference = rest.parse::<Reference>().map_err(|cause| bad(&cause.to_string()))?;
            return named
                .then_some(Self::Registry(reference))
                .ok_or_else(|| bad("write oci://HOST/NAME:TAG"));
        }
        let mut url = Url::parse(text).map_err(|cause| bad(&cause.to_string()))?;
        match url.scheme() {
            "file" => file(&url.to_file_path().map_err(|()| bad("a file URL needs an absolute path"))?),
            "http" if !is_loopback(&url) => Err(bad("plain HTTP is allowed only on loopback; use https://")),
            "http" | "https" if url.password().is_some() || !url.username().is_empty() => {
                // Neither call can fail on an HTTP URL.
                let _ = (url.set_password(None), url.set_username(""));
                let cause = "its password would be stored and shown; download the file first".into();
                Err(InstallError::Source { what: url.into(), cause })
            }
            "http" | "https" => Ok(Self::Web(url)),
            _ => Err(bad("use a file, an https:// URL or an oci:// reference")),
        }
    }

    /// Whether both are versions of one thing: the same place, whatever the tag.
    pub fn same_origin(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Registry(a), Self::Registry(b)) => {
                a.registry() == b.registry() && a.repository() == b.repository()
            }
            _ => self == other,
        }
    }

    /// As a lockfile holds it: a file in the workspace is named from there, so that clones find it.
    pub fn within(&self, root: &Path) -> String {
        match self {
            Self::File(path) => path.strip_prefix(root).unwrap_or(path).display().to_string(),
            _ => self.to_string(),
        }
    }

    /// A name for a component that has no manifest.
    pub fn default_name(&self) -> String {
        let path = match self {
            Self::File(path) => path.as_path(),
            Self::Web(url) => Path::new(url.path()),
            Self::Registry(reference) => Path::new(reference.repository()),
        };
        let stem = path.file_stem().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        let words: Vec<_> =
            stem.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
        words.join("-")
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => write!(f, "{}", path.display()),
            Self::Web(url) => write!(f, "{url}"),
            Self::Registry(reference) => write!(f, "oci://{}", reference.whole()),
        }
    }
}

impl Installer<'_> {
    pub(super) async fn fetch(&self, source: &Source) -> Result<Package, InstallError> {
        let limit = self.config.install.max_mb.saturating_mul(1 << 20);
        match source {
            Source::File(path) => {
                let bytes = read_file(path, limit)?;
                let beside = path.with_added_extension("minisig");
                let signature = beside.exists().then(|| read_text(&beside)).transpose()?;
                Ok(Package { bytes, signature, policy: None })
            }
            Source::Web(url) => download::package(url, limit, self.progress).await,
            Source::Registry(reference) => registry::pull(reference, limit, self.progress).await,
        }
    }
}

fn read_file(path: &Path, limit: u64) -> Result<Vec<u8>, InstallError> {
    let what = path.display().to_string();
    let metadata = std::fs::metadata(path).map_err(system::file_error("read", path))?;
    if !metadata.is_file() {
        let cause = "it is not a regular file; for a project, use `cofferdam plugin build --install`".into();
        return Err(InstallError::Source { what, cause });
    }
    if metadata.len() > limit {
        return Err(InstallError::TooLarge { what, limit });
    }
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(limit).read_to_end(&mut bytes))
        .map_err(system::file_error("read", path))?;
    Ok(bytes)
}

/// Reads a signature, a key or a policy.
pub fn read_text(path: &Path) -> Result<String, InstallError> {
    Ok(system::read_text_file(path, MAX_TEXT_BYTES)?.content)
}

/// The same, when it was downloaded. What cannot be decoded is left for its parser to refuse.
pub fn text(bytes: &[u8]) -> String {
    system::read_text(bytes, bytes.len() as u64).map(|text| text.content).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Source, InstallError> {
        Source::parse(text, Path::new("/no-such-folder"))
    }

    #[test]
    fn sources_that_could_be_overheard_or_misdirected_are_refused() {
        for text in [
            "http://plugins.example/a.wasm",
            "http://localhost.example/a",
            "oci://team/a:1",
            "ftp://a.example/b",
        ] {
            assert!(parse(text).is_err(), "{text}");
        }
        let error = parse("https://me:hunter2@plugins.example/a.wasm").unwrap_err().to_string();
        assert!(!error.contains("hunter2"), "{error}");
    }

    #[test]
    fn a_name_comes_from_the_last_part_of_the_source() {
        for text in [
            "lib/Time_Server.wasm",
            "https://a.example/time-server.wasm?x=1",
            "oci://a.example/b/time-server:1.0",
        ] {
            assert_eq!(parse(text).unwrap().default_name(), "time-server");
        }
    }
}
