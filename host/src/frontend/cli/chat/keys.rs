//! What the user types while the model works, and in answer to a question.

use std::io::stdin;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// What a key asks for.
#[derive(Debug, PartialEq, Eq)]
pub enum Typed {
    /// Enter, with the line that it ended.
    Enter(String),
    /// Tab, with the line that it ended.
    Tab(String),
    ShiftTab,
    Escape,
    /// Ctrl-D on an empty line.
    End,
}

/// A small line editor that is fed with bytes, and draws nothing.
#[derive(Default)]
pub struct Keys {
    pub before_cursor: String,
    pub after_cursor: String,
    /// The first bytes of a character or of a key's sequence, whose rest has not arrived.
    partial: Vec<u8>,
    is_in_paste: bool,
    was_carriage_return: bool,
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
    pub fn is_empty(&self) -> bool {
        self.before_cursor.is_empty() && self.after_cursor.is_empty()
    }

    pub fn take_line(&mut self) -> String {
        std::mem::take(&mut self.before_cursor) + &std::mem::take(&mut self.after_cursor)
    }

    /// Takes bytes that came together. Where a terminal does not mark a paste, an Enter or a Tab with more after
    /// it is taken for a part of one.
    pub fn take(&mut self, bytes: &[u8]) -> Option<Typed> {
        self.partial.extend_from_slice(bytes);
        let cut = str::from_utf8(&self.partial).err().filter(|error| error.error_len().is_none());
        let whole: Vec<u8> =
            self.partial.drain(..cut.map_or(self.partial.len(), |error| error.valid_up_to())).collect();
        let text = String::from_utf8_lossy(&whole);
        let (mut rest, mut typed) = (&*text, None);
        while !rest.is_empty() {
            let Some(length) = self.key_length(rest) else {
                self.partial.splice(..0, rest.bytes());
                break;
            };
            let (key, after) = rest.split_at(length);
            typed = self.press(key, after.is_empty() && typed.is_none()).or(typed);
            rest = after;
        }
        typed
    }

    /// `None` when `text` ends within the sequence of its first key.
    fn key_length(&self, text: &str) -> Option<usize> {
        let mut characters = text.chars();
        match (characters.next()?, characters.next()) {
            ('\x1b', Some('[' | 'O')) => Some(3 + text[2..].find(|part| ('@'..='~').contains(&part))?),
            ('\x1b', None) if self.is_in_paste => None,
            ('\x1b', Some(with_alt)) if with_alt != '\x1b' => Some(1 + with_alt.len_utf8()),
            (key, _) => Some(key.len_utf8()),
        }
    }

    fn press(&mut self, key: &str, is_last: bool) -> Option<Typed> {
        let follows_return =
            std::mem::replace(&mut self.was_carriage_return, key == "\r" && (self.is_in_paste || !is_last));
        let (before, after) = (&mut self.before_cursor, &mut self.after_cursor);
        match key {
            "\x1b[200~" => self.is_in_paste = true,
            "\x1b[201~" => self.is_in_paste = false,
            "\r" | "\n" if is_last && !self.is_in_paste => {
                return Some(Typed::Enter(self.take_line().trim_end().into()));
            }
            "\t" if is_last && !self.is_in_paste => return Some(Typed::Tab(self.take_line())),
            "\n" if follows_return => {}
            "\r" | "\n" | "\x1b\r" | "\x1b\n" => before.push('\n'),
            "\t" => before.push('\t'),
            _ if !key.starts_with(char::is_control) => before.push_str(key),
            _ if self.is_in_paste => {}
            "\x1b" => return Some(Typed::Escape),
            "\x1b[Z" => return Some(Typed::ShiftTab),
            "\x04" if before.is_empty() && after.is_empty() => return Some(Typed::End),
            // Backspace and Delete.
            "\x7f" | "\x08" => _ = before.pop(),
            "\x1b[3~" if !after.is_empty() => _ = after.remove(0),
            // Left and Right.
            "\x1b[D" | "\x1bOD" => after.insert(0, before.pop()?),
            "\x1b[C" | "\x1bOC" if !after.is_empty() => before.push(after.remove(0)),
            // Home and End, or Ctrl-A and Ctrl-E.
            "\x1b[H" | "\x1bOH" | "\x1b[1~" | "\x01" => after.insert_str(0, &std::mem::take(before)),
            "\x1b[F" | "\x1bOF" | "\x1b[4~" | "\x05" => before.push_str(&std::mem::take(after)),
            // Ctrl-U and Ctrl-W.
            "\x15" => _ = self.take_line(),
            "\x17" => before.truncate(before.trim_end().rfind(' ').map_or(0, |space| space + 1)),
            _ => {}
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_edit_a_line_and_an_unmarked_paste_is_one_entry() {
        let mut keys = Keys::default();
        for bytes in [&b"use tabz\x7fs \xe6"[..], b"\x97\xa5\x1b[1;5D", b" oops\x17", b"a\nb"] {
            assert_eq!(keys.take(bytes), None);
        }
        assert_eq!(keys.take(b"\r"), Some(Typed::Enter("use tabs 日 a\nb".into())));
        assert_eq!(keys.take(b"xhelo\x1b[Dl\x01\x1b[3~\x1b[F!\t"), Some(Typed::Tab("hello!".into())));
        assert_eq!([keys.take(b"\x1b[Z"), keys.take(b"\x1b")], [Some(Typed::ShiftTab), Some(Typed::Escape)]);
    }

    #[test]
    fn a_marked_paste_is_never_sent_by_itself_wherever_it_is_cut() {
        let paste = b"\x1b[200~one\r\n\ttwo\r\x1b[201~";
        for cut in 2..paste.len() {
            let mut keys = Keys::default();
            assert_eq!([keys.take(&paste[..cut]), keys.take(&paste[cut..])], [None, None], "{cut}");
            assert_eq!(keys.take_line(), "one\n\ttwo\n", "{cut}");
        }
    }
}
