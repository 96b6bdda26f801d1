//! What the user types while the model works.

use std::io::stdin;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// What a key asks for.
#[derive(Debug, PartialEq, Eq)]
pub enum Typed {
    /// Enter: the model gets this with its next request.
    Steer(String),
    /// Tab, or Enter after a command: this waits for the end of the turn.
    Queue(String),
    Stop,
}

#[derive(Default)]
pub struct Keys {
    pub line: String,
    /// The first bytes of a UTF-8 character whose rest has not arrived.
    partial: Vec<u8>,
}

/// The bytes that are waiting on stdin, without waiting for any. `None` if it has ended.
pub fn waiting() -> Option<Vec<u8>> {
    let (input, mut bytes, mut buffer) = (stdin(), Vec::new(), [0; 4096]);
    while matches!(
        poll(&mut [PollFd::new(&input, PollFlags::IN)], Some(&Timespec { tv_sec: 0, tv_nsec: 0 })),
        Ok(1..)
    ) {
        let count = rustix::io::read(&input, &mut buffer[..]).ok().filter(|count| *count > 0)?;
        bytes.extend_from_slice(&buffer[..count]);
    }
    Some(bytes)
}

impl Keys {
    /// Takes bytes that came together. An Enter or a Tab with more after it is part of a paste.
    pub fn take(&mut self, bytes: &[u8]) -> Option<Typed> {
        self.partial.extend_from_slice(bytes);
        let cut = str::from_utf8(&self.partial).err().filter(|error| error.error_len().is_none());
        let whole: Vec<u8> =
            self.partial.drain(..cut.map_or(self.partial.len(), |error| error.valid_up_to())).collect();
        let text = String::from_utf8_lossy(&whole);
        let mut keys = text.chars().peekable();
        while let Some(key) = keys.next() {
            match (key, keys.peek()) {
                ('\x1b', None | Some('\x1b')) => return Some(Typed::Stop),
                // An arrow or another key that sends a sequence.
                ('\x1b', Some('[' | 'O')) => {
                    _ = keys.by_ref().skip(1).find(|part| ('@'..='~').contains(part))
                }
                // Alt with a key. Only Alt-Enter has a meaning.
                ('\x1b', Some(_)) => {
                    let with_alt = keys.next();
                    if matches!(with_alt, Some('\r' | '\n')) {
                        self.line.push('\n');
                    }
                }
                ('\r' | '\n' | '\t', None) if self.line.trim().is_empty() => self.line.clear(),
                ('\r' | '\n' | '\t', None) => {
                    let line = std::mem::take(&mut self.line);
                    let waits = key == '\t' || line.starts_with('!') || super::slash::split(&line).is_some();
                    return Some(if waits { Typed::Queue(line) } else { Typed::Steer(line) });
                }
                ('\x7f' | '\x08', _) => _ = self.line.pop(),
                // Ctrl-U and Ctrl-W.
                ('\x15', _) => self.line.clear(),
                ('\x17', _) => {
                    self.line.truncate(self.line.trim_end().rfind(' ').map_or(0, |space| space + 1))
                }
                _ if key.is_control() && !matches!(key, '\n' | '\t') => {}
                _ => self.line.push(key),
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_edit_a_line_and_a_paste_is_one_entry() {
        let mut keys = Keys::default();
        for bytes in [&b"use tabz\x7fs \xe6"[..], b"\x97\xa5\x1b[1;5D", b" oops\x17", b"a\nb"] {
            assert_eq!(keys.take(bytes), None);
        }
        assert_eq!(keys.take(b"\n"), Some(Typed::Steer("use tabs 日 a\nb".into())));
        assert_eq!(keys.take(b"then test\t"), Some(Typed::Queue("then test".into())));
        assert_eq!(keys.take(b"/diff\n"), Some(Typed::Queue("/diff".into())));
        assert_eq!([keys.take(b"\n"), keys.take(b"\x1b")], [None, Some(Typed::Stop)]);
    }
}
