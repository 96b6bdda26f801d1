//! Between the host's values and those of `wasi:filesystem`.

use std::fs::FileTimes;
use std::io::{self, ErrorKind};
use std::time::{Duration, SystemTime};

use cap_std::fs::{FileType, Metadata, MetadataExt};
use wasmtime_wasi::p2::FsError;
use wasmtime_wasi::p2::bindings::clocks::wall_clock::Datetime;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    DescriptorStat, DescriptorType, ErrorCode, MetadataHashValue, NewTimestamp,
};

use crate::access::Refusal;
use crate::sandbox::files::Fault;

impl From<Fault> for FsError {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Refused(refusal) => refusal.into(),
            Fault::Io(error) => error_code(&error).into(),
            Fault::Breach(breach) => Self::trap(breach),
        }
    }
}

impl From<Refusal> for FsError {
    fn from(_: Refusal) -> Self {
        ErrorCode::Access.into()
    }
}

pub fn error_code(error: &io::Error) -> ErrorCode {
    match error.kind() {
        ErrorKind::IsADirectory => ErrorCode::IsDirectory,
        ErrorKind::NotADirectory => ErrorCode::NotDirectory,
        ErrorKind::DirectoryNotEmpty => ErrorCode::NotEmpty,
        ErrorKind::Unsupported => ErrorCode::Unsupported,
        _ => error.into(),
    }
}

pub fn kind(kind: FileType) -> DescriptorType {
    if kind.is_file() {
        DescriptorType::RegularFile
    } else if kind.is_dir() {
        DescriptorType::Directory
    } else if kind.is_symlink() {
        DescriptorType::SymbolicLink
    } else {
        DescriptorType::Unknown
    }
}

/// A folder's size and times change with files that the call did not claim, so they are left out.
pub fn stat(found: &Metadata) -> DescriptorStat {
    let time = Datetime { seconds: found.mtime().max(0) as u64, nanoseconds: found.mtime_nsec() as u32 };
    let time = (!found.is_dir()).then_some(time);
    DescriptorStat {
        type_: kind(found.file_type()),
        link_count: 1,
        size: if found.is_dir() { 0 } else { found.len() },
        data_access_timestamp: time,
        data_modification_timestamp: time,
        status_change_timestamp: time,
    }
}

pub fn identity(found: &Metadata) -> MetadataHashValue {
    MetadataHashValue { lower: found.ino(), upper: found.dev() }
}

pub fn times(accessed: NewTimestamp, modified: NewTimestamp) -> Result<FileTimes, ErrorCode> {
    let time = |time| match time {
        NewTimestamp::NoChange => Ok(None),
        NewTimestamp::Now => Ok(Some(SystemTime::now())),
        NewTimestamp::Timestamp(Datetime { seconds, nanoseconds }) => {
            let since = Duration::from_secs(seconds).saturating_add(Duration::from_nanos(nanoseconds.into()));
            SystemTime::UNIX_EPOCH.checked_add(since).map(Some).ok_or(ErrorCode::Overflow)
        }
    };
    let times = time(accessed)?.into_iter().fold(FileTimes::new(), FileTimes::set_accessed);
    Ok(time(modified)?.into_iter().fold(times, FileTimes::set_modified))
}
