//! `wasi:filesystem`, behind the same check as `workspace`.

pub mod convert;
mod descriptor;

use std::path::PathBuf;

use wasmtime::component::{HasSelf, Linker, Resource};
use wasmtime_wasi::p2::bindings::filesystem::preopens;
use wasmtime_wasi::p2::bindings::filesystem::types::{self, DirectoryEntry, DirectoryEntryStream, ErrorCode};
use wasmtime_wasi::p2::{FsError, FsResult};

use crate::access::Grant;
use crate::sandbox::State;
use crate::sandbox::files::Descriptor;
use crate::system::expand_home;

type Handle = Resource<types::Descriptor>;
type Listing = std::vec::IntoIter<DirectoryEntry>;

pub fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    types::add_to_linker::<_, HasSelf<_>>(linker, |state| state)?;
    preopens::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
}

/// wasmtime's bindings name its own types; under the same numbers the table holds ours.
fn retype<A: 'static, B: 'static>(resource: &Resource<A>) -> Resource<B> {
    Resource::new_own(resource.rep())
}

impl State {
    /// The folders that a guest starts with, and their names: the workspace as `.`, and under their absolute
    /// names the workspace, each granted folder and the plugin's own folders.
    pub(super) fn preopened(&self) -> std::io::Result<Vec<(PathBuf, String)>> {
        let root = self.files.root().to_owned();
        let mut folders = vec![(root.clone(), ".".to_owned())];
        if self.program.is_some() && self.call.services.is_some() {
            // Go makes every path absolute, and some programs then look at each folder above. C libraries take
            // `/` and `./` for other spellings of `.`, and use the last.
            folders.extend([("/".into(), "/".into()), (root.clone(), "./".into())]);
        }
        folders.push((root.clone(), root.to_string_lossy().into_owned()));
        for grant in self.call.services.iter().flat_map(|_| &self.call.capability.grants().allow) {
            let (Grant::Read(path) | Grant::Write(path)) = grant else { continue };
            let named = expand_home(path);
            let named = if named.is_dir() { &named } else { named.parent().unwrap_or(&named) };
            if named.is_absolute() && named.parent().is_some() {
                folders.push((crate::system::real_path(named)?, named.to_string_lossy().into_owned()));
            }
        }
        folders.extend(self.call.capability.own_folders().map(|(real, name)| (real.into(), name.into())));
        // Zig's library crashes on a name that comes twice.
        let mut names = std::collections::HashSet::new();
        folders.retain(|(_, name)| names.insert(name.clone()));
        Ok(folders)
    }
}

impl preopens::Host for State {
    fn get_directories(&mut self) -> wasmtime::Result<Vec<(Handle, String)>> {
        let folders = self.preopened()?;
        let open = |(real, name)| Ok((retype(&self.table.push(Descriptor::Folder(real))?), name));
        folders.into_iter().map(open).collect()
    }
}

impl types::Host for State {
    fn convert_error_code(&mut self, error: FsError) -> wasmtime::Result<ErrorCode> {
        error.downcast()
    }

    fn filesystem_error_code(
        &mut self,
        error: Resource<wasmtime::Error>,
    ) -> wasmtime::Result<Option<ErrorCode>> {
        Ok(self.table.get(&error)?.downcast_ref::<std::io::Error>().map(convert::error_code))
    }
}

impl types::HostDirectoryEntryStream for State {
    async fn read_directory_entry(
        &mut self,
        stream: Resource<DirectoryEntryStream>,
    ) -> FsResult<Option<DirectoryEntry>> {
        Ok(self.table.get_mut::<Listing>(&retype(&stream))?.next())
    }

    fn drop(&mut self, stream: Resource<DirectoryEntryStream>) -> wasmtime::Result<()> {
        self.release::<Listing>(retype(&stream))
    }
}
