//! The methods of a WASI descriptor.

use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_std::fs::Metadata;
use wasmtime::component::Resource;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    Advice, DescriptorFlags, DescriptorStat, DescriptorType, DirectoryEntry, DirectoryEntryStream, ErrorCode,
    HostDescriptor, MetadataHashValue, NewTimestamp, OpenFlags, PathFlags,
};
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, FsResult};

use super::super::streams::{Reader, Writer, read_at};
use super::{Descriptor, Handle, Listing, convert, retype};
use crate::access::Use;
use crate::sandbox::State;
use crate::sandbox::files::{Draft, Fault};

impl State {
    fn descriptor(&self, handle: &Handle) -> FsResult<&Descriptor> {
        Ok(self.table.get(&retype(handle))?)
    }

    fn folder_of(&self, handle: &Handle) -> FsResult<PathBuf> {
        match self.descriptor(handle)? {
            Descriptor::Folder(real) => Ok(real.clone()),
            _ => Err(ErrorCode::NotDirectory.into()),
        }
    }

    fn readable(&self, handle: &Handle) -> FsResult<&File> {
        match self.descriptor(handle)? {
            Descriptor::Folder(_) => Err(ErrorCode::IsDirectory.into()),
            Descriptor::Reading(file) => Ok(file),
            Descriptor::Writing(draft) => Ok(draft.file()),
        }
    }

    fn writable(&self, handle: &Handle) -> FsResult<&Arc<Draft>> {
        match self.descriptor(handle)? {
            Descriptor::Writing(draft) => Ok(draft),
            _ => Err(ErrorCode::NotPermitted.into()),
        }
    }

    fn locate(&mut self, handle: &Handle, path: &str, wanted: Use, flags: PathFlags) -> FsResult<PathBuf> {
        let base = self.folder_of(handle)?;
        Ok(self.files.locate(Some(&base), path, wanted, flags.contains(PathFlags::SYMLINK_FOLLOW))?)
    }

    fn metadata(&self, handle: &Handle) -> FsResult<Metadata> {
        match self.descriptor(handle)? {
            Descriptor::Folder(real) => {
                self.files.allow(real, Use::Pass)?;
                Ok(self.files.stat(real)?)
            }
            _ => Ok(Metadata::from_file(self.readable(handle)?)?),
        }
    }

    fn metadata_at(&mut self, handle: &Handle, flags: PathFlags, path: &str) -> FsResult<Metadata> {
        let real = self.locate(handle, path, Use::Pass, flags)?;
        Ok(self.files.stat(&real)?)
    }

    fn writer(&mut self, handle: &Handle, offset: Option<u64>) -> FsResult<Resource<DynOutputStream>> {
        let writer: DynOutputStream = Box::new(Writer { draft: self.writable(handle)?.clone(), offset });
        Ok(self.table.push(writer)?)
    }

    fn open_real(&mut self, real: &Path, how: OpenFlags, write: bool) -> FsResult<Descriptor> {
        let found = match self.files.stat(real) {
            Err(Fault::Io(error))
                if error.kind() == ErrorKind::NotFound && how.contains(OpenFlags::CREATE) =>
            {
                None
            }
            found => Some(found?),
        };
        let is_folder = found.as_ref().is_some_and(Metadata::is_dir);
        if found.is_some() && how.contains(OpenFlags::CREATE | OpenFlags::EXCLUSIVE) {
            Err(ErrorCode::Exist.into())
        } else if is_folder && write {
            Err(ErrorCode::IsDirectory.into())
        } else if is_folder {
            Ok(Descriptor::Folder(real.into()))
        } else if how.contains(OpenFlags::DIRECTORY) {
            Err(ErrorCode::NotDirectory.into())
        } else if write {
            Ok(Descriptor::Writing(self.files.open_draft(real, how.contains(OpenFlags::TRUNCATE))?))
        } else {
            Ok(Descriptor::Reading(self.files.open(real)?))
        }
    }

    fn refuse_link(&self) -> FsResult<()> {
        Ok(self.call.audit.checked(Err(self.call.capability.refuse("create a link", "plugins never can")))?)
    }
}

impl HostDescriptor for State {
    async fn open_at(
        &mut self,
        handle: Handle,
        flags: PathFlags,
        path: String,
        how: OpenFlags,
        access: DescriptorFlags,
    ) -> FsResult<Handle> {
        let write = access.contains(DescriptorFlags::WRITE)
            || how.intersects(OpenFlags::CREATE | OpenFlags::TRUNCATE);
        let real = self.locate(&handle, &path, if write { Use::Write } else { Use::Pass }, flags)?;
        let descriptor = self.open_real(&real, how, write)?;
        Ok(retype(&self.table.push(descriptor)?))
    }

    fn drop(&mut self, handle: Handle) -> wasmtime::Result<()> {
        self.release::<Descriptor>(retype(&handle))?;
        self.files.publish_closed();
        Ok(())
    }

    async fn read(&mut self, handle: Handle, length: u64, offset: u64) -> FsResult<(Vec<u8>, bool)> {
        let bytes = read_at(self.readable(&handle)?, length, offset)?;
        let ended = bytes.is_empty() && length > 0;
        Ok((bytes, ended))
    }

    async fn write(&mut self, handle: Handle, bytes: Vec<u8>, offset: u64) -> FsResult<u64> {
        self.writable(&handle)?.write(&bytes, Some(offset))?;
        Ok(bytes.len() as u64)
    }

    fn read_via_stream(&mut self, handle: Handle, offset: u64) -> FsResult<Resource<DynInputStream>> {
        let reader: DynInputStream = Box::new(Reader { file: self.readable(&handle)?.try_clone()?, offset });
        Ok(self.table.push(reader)?)
    }

    fn write_via_stream(&mut self, handle: Handle, offset: u64) -> FsResult<Resource<DynOutputStream>> {
        self.writer(&handle, Some(offset))
    }

    fn append_via_stream(&mut self, handle: Handle) -> FsResult<Resource<DynOutputStream>> {
        self.writer(&handle, None)
    }

    async fn set_size(&mut self, handle: Handle, size: u64) -> FsResult<()> {
        Ok(self.writable(&handle)?.change(0, size)?.set_len(size)?)
    }

    async fn set_times(
        &mut self,
        handle: Handle,
        accessed: NewTimestamp,
        modified: NewTimestamp,
    ) -> FsResult<()> {
        let times = convert::times(accessed, modified)?;
        match self.descriptor(&handle)? {
            Descriptor::Folder(real) => Ok(self.files.set_folder_times(real, times)?),
            _ => Ok(self.writable(&handle)?.change(0, 0)?.set_times(times)?),
        }
    }

    async fn set_times_at(
        &mut self,
        handle: Handle,
        flags: PathFlags,
        path: String,
        accessed: NewTimestamp,
        modified: NewTimestamp,
    ) -> FsResult<()> {
        let times = convert::times(accessed, modified)?;
        let real = self.locate(&handle, &path, Use::Write, flags)?;
        if self.files.stat(&real)?.is_dir() {
            return Ok(self.files.set_folder_times(&real, times)?);
        }
        Ok(self.files.open_draft(&real, false)?.change(0, 0)?.set_times(times)?)
    }

    async fn read_directory(&mut self, handle: Handle) -> FsResult<Resource<DirectoryEntryStream>> {
        let real = self.folder_of(&handle)?;
        self.files.allow(&real, Use::Pass)?;
        let entries = self.files.list(&real)?.into_iter();
        let entries = entries.filter_map(|(name, kind)| {
            Some(DirectoryEntry { type_: convert::kind(kind), name: name.into_string().ok()? })
        });
        Ok(retype(&self.table.push::<Listing>(entries.collect::<Vec<_>>().into_iter())?))
    }

    async fn create_directory_at(&mut self, handle: Handle, path: String) -> FsResult<()> {
        let real = self.locate(&handle, &path, Use::Pass, PathFlags::empty())?;
        Ok(self.files.make_folder(&real)?)
    }

    async fn remove_directory_at(&mut self, handle: Handle, path: String) -> FsResult<()> {
        let real = self.locate(&handle, &path, Use::Write, PathFlags::empty())?;
        Ok(self.files.remove(&real, Some(true))?)
    }

    async fn unlink_file_at(&mut self, handle: Handle, path: String) -> FsResult<()> {
        let real = self.locate(&handle, &path, Use::Write, PathFlags::empty())?;
        Ok(self.files.remove(&real, Some(false))?)
    }

    async fn rename_at(&mut self, from: Handle, source: String, to: Handle, target: String) -> FsResult<()> {
        let source = self.locate(&from, &source, Use::Write, PathFlags::empty())?;
        let target = self.locate(&to, &target, Use::Write, PathFlags::empty())?;
        Ok(self.files.rename(&source, &target)?)
    }

    async fn readlink_at(&mut self, handle: Handle, path: String) -> FsResult<String> {
        let real = self.locate(&handle, &path, Use::Pass, PathFlags::empty())?;
        self.files.stat(&real)?;
        Ok(self.files.read_link(&real)?.to_string_lossy().into_owned())
    }

    async fn link_at(&mut self, _: Handle, _: PathFlags, _: String, _: Handle, _: String) -> FsResult<()> {
        self.refuse_link()
    }

    async fn symlink_at(&mut self, _: Handle, _: String, _: String) -> FsResult<()> {
        self.refuse_link()
    }

    async fn stat(&mut self, handle: Handle) -> FsResult<DescriptorStat> {
        Ok(convert::stat(&self.metadata(&handle)?))
    }

    async fn stat_at(&mut self, handle: Handle, flags: PathFlags, path: String) -> FsResult<DescriptorStat> {
        Ok(convert::stat(&self.metadata_at(&handle, flags, &path)?))
    }

    async fn metadata_hash(&mut self, handle: Handle) -> FsResult<MetadataHashValue> {
        Ok(convert::identity(&self.metadata(&handle)?))
    }

    async fn metadata_hash_at(
        &mut self,
        handle: Handle,
        flags: PathFlags,
        path: String,
    ) -> FsResult<MetadataHashValue> {
        Ok(convert::identity(&self.metadata_at(&handle, flags, &path)?))
    }

    async fn is_same_object(&mut self, a: Handle, b: Handle) -> wasmtime::Result<bool> {
        let identity = |handle| {
            self.metadata(handle)
                .ok()
                .map(|found| convert::identity(&found))
                .map(|hash| (hash.lower, hash.upper))
        };
        Ok(identity(&a).is_some_and(|first| Some(first) == identity(&b)))
    }

    async fn get_type(&mut self, handle: Handle) -> FsResult<DescriptorType> {
        let is_folder = matches!(self.descriptor(&handle)?, Descriptor::Folder(_));
        Ok(if is_folder { DescriptorType::Directory } else { DescriptorType::RegularFile })
    }

    async fn get_flags(&mut self, handle: Handle) -> FsResult<DescriptorFlags> {
        Ok(match self.descriptor(&handle)? {
            Descriptor::Folder(_) => DescriptorFlags::READ | DescriptorFlags::MUTATE_DIRECTORY,
            Descriptor::Reading(_) => DescriptorFlags::READ,
            Descriptor::Writing(_) => DescriptorFlags::READ | DescriptorFlags::WRITE,
        })
    }

    // A draft is synced when it is put in place, and advice may be ignored.

    async fn sync(&mut self, handle: Handle) -> FsResult<()> {
        self.descriptor(&handle).map(|_| ())
    }

    async fn sync_data(&mut self, handle: Handle) -> FsResult<()> {
        self.sync(handle).await
    }

    async fn advise(&mut self, handle: Handle, _: u64, _: u64, _: Advice) -> FsResult<()> {
        self.readable(&handle).map(|_| ())
    }
}
