//! Safe forms of the calls that are not about paths. Each passes only buffers that it owns.

use wasip1::{Ciovec, Errno, Fd, Iovec};

type Sizes = unsafe fn() -> Result<(usize, usize), Errno>;
type Fill = unsafe fn(*mut *mut u8, *mut u8) -> Result<(), Errno>;

fn texts(sizes: Sizes, fill: Fill) -> Vec<String> {
    let (count, bytes) = unsafe { sizes() }.unwrap();
    let (mut starts, mut buffer) = (vec![std::ptr::null_mut(); count], vec![0; bytes]);
    unsafe { fill(starts.as_mut_ptr(), buffer.as_mut_ptr()) }.unwrap();
    String::from_utf8_lossy(&buffer).split_terminator('\0').map(String::from).collect()
}

pub fn arguments() -> Vec<String> {
    texts(wasip1::args_sizes_get, wasip1::args_get)
}

pub fn variables() -> Vec<String> {
    texts(wasip1::environ_sizes_get, wasip1::environ_get)
}

pub fn write(fd: Fd, mut bytes: &[u8], mut offset: Option<u64>) -> Result<(), Errno> {
    while !bytes.is_empty() {
        let buffers = [Ciovec { buf: bytes.as_ptr(), buf_len: bytes.len() }];
        let count = match offset {
            Some(offset) => unsafe { wasip1::fd_pwrite(fd, &buffers, offset) },
            None => unsafe { wasip1::fd_write(fd, &buffers) },
        }?;
        bytes = &bytes[count..];
        offset = offset.map(|offset| offset + count as u64);
    }
    Ok(())
}

pub fn print(fd: Fd, text: &str) {
    write(fd, text.as_bytes(), None).unwrap();
}

pub fn read(fd: Fd, most: usize, offset: Option<u64>) -> Result<Vec<u8>, Errno> {
    let mut bytes = vec![0; most];
    let buffers = [Iovec { buf: bytes.as_mut_ptr(), buf_len: most }];
    let count = match offset {
        Some(offset) => unsafe { wasip1::fd_pread(fd, &buffers, offset) },
        None => unsafe { wasip1::fd_read(fd, &buffers) },
    }?;
    bytes.truncate(count);
    Ok(bytes)
}

pub fn read_all(fd: Fd) -> Result<String, Errno> {
    let mut bytes = Vec::new();
    loop {
        match read(fd, 1 << 16, None)? {
            part if part.is_empty() => return Ok(String::from_utf8_lossy(&bytes).into_owned()),
            part => bytes.extend(part),
        }
    }
}

pub fn exit(code: u32) {
    unsafe { wasip1::proc_exit(code) }
}

pub fn sleep(timeout: u64) {
    let clock = wasip1::SubscriptionClock { id: wasip1::CLOCKID_MONOTONIC, timeout, precision: 0, flags: 0 };
    let u = wasip1::SubscriptionU { tag: wasip1::EVENTTYPE_CLOCK.raw(), u: wasip1::SubscriptionUU { clock } };
    let mut event = std::mem::MaybeUninit::uninit();
    unsafe { wasip1::poll_oneoff(&wasip1::Subscription { userdata: 0, u }, event.as_mut_ptr(), 1) }.unwrap();
}
