//! The calls of preview 1 that move bytes between a descriptor and the program's memory.

use wasmtime_wasi::p1::types::{CiovecArray, Errno, Error, Fd, IovecArray};
use wiggle::{GuestMemory, GuestPtr};

use super::super::stdio::Stream;
use super::super::streams::CHUNK;
use super::table::{Result, Slot, filetype};
use crate::sandbox::State;
use crate::sandbox::files::Fault;

/// POSIX's limit on the buffers of one read or write.
const MAX_BUFFERS: u32 = 1024;
const MAX_PATH_BYTES: u32 = 4096;

pub fn path(memory: &GuestMemory<'_>, path: GuestPtr<str>) -> Result<String> {
    if path.len() > MAX_PATH_BYTES {
        return Err(Errno::Nametoolong.into());
    }
    Ok(memory.as_cow_str(path)?.into_owned())
}

/// Copies as much as fits, and gives how much that was.
pub fn copy_to_guest(
    memory: &mut GuestMemory<'_>,
    buffer: GuestPtr<u8>,
    room: u32,
    bytes: &[u8],
) -> Result<u32> {
    let count = bytes.len().min(room as usize);
    memory.copy_from_slice(&bytes[..count], buffer.as_array(count as u32))?;
    Ok(count as u32)
}

impl State {
    /// Reads at `offset`, or else at the descriptor's position.
    pub(super) fn read_into(
        &mut self,
        memory: &mut GuestMemory<'_>,
        fd: Fd,
        buffers: IovecArray,
        offset: Option<u64>,
    ) -> Result<u32> {
        let mut total = 0;
        for buffer in buffers.iter().take(MAX_BUFFERS as usize) {
            let buffer = memory.read(buffer?)?;
            let room = buffer.buf_len.min(CHUNK as u32);
            let target = memory.as_slice_mut(buffer.buf.as_array(room))?.ok_or(Errno::Fault)?;
            let count =
                self.read_once(fd, target, offset.map(|offset| offset.saturating_add(total.into())))?;
            total += count as u32;
            if count < buffer.buf_len as usize || total as usize >= CHUNK {
                break;
            }
        }
        Ok(total)
    }

    fn read_once(&mut self, fd: Fd, target: &mut [u8], offset: Option<u64>) -> Result<usize> {
        if offset.is_none()
            && let Slot::Standard(number) = *self.descriptors().slot(fd)?
        {
            let input = self.program.as_ref().filter(|_| number == 0).ok_or(Errno::Badf)?.input.clone();
            let position = &mut self.preview1().input_position;
            let count = target.len().min(input.len() - *position);
            target[..count].copy_from_slice(&input[*position..][..count]);
            *position += count;
            return Ok(count);
        }
        let (file, open) = self.descriptors().seekable(fd)?;
        let count = file.read_at(target, offset.unwrap_or(open.position)).map_err(Fault::from)?;
        if offset.is_none() {
            open.position += count as u64;
        }
        Ok(count)
    }

    /// Writes at `offset`, or else at the descriptor's position.
    pub(super) fn write_from(
        &mut self,
        memory: &GuestMemory<'_>,
        fd: Fd,
        buffers: CiovecArray,
        offset: Option<u64>,
    ) -> Result<u32> {
        // One write, so that an appended line stays whole among those of other programs.
        let mut bytes = Vec::new();
        for buffer in buffers.iter().take(MAX_BUFFERS as usize) {
            let buffer = memory.read(buffer?)?;
            let room = u32::try_from(self.call.limits.transfer_bytes() - bytes.len()).unwrap_or(u32::MAX);
            bytes.extend_from_slice(&memory.as_cow(buffer.buf.as_array(buffer.buf_len.min(room)))?);
        }
        if offset.is_none()
            && let Slot::Standard(number) = *self.descriptors().slot(fd)?
        {
            let stream = match number {
                1 => Stream::Output,
                2 => Stream::Error,
                _ => return Err(Errno::Badf.into()),
            };
            self.captured(stream).print(&bytes).map_err(|breach| Error::trap(breach.into()))?;
            return Ok(bytes.len() as u32);
        }
        let (file, open) = self.descriptors().seekable(fd)?;
        file.write(&bytes, (!open.appends).then(|| offset.unwrap_or(open.position)))?;
        if offset.is_none() {
            open.position = if open.appends {
                file.content().metadata().map_err(Fault::from)?.len()
            } else {
                open.position + bytes.len() as u64
            };
        }
        Ok(bytes.len() as u32)
    }

    /// The records of a folder's entries from the one at `first`, until they fill `room` bytes.
    pub(super) fn listing(&mut self, fd: Fd, first: u64, room: u32) -> Result<Vec<u8>> {
        let files = self.files.clone();
        let open = self.descriptors().open(fd)?;
        open.descriptor.folder().map_err(|_| Errno::Badf)?;
        // A program that removes what it has listed must not make later entries move up.
        if first == 0 || open.listing.is_empty() {
            let dots = [".", ".."].map(|name| (name.to_owned(), cap_std::fs::FileType::dir()));
            open.listing = dots.into_iter().chain(files.entries(&open.descriptor)?).collect();
        }
        let mut records = Vec::new();
        for (next, (name, kind)) in (1u64..).zip(&open.listing).skip(first as usize) {
            if records.len() >= room as usize {
                break;
            }
            // Go takes an entry whose inode is 0 for a removed one.
            let inode = files.inode_in(&open.descriptor, if name == ".." { "." } else { name }).max(1);
            records.extend(next.to_le_bytes());
            records.extend(inode.to_le_bytes());
            records.extend((name.len() as u32).to_le_bytes());
            records.extend([filetype(*kind) as u8, 0, 0, 0]);
            records.extend(name.as_bytes());
        }
        Ok(records)
    }
}
