//! A program in a real pseudo-terminal, with an emulator that shows what a person would see.

use std::fs::File;
use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::{Arc, Condvar, Mutex};

use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};

use super::HANG_TIMEOUT;

/// So many that nothing scrolls away.
const ROWS: u16 = 300;
/// The line editor turns on bracketed paste each time that it starts to read.
const EDITOR_STARTS: &str = "\x1b[?2004h";
/// So does the chat when it reads single keys, but it goes to the start of the row first.
const KEYS_START: &str = "\r\x1b[?2004h";

/// Answers queries for the cursor's position, as a terminal does.
struct Replies(File);

impl vt100::Callbacks for Replies {
    fn unhandled_csi(
        &mut self,
        screen: &mut vt100::Screen,
        _: Option<u8>,
        _: Option<u8>,
        values: &[&[u16]],
        end: char,
    ) {
        if end == 'n' && matches!(values, [[6]]) {
            let (row, column) = screen.cursor_position();
            let _ = self.0.write_all(format!("\x1b[{};{}R", row + 1, column + 1).as_bytes());
        }
    }
}

struct Seen {
    emulator: vt100::Parser<Replies>,
    bytes: Vec<u8>,
    closed: bool,
}

impl Seen {
    fn text(&self) -> String {
        self.emulator.screen().contents()
    }

    fn count(&self, text: &str) -> usize {
        String::from_utf8_lossy(&self.bytes).matches(text).count()
    }
}

pub struct Pty {
    child: Child,
    keyboard: File,
    seen: Arc<(Mutex<Seen>, Condvar)>,
    prompts: usize,
    questions: usize,
}

impl Pty {
    pub fn spawn(mut command: Command, columns: u16) -> Self {
        let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        rustix::io::fcntl_setfd(&master, rustix::io::FdFlags::CLOEXEC).unwrap();
        grantpt(&master).unwrap();
        unlockpt(&master).unwrap();
        let name = ptsname(&master, Vec::new()).unwrap().into_string().unwrap();
        let terminal =
            File::options().read(true).write(true).custom_flags(libc::O_NOCTTY).open(name).unwrap();
        tcsetwinsize(&terminal, Winsize { ws_row: ROWS, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 })
            .unwrap();
        command.env("TERM", "xterm-256color");
        command.stdin(terminal.try_clone().unwrap()).stdout(terminal.try_clone().unwrap()).stderr(terminal);
        // SAFETY: between fork and exec this makes two system calls and allocates nothing.
        unsafe {
            command.pre_exec(|| {
                rustix::process::setsid()?;
                rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?;
                Ok(())
            });
        }
        let child = command.spawn().unwrap();

        let keyboard = File::from(master);
        let (rows, columns) = (NonZeroU16::new(ROWS).unwrap(), NonZeroU16::new(columns).unwrap());
        let emulator =
            vt100::Parser::new_with_callbacks(rows, columns, 0, Replies(keyboard.try_clone().unwrap()));
        let seen =
            Arc::new((Mutex::new(Seen { emulator, bytes: Vec::new(), closed: false }), Condvar::new()));
        let (shared, output) = (Arc::clone(&seen), keyboard.try_clone().unwrap());
        std::thread::spawn(move || watch(output, &shared));
        Self { child, keyboard, seen, prompts: 0, questions: 0 }
    }

    /// The text on the screen.
    pub fn screen(&self) -> String {
        self.seen.0.lock().unwrap().text()
    }

    /// Everything that the program wrote, with its escape codes.
    pub fn raw(&self) -> String {
        String::from_utf8_lossy(&self.seen.0.lock().unwrap().bytes).into_owned()
    }

    /// The colour of the first character of the first row that starts with `text`.
    pub fn colour_of(&self, text: &str) -> vt100::Color {
        let seen = self.seen.0.lock().unwrap();
        let screen = seen.emulator.screen();
        let row = screen.rows(0, screen.size().1.get()).position(|row| row.starts_with(text));
        let row = row.unwrap_or_else(|| panic!("no row starts with {text:?}:\n{}", seen.text()));
        screen.cell(row as u16, 0).unwrap().fgcolor()
    }

    /// Changes the window's width. The emulator cuts rows, and does not wrap them again.
    pub fn resize(&mut self, columns: u16) {
        let mut seen = self.seen.0.lock().unwrap();
        seen.emulator
            .screen_mut()
            .set_size(NonZeroU16::new(ROWS).unwrap(), NonZeroU16::new(columns).unwrap());
        tcsetwinsize(&self.keyboard, Winsize { ws_row: ROWS, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 })
            .unwrap();
    }

    pub fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    pub fn wait_for(&self, text: &str) {
        self.wait(text, |seen| seen.text().contains(text));
    }

    /// Waits until the line editor reads a new entry.
    pub fn wait_for_prompt(&self) {
        self.wait("the prompt", |seen| seen.count(EDITOR_STARTS) - seen.count(KEYS_START) > self.prompts);
    }

    /// Types at the next prompt.
    pub fn type_at_prompt(&mut self, keys: &str) {
        self.wait_for_prompt();
        self.prompts += 1;
        self.press(keys);
    }

    /// Types at the next prompt, and presses Enter.
    pub fn enter(&mut self, keys: &str) {
        self.type_at_prompt(&format!("{keys}\r"));
    }

    pub fn wait_for_question(&self) {
        self.wait("a question", |seen| seen.count("Allow?") > self.questions);
    }

    /// Types at the next approval question.
    pub fn answer(&mut self, keys: &str) {
        self.wait_for_question();
        self.questions += 1;
        self.press(keys);
    }

    /// Leaves a chat with Ctrl-D, and checks that it ends well.
    pub fn leave(&mut self) {
        self.wait_for_prompt();
        self.press("\x04");
        assert_eq!(self.exit_code(), Some(0), "{}", self.screen());
    }

    pub fn exit_code(&mut self) -> Option<i32> {
        self.wait("the program's end", |seen| seen.closed);
        self.child.wait().unwrap().code()
    }

    fn wait(&self, what: &str, holds: impl Fn(&Seen) -> bool) {
        let (seen, changed) = &*self.seen;
        let waited = changed
            .wait_timeout_while(seen.lock().unwrap(), HANG_TIMEOUT, |seen| !holds(seen) && !seen.closed);
        let seen = waited.unwrap().0;
        assert!(holds(&seen), "waited in vain for {what}; the screen shows:\n{}", seen.text());
    }
}

fn watch(mut output: File, (seen, changed): &(Mutex<Seen>, Condvar)) {
    let mut buffer = [0; 8192];
    loop {
        // Linux gives an error, and macOS no bytes, once the program has closed the terminal.
        let count = output.read(&mut buffer).unwrap_or(0);
        let Ok(mut seen) = seen.lock() else { return };
        seen.emulator.process(&buffer[..count]);
        seen.bytes.extend_from_slice(&buffer[..count]);
        seen.closed = count == 0;
        changed.notify_all();
        if seen.closed {
            return;
        }
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
