//! Switches the terminal between reading whole lines, which it echoes, and reading single keys.

use std::io::stdin;

use rustix::termios::{
    InputModes, LocalModes, OptionalActions, SpecialCodeIndex, Termios, tcgetattr, tcsetattr,
};

use super::screen::Stream;

/// With this, the terminal marks the start and the end of pasted text.
const MARK_PASTES: &str = "\r\x1b[?2004h";
const STOP_MARKING_PASTES: &str = "\x1b[?2004l";

/// Dropping it restores the terminal's modes.
#[derive(Default)]
pub struct Echo {
    unmuted: Option<Termios>,
}

impl Echo {
    /// Stops the echo, and makes each key readable at once. Gives true if that was not so: at the first call, and
    /// after a shell has had the terminal, as between Ctrl-Z and `fg`. The cursor then goes to its row's start.
    pub fn mute(&mut self) -> bool {
        let Ok(mut modes) = tcgetattr(stdin()) else { return false };
        if self.is_muted() && !modes.local_modes.contains(LocalModes::ICANON) {
            return false;
        }
        self.unmuted.get_or_insert_with(|| modes.clone());
        modes.local_modes.remove(LocalModes::ECHO | LocalModes::ICANON);
        modes.input_modes.remove(InputModes::ICRNL);
        modes.special_codes[SpecialCodeIndex::VMIN] = 1;
        modes.special_codes[SpecialCodeIndex::VTIME] = 0;
        let _ = tcsetattr(stdin(), OptionalActions::Now, &modes);
        Stream::Err.write(MARK_PASTES);
        true
    }

    pub fn is_muted(&self) -> bool {
        self.unmuted.is_some()
    }

    pub fn unmute(&mut self) {
        if let Some(modes) = self.unmuted.take() {
            Stream::Err.write(STOP_MARKING_PASTES);
            let _ = tcsetattr(stdin(), OptionalActions::Now, &modes);
        }
    }
}

impl Drop for Echo {
    fn drop(&mut self) {
        self.unmute();
    }
}
