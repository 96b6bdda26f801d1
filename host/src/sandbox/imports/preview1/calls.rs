//! Each function of preview 1.

use wasmtime_wasi::I32Exit;
use wasmtime_wasi::p1::types::{
    Advice, CiovecArray, Clockid, Errno, Error, Event, EventFdReadwrite, Eventrwflags, Eventtype, Fd,
    Fdflags, Fdstat, Filestat, Filetype, Fstflags, IovecArray, Lookupflags, Oflags, Prestat, PrestatDir,
    Riflags, Rights, Roflags, Sdflags, Signal, Subscription, SubscriptionU, Whence,
};
use wasmtime_wasi::p1::wasi_snapshot_preview1::WasiSnapshotPreview1;
use wiggle::{GuestMemory, GuestPtr};

use super::super::streams::CHUNK;
use super::table::{Open, Result, Slot, filestat, times};
use super::transfer::{copy_to_guest, path};
use crate::sandbox::files::{Descriptor, Fault, Opening};
use crate::sandbox::{Breach, State};

type Memory<'a, 'm> = &'a mut GuestMemory<'m>;
type Bytes = GuestPtr<u8>;
type Text = GuestPtr<str>;

fn follows(flags: Lookupflags) -> bool {
    flags.contains(Lookupflags::SYMLINK_FOLLOW)
}

impl State {
    /// For a call that this descriptor does not support.
    fn refuse_call<T>(&mut self, fd: Fd, code: Errno) -> Result<T> {
        self.descriptors().slot(fd)?;
        Err(code.into())
    }

    fn path_at(&mut self, memory: &GuestMemory<'_>, fd: Fd, name: Text) -> Result<(Descriptor, String)> {
        Ok((self.descriptors().descriptor(fd)?, path(memory, name)?))
    }
}

impl WasiSnapshotPreview1 for State {
    fn set_hostcall_fuel(&mut self, fuel: usize) {
        self.preview1().builtin.set_hostcall_fuel(fuel);
    }

    fn args_get(&mut self, memory: Memory, list: GuestPtr<Bytes>, buffer: Bytes) -> Result<()> {
        self.preview1().builtin.args_get(memory, list, buffer)
    }

    fn args_sizes_get(&mut self, memory: Memory) -> Result<(u32, u32)> {
        self.preview1().builtin.args_sizes_get(memory)
    }

    fn environ_get(&mut self, memory: Memory, list: GuestPtr<Bytes>, buffer: Bytes) -> Result<()> {
        self.preview1().builtin.environ_get(memory, list, buffer)
    }

    fn environ_sizes_get(&mut self, memory: Memory) -> Result<(u32, u32)> {
        self.preview1().builtin.environ_sizes_get(memory)
    }

    fn clock_res_get(&mut self, memory: Memory, clock: Clockid) -> Result<u64> {
        self.preview1().builtin.clock_res_get(memory, clock)
    }

    fn clock_time_get(&mut self, memory: Memory, clock: Clockid, precision: u64) -> Result<u64> {
        self.preview1().builtin.clock_time_get(memory, clock, precision)
    }

    fn random_get(&mut self, memory: Memory, buffer: Bytes, length: u32) -> Result<()> {
        for start in (0..length).step_by(CHUNK) {
            self.preview1().builtin.random_get(
                memory,
                buffer.add(start)?,
                (length - start).min(CHUNK as u32),
            )?;
        }
        Ok(())
    }

    /// Files are always ready, so only a wait for clocks alone takes time.
    async fn poll_oneoff(
        &mut self,
        memory: Memory<'_, '_>,
        wanted: GuestPtr<Subscription>,
        events: GuestPtr<Event>,
        count: u32,
    ) -> Result<u32> {
        if u64::from(count) > self.call.limits.handles {
            return Err(Errno::Inval.into());
        }
        let mut ready = 0;
        for subscription in wanted.as_array(count).iter() {
            let Subscription { userdata, u } = memory.read(subscription?)?;
            let (type_, fd) = match u {
                SubscriptionU::Clock(_) => continue,
                SubscriptionU::FdRead(on) => (Eventtype::FdRead, on.file_descriptor),
                SubscriptionU::FdWrite(on) => (Eventtype::FdWrite, on.file_descriptor),
            };
            self.descriptors().slot(fd)?;
            let fd_readwrite = EventFdReadwrite { nbytes: 1, flags: Eventrwflags::empty() };
            memory
                .write(events.add(ready)?, Event { userdata, error: Errno::Success, type_, fd_readwrite })?;
            ready += 1;
        }
        if ready > 0 {
            Ok(ready)
        } else {
            self.preview1().builtin.poll_oneoff(memory, wanted, events, count).await
        }
    }

    fn proc_exit(&mut self, _: Memory, code: u32) -> wasmtime::Error {
        I32Exit(code as i32 & 0xff).into()
    }

    fn proc_raise(&mut self, _: Memory, _: Signal) -> Result<()> {
        Err(Errno::Notsup.into())
    }

    fn sched_yield(&mut self, _: Memory) -> Result<()> {
        Ok(())
    }

    async fn fd_read(&mut self, memory: Memory<'_, '_>, fd: Fd, buffers: IovecArray) -> Result<u32> {
        self.read_into(memory, fd, buffers, None)
    }

    async fn fd_pread(
        &mut self,
        memory: Memory<'_, '_>,
        fd: Fd,
        buffers: IovecArray,
        offset: u64,
    ) -> Result<u32> {
        self.read_into(memory, fd, buffers, Some(offset))
    }

    async fn fd_write(&mut self, memory: Memory<'_, '_>, fd: Fd, buffers: CiovecArray) -> Result<u32> {
        self.write_from(memory, fd, buffers, None)
    }

    async fn fd_pwrite(
        &mut self,
        memory: Memory<'_, '_>,
        fd: Fd,
        buffers: CiovecArray,
        offset: u64,
    ) -> Result<u32> {
        self.write_from(memory, fd, buffers, Some(offset))
    }

    async fn fd_readdir(
        &mut self,
        memory: Memory<'_, '_>,
        fd: Fd,
        buffer: Bytes,
        room: u32,
        first: u64,
    ) -> Result<u32> {
        let records = self.listing(fd, first, room)?;
        copy_to_guest(memory, buffer, room, &records)
    }

    async fn fd_seek(&mut self, _: Memory<'_, '_>, fd: Fd, offset: i64, whence: Whence) -> Result<u64> {
        let (file, open) = self.descriptors().seekable(fd)?;
        let start = match whence {
            Whence::Set => 0,
            Whence::Cur => open.position,
            Whence::End => file.content().metadata().map_err(Fault::from)?.len(),
        };
        let position = start.checked_add_signed(offset).filter(|position| i64::try_from(*position).is_ok());
        open.position = position.ok_or(Errno::Inval)?;
        Ok(open.position)
    }

    fn fd_tell(&mut self, _: Memory, fd: Fd) -> Result<u64> {
        Ok(self.descriptors().seekable(fd)?.1.position)
    }

    async fn fd_close(&mut self, _: Memory<'_, '_>, fd: Fd) -> Result<()> {
        self.descriptors().0.remove(&fd.into()).ok_or(Errno::Badf)?;
        self.files.release_closed();
        Ok(())
    }

    async fn fd_renumber(&mut self, _: Memory<'_, '_>, from: Fd, to: Fd) -> Result<()> {
        let table = self.descriptors();
        table.slot(to)?;
        let slot = table.0.remove(&from.into()).ok_or(Errno::Badf)?;
        table.0.insert(to.into(), slot);
        Ok(())
    }

    async fn fd_fdstat_get(&mut self, _: Memory<'_, '_>, fd: Fd) -> Result<Fdstat> {
        let (fs_filetype, fs_rights_base, appends) = match self.descriptors().slot(fd)? {
            Slot::Standard(0) => (Filetype::Unknown, Rights::FD_READ, false),
            Slot::Standard(_) => (Filetype::Unknown, Rights::FD_WRITE, false),
            Slot::Open(Open { descriptor: Descriptor::Folder(_), .. }) => {
                (Filetype::Directory, Rights::all() - Rights::FD_SEEK - Rights::FD_WRITE, false)
            }
            Slot::Open(Open { descriptor: Descriptor::File(file), appends, .. }) => {
                let mut rights = Rights::all();
                rights.set(Rights::FD_READ | Rights::FD_READDIR, file.may_read());
                rights.set(Rights::FD_WRITE, file.may_write());
                (Filetype::RegularFile, rights, *appends)
            }
        };
        let fs_flags = if appends { Fdflags::APPEND } else { Fdflags::empty() };
        Ok(Fdstat { fs_filetype, fs_flags, fs_rights_base, fs_rights_inheriting: Rights::all() })
    }

    fn fd_fdstat_set_flags(&mut self, _: Memory, fd: Fd, flags: Fdflags) -> Result<()> {
        let open = self.descriptors().open(fd)?;
        open.descriptor.file()?;
        open.appends = flags.contains(Fdflags::APPEND);
        Ok(())
    }

    async fn fd_filestat_get(&mut self, _: Memory<'_, '_>, fd: Fd) -> Result<Filestat> {
        let files = self.files.clone();
        match self.descriptors().slot(fd)? {
            Slot::Open(open) => Ok(filestat(&files.status(&open.descriptor)?)),
            Slot::Standard(_) => Ok(Filestat {
                dev: 0,
                ino: 0,
                filetype: Filetype::Unknown,
                nlink: 0,
                size: 0,
                atim: 0,
                mtim: 0,
                ctim: 0,
            }),
        }
    }

    async fn fd_filestat_set_size(&mut self, _: Memory<'_, '_>, fd: Fd, size: u64) -> Result<()> {
        Ok(self.descriptors().descriptor(fd)?.file()?.set_size(size)?)
    }

    async fn fd_filestat_set_times(
        &mut self,
        _: Memory<'_, '_>,
        fd: Fd,
        accessed: u64,
        modified: u64,
        flags: Fstflags,
    ) -> Result<()> {
        let descriptor = self.descriptors().descriptor(fd)?;
        Ok(self.files.set_times(&descriptor, times(accessed, modified, flags)?)?)
    }

    fn fd_prestat_get(&mut self, _: Memory, fd: Fd) -> Result<Prestat> {
        let name = self.descriptors().open(fd)?.preopened_as.as_ref().ok_or(Errno::Badf)?;
        Ok(Prestat::Dir(PrestatDir { pr_name_len: name.len() as u32 }))
    }

    fn fd_prestat_dir_name(&mut self, memory: Memory, fd: Fd, buffer: Bytes, room: u32) -> Result<()> {
        let name = self.descriptors().open(fd)?.preopened_as.as_ref().ok_or(Errno::Notdir)?;
        if name.len() > room as usize {
            return Err(Errno::Nametoolong.into());
        }
        copy_to_guest(memory, buffer, room, name.as_bytes()).map(drop)
    }

    async fn path_open(
        &mut self,
        memory: Memory<'_, '_>,
        fd: Fd,
        lookup: Lookupflags,
        name: Text,
        how: Oflags,
        rights: Rights,
        _: Rights,
        flags: Fdflags,
    ) -> Result<Fd> {
        let most = self.call.limits.handles;
        if self.descriptors().0.len() as u64 >= most {
            return Err(Error::trap(Breach::Handles(most).into()));
        }
        let how = Opening {
            follow: follows(lookup),
            read: rights.contains(Rights::FD_READ),
            write: rights.contains(Rights::FD_WRITE),
            create: how.contains(Oflags::CREAT),
            exclusive: how.contains(Oflags::EXCL),
            truncate: how.contains(Oflags::TRUNC),
            folder: how.contains(Oflags::DIRECTORY),
        };
        let (base, name) = self.path_at(memory, fd, name)?;
        let open = Open::new(self.files.open_path(&base, &name, how)?);
        Ok(self.descriptors().push(Slot::Open(Open { appends: flags.contains(Fdflags::APPEND), ..open })))
    }

    async fn path_filestat_get(
        &mut self,
        memory: Memory<'_, '_>,
        fd: Fd,
        lookup: Lookupflags,
        name: Text,
    ) -> Result<Filestat> {
        let (base, name) = self.path_at(memory, fd, name)?;
        Ok(filestat(&self.files.status_at(&base, &name, follows(lookup))?))
    }

    async fn path_filestat_set_times(
        &mut self,
        memory: Memory<'_, '_>,
        fd: Fd,
        lookup: Lookupflags,
        name: Text,
        accessed: u64,
        modified: u64,
        flags: Fstflags,
    ) -> Result<()> {
        let (base, name) = self.path_at(memory, fd, name)?;
        Ok(self.files.set_times_at(&base, &name, follows(lookup), times(accessed, modified, flags)?)?)
    }

    async fn path_create_directory(&mut self, memory: Memory<'_, '_>, fd: Fd, name: Text) -> Result<()> {
        let (base, name) = self.path_at(memory, fd, name)?;
        Ok(self.files.make_folder_at(&base, &name)?)
    }

    async fn path_remove_directory(&mut self, memory: Memory<'_, '_>, fd: Fd, name: Text) -> Result<()> {
        let (base, name) = self.path_at(memory, fd, name)?;
        Ok(self.files.remove_at(&base, &name, true)?)
    }

    async fn path_unlink_file(&mut self, memory: Memory<'_, '_>, fd: Fd, name: Text) -> Result<()> {
        let (base, name) = self.path_at(memory, fd, name)?;
        Ok(self.files.remove_at(&base, &name, false)?)
    }

    async fn path_rename(
        &mut self,
        memory: Memory<'_, '_>,
        from: Fd,
        source: Text,
        to: Fd,
        target: Text,
    ) -> Result<()> {
        let ((from, source), (to, target)) =
            (self.path_at(memory, from, source)?, self.path_at(memory, to, target)?);
        Ok(self.files.rename_at(&from, &source, &to, &target)?)
    }

    async fn path_readlink(
        &mut self,
        memory: Memory<'_, '_>,
        fd: Fd,
        name: Text,
        buffer: Bytes,
        room: u32,
    ) -> Result<u32> {
        let (base, name) = self.path_at(memory, fd, name)?;
        copy_to_guest(memory, buffer, room, self.files.read_link_at(&base, &name)?.as_bytes())
    }

    async fn path_link(
        &mut self,
        _: Memory<'_, '_>,
        _: Fd,
        _: Lookupflags,
        _: Text,
        _: Fd,
        _: Text,
    ) -> Result<()> {
        Err(self.files.refuse_link().into())
    }

    async fn path_symlink(&mut self, _: Memory<'_, '_>, _: Text, _: Fd, _: Text) -> Result<()> {
        Err(self.files.refuse_link().into())
    }

    // A change is synced before the call ends, and advice may be ignored.

    async fn fd_sync(&mut self, _: Memory<'_, '_>, fd: Fd) -> Result<()> {
        self.descriptors().open(fd).map(drop)
    }

    async fn fd_datasync(&mut self, memory: Memory<'_, '_>, fd: Fd) -> Result<()> {
        self.fd_sync(memory, fd).await
    }

    async fn fd_advise(&mut self, memory: Memory<'_, '_>, fd: Fd, _: u64, _: u64, _: Advice) -> Result<()> {
        self.fd_sync(memory, fd).await
    }

    fn fd_allocate(&mut self, _: Memory, fd: Fd, _: u64, _: u64) -> Result<()> {
        self.refuse_call(fd, Errno::Notsup)
    }

    fn fd_fdstat_set_rights(&mut self, _: Memory, fd: Fd, _: Rights, _: Rights) -> Result<()> {
        self.refuse_call(fd, Errno::Notsup)
    }

    fn sock_accept(&mut self, _: Memory, fd: Fd, _: Fdflags) -> Result<Fd> {
        self.refuse_call(fd, Errno::Notsock)
    }

    fn sock_recv(&mut self, _: Memory, fd: Fd, _: IovecArray, _: Riflags) -> Result<(u32, Roflags)> {
        self.refuse_call(fd, Errno::Notsock)
    }

    fn sock_send(&mut self, _: Memory, fd: Fd, _: CiovecArray, _: u16) -> Result<u32> {
        self.refuse_call(fd, Errno::Notsock)
    }

    fn sock_shutdown(&mut self, _: Memory, fd: Fd, _: Sdflags) -> Result<()> {
        self.refuse_call(fd, Errno::Notsock)
    }
}
