//! `wasi:filesystem`, behind the same check as `workspace`.
//!
//! A folder's descriptor is only a real path, so every use of it is checked afresh. A file's
//! descriptor can write only if it holds a draft, which only a write claim opens.

mod convert;
mod descriptor;

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use wasmtime::component::{HasSelf, Linker, Resource};
use wasmtime_wasi::p2::bindings::filesystem::preopens;
use wasmtime_wasi::p2::bindings::filesystem::types::{self, DirectoryEntry, DirectoryEntryStream, ErrorCode};
use wasmtime_wasi::p2::{FsError, FsResult};

use crate::access::Grant;
use crate::sandbox::State;
use crate::sandbox::files::Draft;
use crate::system::expand_home;

enum Descriptor {
    Folder(PathBuf),
    Reading(File),
    Writing(Arc<Draft>),
}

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

impl preopens::Host for State {
    /// The workspace as `.`, and under their absolute names the workspace and each granted folder.
    fn get_directories(&mut self) -> wasmtime::Result<Vec<(Handle, String)>> {
        let root = self.files.root().to_owned();
        let mut folders =
            vec![(root.clone(), ".".to_owned()), (root.clone(), root.to_string_lossy().into_owned())];
        for grant in self.call.services.iter().flat_map(|_| &self.call.capability.grants().allow) {
            let (Grant::Read(path) | Grant::Write(path)) = grant else { continue };
            let named = expand_home(path);
            let named = if named.is_dir() { &named } else { named.parent().unwrap_or(&named) };
            // C libraries take `/` for another spelling of `.`.
            if named.is_absolute() && named.parent().is_some() {
                folders.push((crate::system::real_path(named)?, named.to_string_lossy().into_owned()));
            }
        }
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
