//! The home's copy of each installed component, named by its digest.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::set::file_stamp;
use super::{Contents, Plugin, PluginError, Plugins};
use crate::system;

/// Other workspaces' lockfiles may pin a copy that this one knows nothing of, so copies go only
/// when they have also been unused for this long.
const KEEP_UNUSED: Duration = Duration::from_secs(90 * 86_400);
/// A compiled form can be made again.
const KEEP_COMPILED: Duration = Duration::from_secs(86_400);
/// The last build of a plugin project.
const KEEP_BUILDS: Duration = Duration::from_secs(30 * 86_400);

pub fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", system::sha256(bytes))
}

impl Plugins {
    fn copy_path(&self, digest: &str, extension: &str) -> PathBuf {
        let hash: String =
            digest.trim_start_matches("sha256:").chars().filter(char::is_ascii_hexdigit).collect();
        self.path("components").join(hash).with_extension(extension)
    }

    /// Stores a component. Nothing uses it until a plugin or a pin names its digest.
    pub fn keep(&self, bytes: &[u8], contents: &Contents) -> Result<(), PluginError> {
        let digest = digest(bytes);
        system::write_atomically(&self.copy_path(&digest, "wasm"), bytes)?;
        Ok(system::write_atomically(
            &self.copy_path(&digest, "json"),
            serde_json::json!(contents).to_string().as_bytes(),
        )?)
    }

    pub(super) fn data_folder(&self, hash: &str) -> PathBuf {
        self.copy_path(hash, "data")
    }

    /// A new folder on the same file system as the stored copies.
    pub(super) fn unpacking_folder(&self) -> Result<tempfile::TempDir, PluginError> {
        let parent = self.path("components");
        system::private_folder(&parent)?;
        Ok(tempfile::Builder::new()
            .prefix("unpacking-")
            .tempdir_in(&parent)
            .map_err(system::file_error("create a folder in", &parent))?)
    }

    /// Moves the data files of a package into place. Other plugins of that package may have brought them already.
    pub(super) fn keep_data(&self, files: &Path, contents: &Contents) -> Result<(), PluginError> {
        let Some(target) = contents.data.as_deref().map(|hash| self.data_folder(hash)) else { return Ok(()) };
        let moved = std::fs::rename(files, &target)
            .or_else(|cause| if target.is_dir() { Ok(()) } else { Err(cause) });
        Ok(moved.map_err(system::file_error("store", &target))?)
    }

    /// The stored component with this digest, if it is here and unchanged.
    pub fn kept(&self, wanted: &str) -> Result<Option<(Vec<u8>, Contents)>, PluginError> {
        let bytes =
            std::fs::read(self.copy_path(wanted, "wasm")).ok().filter(|bytes| digest(bytes) == wanted);
        let has_data = |contents: &Contents| contents.data.iter().all(|hash| self.data_folder(hash).is_dir());
        Ok(bytes.zip(self.kept_contents(wanted)?.filter(has_data)))
    }

    pub(super) fn kept_contents(&self, digest: &str) -> Result<Option<Contents>, PluginError> {
        Ok(system::read_own_file(&self.copy_path(digest, "json"))?
            .and_then(|text| serde_json::from_str(&text).ok()))
    }

    /// The bytes of an installed plugin, refused if they have changed.
    pub(super) fn verified_bytes(&self, plugin: &Plugin) -> Result<Vec<u8>, PluginError> {
        let path = self.copy_path(&plugin.digest, "wasm");
        let bytes = match std::fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let name = &plugin.name;
                return Err(PluginError::Other(format!(
                    "plugin `{name}` has no stored copy; run `cofferdam plugin sync`"
                )));
            }
            read => read.map_err(system::file_error("read the installed component", &path))?,
        };
        match digest(&bytes) {
            found if found == plugin.digest => Ok(bytes),
            found => {
                Err(PluginError::Changed { name: plugin.name.clone(), pinned: plugin.digest.clone(), found })
            }
        }
    }

    /// Refuses a changed copy. Hashing a Python guest takes longer than calling it, so that is done
    /// again only when the file's change time, which no program can set, has moved.
    pub(super) fn verify(&self, plugin: &Plugin) -> Result<(), PluginError> {
        let stamp = format!("{:?}", file_stamp(&self.copy_path(&plugin.digest, "wasm")));
        let record = self.copy_path(&plugin.digest, "verified");
        if system::read_own_file(&record)?.as_ref() != Some(&stamp) {
            self.verified_bytes(plugin)?;
            let _ = std::fs::write(&record, stamp);
        }
        Ok(())
    }

    /// Removes old copies and compiled forms that no plugin here uses, and gives the bytes freed.
    pub fn sweep(&self) -> Result<u64, PluginError> {
        let (all, installed) = (self.all()?, self.installed()?);
        let previous = installed.iter().filter_map(|plugin| plugin.previous.as_deref());
        let plugins = all.iter().map(|plugin| &**plugin).chain(&installed).chain(previous);
        let used: HashSet<&str> = plugins.map(|plugin| plugin.digest.trim_start_matches("sha256:")).collect();
        Ok(sweep_folder(&self.path("components"), &used, KEEP_UNUSED)?
            + self.sweep_data()?
            + sweep_folder(&self.home.cache.join("compiled"), &used, KEEP_COMPILED)?
            + sweep_folder(&self.home.cache.join("builds"), &used, KEEP_BUILDS)?)
    }

    /// Removes the data that no stored copy names, and what a killed install left. Gives the bytes freed.
    fn sweep_data(&self) -> Result<u64, PluginError> {
        let paths = std::fs::read_dir(self.path("components"))
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        let (folders, files): (Vec<_>, Vec<_>) = paths.partition(|path| path.is_dir());
        let records = files
            .iter()
            .filter(|path| !folders.is_empty() && path.extension().is_some_and(|end| end == "json"));
        let hash_in =
            |path: &PathBuf| serde_json::from_str::<Contents>(&read_keeping_access_time(path)?).ok()?.data;
        let named: HashSet<_> = records.filter_map(hash_in).map(|hash| self.data_folder(&hash)).collect();
        let is_old = |folder: &&PathBuf| {
            folder
                .metadata()
                .and_then(|found| found.modified())
                .is_ok_and(|time| time.elapsed().is_ok_and(|age| age > KEEP_COMPILED))
        };
        let mut freed = 0;
        for folder in folders.iter().filter(|folder| !named.contains(*folder)).filter(is_old) {
            let entries = ignore::WalkBuilder::new(folder).standard_filters(false).build().flatten();
            freed += entries.filter_map(|entry| entry.metadata().ok()).map(|found| found.len()).sum::<u64>();
            system::remove_tree(folder).map_err(system::file_error("remove", folder))?;
        }
        Ok(freed)
    }
}

/// Reads a record without changing its access time, by which unused copies are found.
fn read_keeping_access_time(path: &Path) -> Option<String> {
    let file = std::fs::File::open(path).ok()?;
    let used = file.metadata().and_then(|found| found.accessed()).ok()?;
    let text = std::io::read_to_string(&file).ok();
    let _ = file.set_times(std::fs::FileTimes::new().set_accessed(used));
    text
}

/// The files of one hash stay or go together: a call reads a copy's records, but seldom the copy.
fn sweep_folder(folder: &Path, used: &HashSet<&str>, keep: Duration) -> Result<u64, PluginError> {
    let (mut files, mut recent) = (Vec::new(), HashSet::new());
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        let Some(file) = entry.metadata().ok().filter(|found| !found.is_dir()) else { continue };
        let hash: String = entry.file_name().to_string_lossy().chars().take(64).collect();
        if !file.accessed().is_ok_and(|time| time.elapsed().is_ok_and(|age| age > keep)) {
            recent.insert(hash.clone());
        }
        files.push((hash, entry.path(), file.len()));
    }
    let mut freed = 0;
    for (hash, path, bytes) in files {
        if !used.contains(hash.as_str()) && !recent.contains(&hash) {
            std::fs::remove_file(&path).map_err(system::file_error("remove", &path))?;
            freed += bytes;
        }
    }
    Ok(freed)
}

#[cfg(test)]
mod tests {
    use std::fs::{File, FileTimes};
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn old_copy_stays_while_it_is_used_here_or_its_record_is_read() {
        let folder = tempfile::tempdir().unwrap();
        let hashes = ["a", "b", "c"].map(|digit| digit.repeat(64));
        let copies = hashes.each_ref().map(|hash| folder.path().join(hash).with_extension("wasm"));
        let long_ago = FileTimes::new().set_accessed(SystemTime::now() - KEEP_UNUSED * 2);
        for copy in &copies {
            File::create(copy).unwrap().set_times(long_ago).unwrap();
        }
        File::create(copies[1].with_extension("json")).unwrap();
        sweep_folder(folder.path(), &HashSet::from([hashes[0].as_str()]), KEEP_UNUSED).unwrap();
        assert_eq!(copies.map(|copy| copy.exists()), [true, true, false]);
    }
}
