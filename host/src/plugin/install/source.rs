//! Where a plugin comes from: a file, a URL, a registry or a package.

use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};

use oci_client::Reference;
use url::Url;

use super::package::{self, PackageName, Unpacked};
use super::{InstallError, Installer, Listed, Progress, download, registry};
use crate::access::Grant;
use crate::plugin::{Manifest, kept};
use crate::system::web::is_loopback;
use crate::system::{self, real_path};

/// The size limit for a signature, a key or a policy.
pub const MAX_TEXT_BYTES: u64 = 256 << 10;

#[derive(Debug, Clone, PartialEq)]
pub enum Source {
    /// A real path.
    File(PathBuf),
    Web(Url),
    Registry(Reference),
    Package(PackageName),
}

/// A component and what came with it, none of it checked yet.
#[derive(Default)]
pub struct Fetched {
    pub bytes: Vec<u8>,
    pub signature: Option<String>,
    pub policy: Option<String>,
    pub unpacked: Option<Unpacked>,
    /// A registry gave it by its digest, as its tag has moved on.
    pub is_past_version: bool,
    /// What an index says of it.
    pub listed: Option<Listed>,
}

impl Fetched {
    /// The manifest to use if the file has none of its own.
    pub fn manifest(&self) -> Option<Manifest> {
        let version = self.unpacked.as_ref().and_then(|unpacked| unpacked.name.version.clone());
        if let Some(listed) = &self.listed {
            return Some(listed.manifest(version.unwrap_or_else(|| "-".into())));
        }
        let Unpacked { name, summary, .. } = self.unpacked.as_ref()?;
        let name = Source::Package(name.clone()).default_name();
        let description = format!("Runs the program `{name}`; try `--help`. {summary:.300}");
        Some(Manifest {
            name,
            version: version?,
            description,
            grants: vec![Grant::Write(".".into())],
            ..Manifest::default()
        })
    }
}

impl Source {
    /// A relative path starts from the absolute folder `base`.
    pub fn parse(text: &str, base: &Path) -> Result<Self, InstallError> {
        let bad = |cause: &str| InstallError::Source { what: text.into(), cause: cause.into() };
        let file = |path: &Path| real_path(path).map(Self::File).map_err(|cause| bad(&cause.to_string()));
        if let Some(package) = PackageName::parse(text) {
            return package.map(Self::Package).map_err(bad);
        }
        let Some((scheme, rest)) = text.split_once("://") else { return file(&base.join(text)) };
        if scheme.eq_ignore_ascii_case("oci") {
            // Without this, a bare name would go to a public registry that the user never named.
            let named = rest
                .split_once('/')
                .is_some_and(|(host, _)| host.contains(['.', ':']) || host == "localhost");
            let reference = rest.parse::<Reference>().map_err(|cause| bad(&cause.to_string()))?;
            return if named { Ok(Self::Registry(reference)) } else { Err(bad("write oci://HOST/NAME:TAG")) };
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
            _ => Err(bad(
                "use a name, a file, an https:// URL, an oci:// reference, npm:PACKAGE or pypi:PACKAGE",
            )),
        }
    }

    /// Whether both are versions of one thing: the same place, whatever the tag.
    pub fn same_origin(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Registry(a), Self::Registry(b)) => {
                a.registry() == b.registry() && a.repository() == b.repository()
            }
            (Self::Package(a), Self::Package(b)) => {
                a.is_same_package(b) && a.program().zip(b.program()).is_none_or(|(a, b)| a == b)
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
            Self::Package(package) => Path::new(package.file.as_ref().unwrap_or(&package.name)),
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
            Self::Package(package) => write!(f, "{package}"),
        }
    }
}

impl Installer<'_> {
    /// Fetches a source from the command line, where a path starts from the current folder and a plain name is looked
    /// up in the indexes. Gives the source as it is recorded.
    pub(super) async fn fetch_argument(&self, text: &str) -> Result<(Source, Fetched), InstallError> {
        if text.is_empty() || text.contains(['/', '.', ':']) || Path::new(text).exists() {
            return self.fetch(&super::proposal::parse_argument(text)?, None).await;
        }
        self.fetch_listed(self.listed_as(&text.to_ascii_lowercase()).await?).await
    }

    pub(super) async fn fetch_listed(&self, listed: Listed) -> Result<(Source, Fetched), InstallError> {
        let (source, fetched) = self.fetch(&Source::parse(&listed.source, self.root)?, None).await?;
        match kept::digest(&fetched.bytes) {
            found if found == listed.digest => Ok((source, Fetched { listed: Some(listed), ..fetched })),
            found => Err(InstallError::NotAsListed { what: listed.source, listed: listed.digest, found }),
        }
    }

    /// Gives the source as it is recorded: a package gains its version and its file. A registry is asked for the
    /// `pinned` digest, wherever its tag points now.
    pub(super) async fn fetch(
        &self,
        source: &Source,
        pinned: Option<&str>,
    ) -> Result<(Source, Fetched), InstallError> {
        let limit = self.config.install.max_mb.saturating_mul(1 << 20);
        let fetched = match source {
            Source::File(path) => {
                let bytes = read_file(path, limit)?;
                let beside = path.with_added_extension("minisig");
                let signature = beside.exists().then(|| read_text(&beside)).transpose()?;
                Fetched { bytes, signature, ..Fetched::default() }
            }
            Source::Web(url) => download::component(url, limit, self.progress).await?,
            Source::Registry(reference) => registry::pull(reference, pinned, limit, self.progress).await?,
            Source::Package(wanted) => return self.fetch_package(wanted.clone(), limit).await,
        };
        Ok((source.clone(), fetched))
    }

    async fn fetch_package(
        &self,
        mut wanted: PackageName,
        limit: u64,
    ) -> Result<(Source, Fetched), InstallError> {
        let entries = self.listed().await.0;
        let listed_for = |package: &PackageName| {
            entries.iter().find(|entry| entry.lists(&Source::Package(package.clone())))
        };
        if wanted.file.is_none() {
            wanted.file = listed_for(&wanted).and_then(|entry| PackageName::parse(&entry.source)?.ok()?.file);
        }
        (self.progress)(Progress::Fetching);
        let folder = self.plugins.unpacking_folder()?;
        let fetched = system::blocking(move || package::fetch(&wanted, folder, limit)).await;
        (self.progress)(Progress::Downloaded);
        let (bytes, unpacked) = fetched?;
        let (source, listed) = (Source::Package(unpacked.name.clone()), listed_for(&unpacked.name).cloned());
        let found = kept::digest(&bytes);
        if let Some(listed) =
            listed.as_ref().filter(|listed| listed.source == source.to_string() && listed.digest != found)
        {
            return Err(InstallError::NotAsListed {
                what: listed.source.clone(),
                listed: listed.digest.clone(),
                found,
            });
        }
        Ok((source, Fetched { bytes, unpacked: Some(unpacked), listed, ..Fetched::default() }))
    }

    /// Stores a plugin with its data. Nothing uses it until a plugin or a pin names its digest.
    pub(super) fn keep(
        &self,
        fetched: &Fetched,
        contents: &crate::plugin::Contents,
    ) -> Result<(), InstallError> {
        if let Some(data) = fetched.unpacked.as_ref().and_then(|unpacked| unpacked.data.as_deref()) {
            self.plugins.keep_data(data, contents)?;
        }
        Ok(self.plugins.keep(&fetched.bytes, contents)?)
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

/// Decodes a downloaded signature, policy or index. Damaged text is left for its parser to refuse.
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
