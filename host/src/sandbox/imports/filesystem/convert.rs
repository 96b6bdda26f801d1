//! Between the host's values and those of `wasi:filesystem`.

use std::fs::FileTimes;
use std::io::{self, ErrorKind};
use std::time::{Duration, SystemTime};

use cap_std::fs::FileType;
use wasmtime_wasi::p2::FsError;
use wasmtime_wasi::p2::bindings::clocks::wall_clock::Datetime;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    DescriptorStat, DescriptorType, ErrorCode, MetadataHashValue, NewTimestamp,
};

use crate::sandbox::files::{Fault, FileStatus};

impl From<Fault> for FsError {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Refused(_) => ErrorCode::Access.into(),
            Fault::Io(error) => error_code(&error).into(),
            Fault::Breach(breach) => Self::trap(breach),
        }
    }
}

pub fn error_code(error: &io::Error) -> ErrorCode {
    match error.kind() {
        ErrorKind::IsADirectory => ErrorCode::IsDirectory,
        ErrorKind::NotADirectory => ErrorCode::NotDirectory,
        ErrorKind::DirectoryNotEmpty => ErrorCode::NotEmpty,
        ErrorKind::PermissionDenied if error.raw_os_error().is_none() => ErrorCode::Access,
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

pub fn stat(status: &FileStatus) -> DescriptorStat {
    let time = |index: usize| {
        status.times.map(|times| Datetime {
            seconds: times[index].as_secs(),
            nanoseconds: times[index].subsec_nanos(),
        })
    };
    DescriptorStat {
        type_: kind(status.kind),
        link_count: status.links,
        size: status.size,
        data_access_timestamp: time(0),
        data_modification_timestamp: time(1),
        status_change_timestamp: time(2),
    }
}

pub fn identity(status: &FileStatus) -> MetadataHashValue {
    MetadataHashValue { lower: status.inode, upper: status.device }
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
