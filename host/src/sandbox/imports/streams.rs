//! `wasi:io` streams over files. They finish each operation at once, on the guest's own thread.

use std::io;

use bytes::Bytes;
use wasmtime_wasi::p2::{InputStream, OutputStream, Pollable, StreamError, StreamResult};

use crate::sandbox::files::{Fault, FileHandle};

/// The most that one read or write moves.
pub const CHUNK: usize = 1 << 20;

pub struct Reader {
    pub file: FileHandle,
    pub offset: u64,
    /// A stream that has ended or failed stays closed.
    pub is_closed: bool,
}

pub struct Writer {
    pub file: FileHandle,
    /// `None` appends.
    pub offset: Option<u64>,
    pub has_failed: bool,
}

pub fn read_at(file: &FileHandle, length: u64, offset: u64) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; length.min(CHUNK as u64) as usize];
    let count = file.read_at(&mut bytes, offset)?;
    bytes.truncate(count);
    Ok(bytes)
}

#[async_trait::async_trait]
impl Pollable for Reader {
    async fn ready(&mut self) {}
}

impl InputStream for Reader {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        if std::mem::replace(&mut self.is_closed, true) {
            return Err(StreamError::Closed);
        }
        let bytes = read_at(&self.file, size as u64, self.offset)
            .map_err(|error| StreamError::LastOperationFailed(error.into()))?;
        self.offset += bytes.len() as u64;
        self.is_closed = bytes.is_empty() && size > 0;
        if self.is_closed { Err(StreamError::Closed) } else { Ok(bytes.into()) }
    }
}

#[async_trait::async_trait]
impl Pollable for Writer {
    async fn ready(&mut self) {}
}

impl OutputStream for Writer {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.check_write()?;
        self.has_failed = true;
        self.file.write(&bytes, self.offset).map_err(|fault| match fault {
            Fault::Io(error) => StreamError::LastOperationFailed(error.into()),
            Fault::Breach(breach) => StreamError::Trap(breach.into()),
            Fault::Refused(_) => {
                StreamError::LastOperationFailed(io::Error::from(rustix::io::Errno::ACCESS).into())
            }
        })?;
        self.has_failed = false;
        self.offset = self.offset.map(|offset| offset + bytes.len() as u64);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        if self.has_failed { Err(StreamError::Closed) } else { Ok(CHUNK) }
    }
}
