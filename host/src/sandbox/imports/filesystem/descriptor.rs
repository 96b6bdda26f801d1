//! The methods of a WASI 0.2 descriptor.

use wasmtime::component::Resource;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    Advice, DescriptorFlags, DescriptorStat, DescriptorType, DirectoryEntry, DirectoryEntryStream, ErrorCode,
    HostDescriptor, MetadataHashValue, NewTimestamp, OpenFlags, PathFlags,
};
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, FsResult};

use super::super::streams::{Reader, Writer, read_at};
use super::{Handle, Listing, convert, retype};
use crate::sandbox::State;
use crate::sandbox::files::{Descriptor, FileHandle, Opening};

fn follows(flags: PathFlags) -> bool {
    flags.contains(PathFlags::SYMLINK_FOLLOW)
}

impl State {
    fn descriptor(&self, handle: &Handle) -> FsResult<&Descriptor> {
        Ok(self.table.get(&retype(handle))?)
    }

    fn file(&self, handle: &Handle) -> FsResult<&FileHandle> {
        Ok(self.descriptor(handle)?.file()?)
    }

    fn writer(&mut self, handle: &Handle, offset: Option<u64>) -> FsResult<Resource<DynOutputStream>> {
        let writer: DynOutputStream =
            Box::new(Writer { file: self.file(handle)?.clone(), offset, has_failed: false });
        Ok(self.table.push(writer)?)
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
        let how = Opening {
            follow: follows(flags),
            read: access.contains(DescriptorFlags::READ),
            write: access.contains(DescriptorFlags::WRITE),
            create: how.contains(OpenFlags::CREATE),
            exclusive: how.contains(OpenFlags::EXCLUSIVE),
            truncate: how.contains(OpenFlags::TRUNCATE),
            folder: how.contains(OpenFlags::DIRECTORY),
        };
        let descriptor = self.files.open_path(self.descriptor(&handle)?, &path, how)?;
        Ok(retype(&self.table.push(descriptor)?))
    }

    fn drop(&mut self, handle: Handle) -> wasmtime::Result<()> {
        self.release::<Descriptor>(retype(&handle))?;
        self.files.release_closed();
        Ok(())
    }

    async fn read(&mut self, handle: Handle, length: u64, offset: u64) -> FsResult<(Vec<u8>, bool)> {
        let bytes = read_at(self.file(&handle)?, length, offset)?;
        let ended = bytes.is_empty() && length > 0;
        Ok((bytes, ended))
    }

    async fn write(&mut self, handle: Handle, bytes: Vec<u8>, offset: u64) -> FsResult<u64> {
        self.file(&handle)?.write(&bytes, Some(offset))?;
        Ok(bytes.len() as u64)
    }

    fn read_via_stream(&mut self, handle: Handle, offset: u64) -> FsResult<Resource<DynInputStream>> {
        let file = self.file(&handle).map_err(|_| ErrorCode::IsDirectory)?.clone();
        Ok(self.table.push::<DynInputStream>(Box::new(Reader { file, offset, is_closed: false }))?)
    }

    fn write_via_stream(&mut self, handle: Handle, offset: u64) -> FsResult<Resource<DynOutputStream>> {
        self.writer(&handle, Some(offset))
    }

    fn append_via_stream(&mut self, handle: Handle) -> FsResult<Resource<DynOutputStream>> {
        self.writer(&handle, None)
    }

    async fn set_size(&mut self, handle: Handle, size: u64) -> FsResult<()> {
        Ok(self.file(&handle)?.set_size(size)?)
    }

    async fn set_times(
        &mut self,
        handle: Handle,
        accessed: NewTimestamp,
        modified: NewTimestamp,
    ) -> FsResult<()> {
        Ok(self.files.set_times(self.descriptor(&handle)?, convert::times(accessed, modified)?)?)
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
        Ok(self.files.set_times_at(self.descriptor(&handle)?, &path, follows(flags), times)?)
    }

    async fn read_directory(&mut self, handle: Handle) -> FsResult<Resource<DirectoryEntryStream>> {
        let entries = self.files.entries(self.descriptor(&handle)?)?.into_iter();
        let entries = entries.map(|(name, kind)| DirectoryEntry { type_: convert::kind(kind), name });
        Ok(retype(&self.table.push::<Listing>(entries.collect::<Vec<_>>().into_iter())?))
    }

    async fn create_directory_at(&mut self, handle: Handle, path: String) -> FsResult<()> {
        Ok(self.files.make_folder_at(self.descriptor(&handle)?, &path)?)
    }

    async fn remove_directory_at(&mut self, handle: Handle, path: String) -> FsResult<()> {
        Ok(self.files.remove_at(self.descriptor(&handle)?, &path, true)?)
    }

    async fn unlink_file_at(&mut self, handle: Handle, path: String) -> FsResult<()> {
        Ok(self.files.remove_at(self.descriptor(&handle)?, &path, false)?)
    }

    async fn rename_at(&mut self, from: Handle, source: String, to: Handle, target: String) -> FsResult<()> {
        Ok(self.files.rename_at(self.descriptor(&from)?, &source, self.descriptor(&to)?, &target)?)
    }

    async fn readlink_at(&mut self, handle: Handle, path: String) -> FsResult<String> {
        Ok(self.files.read_link_at(self.descriptor(&handle)?, &path)?)
    }

    async fn link_at(&mut self, _: Handle, _: PathFlags, _: String, _: Handle, _: String) -> FsResult<()> {
        Err(self.files.refuse_link().into())
    }

    async fn symlink_at(&mut self, _: Handle, _: String, _: String) -> FsResult<()> {
        Err(self.files.refuse_link().into())
    }

    async fn stat(&mut self, handle: Handle) -> FsResult<DescriptorStat> {
        Ok(convert::stat(&self.files.status(self.descriptor(&handle)?)?))
    }

    async fn stat_at(&mut self, handle: Handle, flags: PathFlags, path: String) -> FsResult<DescriptorStat> {
        Ok(convert::stat(&self.files.status_at(self.descriptor(&handle)?, &path, follows(flags))?))
    }

    async fn metadata_hash(&mut self, handle: Handle) -> FsResult<MetadataHashValue> {
        Ok(convert::identity(&self.files.status(self.descriptor(&handle)?)?))
    }

    async fn metadata_hash_at(
        &mut self,
        handle: Handle,
        flags: PathFlags,
        path: String,
    ) -> FsResult<MetadataHashValue> {
        Ok(convert::identity(&self.files.status_at(self.descriptor(&handle)?, &path, follows(flags))?))
    }

    async fn is_same_object(&mut self, a: Handle, b: Handle) -> wasmtime::Result<bool> {
        let identity = |handle| {
            let status = self.files.status(self.descriptor(handle).ok()?).ok()?;
            Some((status.device, status.inode))
        };
        Ok(identity(&a).is_some_and(|first| Some(first) == identity(&b)))
    }

    async fn get_type(&mut self, handle: Handle) -> FsResult<DescriptorType> {
        let is_folder = matches!(self.descriptor(&handle)?, Descriptor::Folder(_));
        Ok(if is_folder { DescriptorType::Directory } else { DescriptorType::RegularFile })
    }

    async fn get_flags(&mut self, handle: Handle) -> FsResult<DescriptorFlags> {
        let Descriptor::File(file) = self.descriptor(&handle)? else {
            return Ok(DescriptorFlags::READ | DescriptorFlags::MUTATE_DIRECTORY);
        };
        let flag = |flag, is_set| if is_set { flag } else { DescriptorFlags::empty() };
        Ok(flag(DescriptorFlags::READ, file.may_read()) | flag(DescriptorFlags::WRITE, file.may_write()))
    }

    // A change is synced before the call ends, and advice may be ignored.

    async fn sync(&mut self, handle: Handle) -> FsResult<()> {
        self.descriptor(&handle).map(|_| ())
    }

    async fn sync_data(&mut self, handle: Handle) -> FsResult<()> {
        self.sync(handle).await
    }

    async fn advise(&mut self, handle: Handle, _: u64, _: u64, _: Advice) -> FsResult<()> {
        self.file(&handle).map(|_| ())
    }
}
