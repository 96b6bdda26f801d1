//! The numbered descriptors of a preview 1 program, and the conversions that its calls share.

use std::collections::BTreeMap;
use std::fs::FileTimes;

use cap_std::fs::FileType;
use wasmtime_wasi::p1::types::{Errno, Error, Fd, Filestat, Filetype, Fstflags};
use wasmtime_wasi::p2::bindings::clocks::wall_clock::Datetime;
use wasmtime_wasi::p2::bindings::filesystem::types::NewTimestamp;

use super::super::filesystem::convert;
use crate::sandbox::files::{Descriptor, Fault, FileHandle, FileStatus};

pub type Result<T> = std::result::Result<T, Error>;

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        wasmtime_wasi::p2::FsError::from(fault).into()
    }
}

pub enum Slot {
    /// Standard input, output or error, by its first number.
    Standard(u32),
    Open(Open),
}

pub struct Open {
    pub descriptor: Descriptor,
    pub position: u64,
    pub appends: bool,
    /// For a folder that the program started with.
    pub preopened_as: Option<String>,
    /// A folder's entries, as they were when the program began to list them.
    pub listing: Vec<(String, FileType)>,
}

impl Open {
    pub fn new(descriptor: Descriptor) -> Self {
        Self { descriptor, position: 0, appends: false, preopened_as: None, listing: Vec::new() }
    }
}

#[derive(Default)]
pub struct Table(pub BTreeMap<u32, Slot>);

impl Table {
    /// Gives a slot the lowest free number.
    pub fn push(&mut self, slot: Slot) -> Fd {
        let number = (0..).zip(self.0.keys()).find(|(free, used)| free != *used).map(|(free, _)| free);
        let number = number.unwrap_or(self.0.len() as u32);
        self.0.insert(number, slot);
        number.into()
    }

    pub fn slot(&mut self, fd: Fd) -> Result<&mut Slot> {
        Ok(self.0.get_mut(&fd.into()).ok_or(Errno::Badf)?)
    }

    pub fn open(&mut self, fd: Fd) -> Result<&mut Open> {
        match self.slot(fd)? {
            Slot::Open(open) => Ok(open),
            Slot::Standard(_) => Err(Errno::Badf.into()),
        }
    }

    pub fn descriptor(&mut self, fd: Fd) -> Result<Descriptor> {
        Ok(self.open(fd)?.descriptor.clone())
    }

    /// A file that has positions.
    pub fn seekable(&mut self, fd: Fd) -> Result<(FileHandle, &mut Open)> {
        match self.slot(fd)? {
            Slot::Open(open) => Ok((open.descriptor.file()?.clone(), open)),
            Slot::Standard(_) => Err(Errno::Spipe.into()),
        }
    }
}

pub fn filetype(kind: FileType) -> Filetype {
    convert::kind(kind).try_into().unwrap_or(Filetype::Unknown)
}

pub fn filestat(status: &FileStatus) -> Filestat {
    let [atim, mtim, ctim] = status.times.unwrap_or_default().map(|time| time.as_nanos() as u64);
    let FileStatus { kind, device, inode, links, size, .. } = *status;
    Filestat { dev: device, ino: inode, filetype: filetype(kind), nlink: links, size, atim, mtim, ctim }
}

pub fn times(accessed: u64, modified: u64, flags: Fstflags) -> Result<FileTimes> {
    let time = |nanoseconds: u64, given, now| match (flags.contains(given), flags.contains(now)) {
        (true, true) => Err(Errno::Inval),
        (true, false) => Ok(NewTimestamp::Timestamp(Datetime {
            seconds: nanoseconds / 1_000_000_000,
            nanoseconds: (nanoseconds % 1_000_000_000) as u32,
        })),
        (false, true) => Ok(NewTimestamp::Now),
        (false, false) => Ok(NewTimestamp::NoChange),
    };
    let accessed = time(accessed, Fstflags::ATIM, Fstflags::ATIM_NOW)?;
    Ok(convert::times(accessed, time(modified, Fstflags::MTIM, Fstflags::MTIM_NOW)?)?)
}
