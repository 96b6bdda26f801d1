//! Commands that outlive the call that started them, until they are stopped or the session ends.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe;
use tokio_util::sync::CancellationToken;

use super::keeper_link::KeeperLink;
use super::launch::Launch;
use super::network::{Admission, Gate, Published, publish};
use super::running::{Running, StopGuard};
use super::{CommandError, Commands};
use crate::access::Command;
use crate::system::{blocking, locked, size};

const MAX_RUNNING: usize = 16;
/// How many commands are listed, with those that have ended.
const MAX_LISTED: usize = 32;
/// The most output that waits to be read. The oldest goes first.
const MAX_UNREAD_BYTES: usize = 4 << 20;
/// How far the end of a line is searched for when old output is dropped.
const MAX_LINE_BYTES: usize = 8 << 10;
/// A write of this size may be a full buffer of the program, which ends at any point of a line.
const BUFFERED_WRITE_BYTES: usize = 1024;
const MAX_PORTS: usize = 16;
/// How long a command gets to take its input.
const INPUT_TIMEOUT: Duration = Duration::from_secs(5);
/// How often the autorun files and the env files are looked at while a background command runs.
const INSPECTION_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(super) struct BackgroundCommands(Mutex<Vec<Arc<Background>>>);

pub struct Background {
    pub id: u32,
    /// No other plugin can see it.
    plugin: String,
    pub command: Command,
    admission: Arc<Admission>,
    state: Mutex<State>,
    input: tokio::sync::Mutex<Option<pipe::Sender>>,
    stop: CancellationToken,
    /// Cancelled when it first listens, or has ended.
    settled: CancellationToken,
    ended: CancellationToken,
}

#[derive(Default)]
struct State {
    unread: VecDeque<u8>,
    /// The last line of `unread` was cut by the program's buffering, and its rest is still to come.
    is_line_cut: bool,
    dropped_bytes: u64,
    notes: Vec<String>,
    ports: Vec<Published>,
    exit_code: Option<i32>,
    stop_guard: Option<StopGuard>,
}

/// The current state of a background command.
pub struct Status {
    pub is_running: bool,
    /// `None` while it runs, and when it was stopped.
    pub exit_code: Option<i32>,
    /// Each port that it listens on, with the port on the user's loopback that leads there.
    pub ports: Vec<(u16, Option<u16>)>,
}

impl BackgroundCommands {
    fn running(&self) -> Vec<Arc<Background>> {
        locked(&self.0).iter().filter(|command| !command.ended.is_cancelled()).cloned().collect()
    }

    /// Whether one is running that can change the workspace.
    pub fn can_write(&self) -> bool {
        self.running().iter().any(|running| !running.command.read_only)
    }

    pub fn published_ports(&self) -> Vec<u16> {
        self.running()
            .iter()
            .flat_map(|command| command.status().ports)
            .filter_map(|(_, outside)| outside)
            .collect()
    }

    /// Asks the reapers to end them all.
    pub fn stop_all(&self) {
        for command in std::mem::take(&mut *locked(&self.0)) {
            locked(&command.state).stop_guard = None;
        }
    }
}

impl Commands {
    pub async fn start_background(
        self: &Arc<Self>,
        plugin: &str,
        command: &Command,
        gate: Arc<dyn Gate>,
    ) -> Result<Arc<Background>, CommandError> {
        if self.background.running().len() >= MAX_RUNNING {
            return Err(CommandError::TooManyInBackground(MAX_RUNNING));
        }
        let launch = Launch::new(command, true, gate);
        let admission = launch.admission.clone();
        let commands = self.clone();
        let (env_files, mut running) = blocking(move || {
            commands.inspect_background(true);
            let env_files = commands.env_files();
            commands.launch(&launch).map(|running| (env_files, running))
        })
        .await?;

        let mut listed = locked(&self.background.0);
        let started = Arc::new(Background {
            id: listed.last().map_or(1, |last| last.id + 1),
            plugin: plugin.into(),
            command: command.clone(),
            admission,
            state: Mutex::new(State { stop_guard: Some(running.stop_guard()?), ..State::default() }),
            input: running.input.take().into(),
            stop: CancellationToken::new(),
            settled: CancellationToken::new(),
            ended: CancellationToken::new(),
        });
        if listed.len() >= MAX_LISTED
            && let Some(oldest) = listed.iter().position(|old| old.ended.is_cancelled())
        {
            listed.remove(oldest);
        }
        listed.push(started.clone());
        tokio::spawn(started.clone().follow(running, Arc::downgrade(self), env_files));
        Ok(started)
    }

    pub fn running_in_background(&self) -> usize {
        locked(&self.background.0).iter().filter(|command| command.status().is_running).count()
    }

    /// A plugin's background commands, the oldest first.
    pub fn in_background(&self, plugin: &str) -> Vec<Arc<Background>> {
        locked(&self.background.0).iter().filter(|command| command.plugin == plugin).cloned().collect()
    }
}

impl Background {
    /// Collects output and checks the workspace until the command ends. `commands` is weak, so that dropping the
    /// host ends the command.
    async fn follow(
        self: Arc<Self>,
        running: Running,
        commands: std::sync::Weak<Commands>,
        env_files: Vec<PathBuf>,
    ) {
        let is_watched = !self.command.read_only && !self.command.unconfined;
        let inspect = async |is_last: bool| {
            let Some(commands) = commands.upgrade().filter(|_| is_watched) else { return };
            let found = blocking(move || commands.inspect_background(is_last)).await;
            locked(&self.state).notes.extend(found.notes);
            if found.is_repeated && !is_last {
                self.end_because("a file that was set aside keeps coming back");
            }
        };
        let find_new_env_file = async || {
            let commands =
                commands.upgrade().filter(|_| !self.command.network && !self.command.unconfined)?;
            blocking(move || commands.env_files()).await.into_iter().find(|path| !env_files.contains(path))
        };
        let inspections = async {
            let mut took = Duration::ZERO;
            loop {
                // However large the workspace is, this takes a small share of one core.
                tokio::time::sleep(INSPECTION_INTERVAL.max(took * 50)).await;
                let start = Instant::now();
                inspect(false).await;
                if let Some(path) = find_new_env_file().await {
                    self.end_because(&format!("`{}` appeared while it ran; start it again", path.display()));
                }
                took = start.elapsed();
            }
        };
        let keeper = running.keeper.clone();
        let mut keep = |bytes: &[u8]| locked(&self.state).keep(bytes);
        let followed =
            running.follow(self.stop.cancelled(), &mut keep, |addresses| self.publish(&keeper, addresses));
        let reported = tokio::select! {
            reported = followed => reported,
            never = inspections => never,
        };
        inspect(true).await;
        let mut state = locked(&self.state);
        match reported {
            Ok(reported) => {
                state.exit_code = reported.exit_code;
                state.notes.extend(reported.notes);
            }
            Err(cause) => {
                state.exit_code = Some(1);
                state.notes.push(cause.to_string());
            }
        }
        state.is_line_cut = false;
        state.ports.clear();
        state.stop_guard = None;
        self.ended.cancel();
        self.settled.cancel();
    }

    fn end_because(&self, reason: &str) {
        if !self.stop.is_cancelled() {
            locked(&self.state).notes.push(format!("The sandbox ended this command, because {reason}."));
            self.stop.cancel();
        }
    }

    async fn publish(&self, keeper: &Arc<KeeperLink>, mut addresses: Vec<SocketAddr>) {
        addresses.sort_by_key(SocketAddr::port);
        addresses.dedup_by_key(|address| address.port());
        addresses.truncate(MAX_PORTS);
        locked(&self.state).ports.retain(|port| addresses.contains(&port.inside));
        addresses.retain(|address| !locked(&self.state).ports.iter().any(|port| port.inside == *address));
        let is_private = keeper.is_isolated && !self.command.network;
        for address in addresses {
            let published = publish(is_private.then(|| keeper.clone()), address).await;
            locked(&self.state).ports.push(published);
            self.settled.cancel();
        }
    }

    /// Waits until it has ended, for `time` at most. With `until_listening`, listening on a port is enough.
    pub async fn wait(&self, time: Duration, until_listening: bool) {
        let _attending = self.admission.attend();
        let event = if until_listening { &self.settled } else { &self.ended };
        event.run_until_cancelled(self.admission.wait(time)).await;
    }

    /// Writes to the command's standard input. An empty `bytes` closes the input.
    pub async fn send(&self, bytes: &[u8]) -> Result<(), CommandError> {
        let mut input = self.input.lock().await;
        if bytes.is_empty() {
            *input = None;
            return Ok(());
        }
        let pipe = input.as_mut().ok_or(CommandError::InputNotTaken)?;
        let written = tokio::time::timeout(INPUT_TIMEOUT, pipe.write_all(bytes)).await;
        written.ok().and_then(Result::ok).ok_or(CommandError::InputNotTaken)
    }

    /// Returns once its processes are gone.
    pub async fn stop(&self) {
        self.stop.cancel();
        self.ended.cancelled().await;
    }

    pub fn status(&self) -> Status {
        let state = locked(&self.state);
        let ports = state.ports.iter().map(|port| (port.inside.port(), port.outside)).collect();
        Status { is_running: !self.ended.is_cancelled(), exit_code: state.exit_code, ports }
    }

    /// The output since the last call, and the host's notes on it.
    pub fn take_output(&self) -> (Vec<u8>, Vec<String>) {
        let mut state = locked(&self.state);
        let mut notes = std::mem::take(&mut state.notes);
        notes.extend(self.admission.take_refusals().into_iter().map(|(_, reason)| reason));
        if let dropped @ 1.. = std::mem::take(&mut state.dropped_bytes) {
            notes.push(format!(
                "{} of output before this were dropped unread. To keep all, send it to a file.",
                size(dropped)
            ));
        }
        let output = state.take_unread();
        if !state.unread.is_empty() {
            notes.push(
                "Its last line is unfinished, and is shown when the command prints more or ends.".into(),
            );
        }
        (output, notes)
    }
}

impl State {
    /// A cut line waits for its rest, as redaction would miss the two halves of a secret.
    fn take_unread(&mut self) -> Vec<u8> {
        let cut_line = self.unread.iter().rev().take(MAX_LINE_BYTES).position(|byte| *byte == b'\n');
        let waiting = if self.is_line_cut { cut_line.unwrap_or(self.unread.len()) } else { 0 };
        let waiting = if waiting > MAX_LINE_BYTES { 0 } else { waiting };
        self.unread.drain(..self.unread.len() - waiting).collect()
    }

    fn keep(&mut self, bytes: &[u8]) {
        // A prompt is a short write, or ends in a space.
        self.is_line_cut =
            bytes.len() >= BUFFERED_WRITE_BYTES && !bytes.last().is_some_and(u8::is_ascii_whitespace);
        self.unread.extend(bytes);
        if let Some(excess @ 1..) = self.unread.len().checked_sub(MAX_UNREAD_BYTES) {
            // Whole lines go, so that no half of a secret is left that redaction would miss.
            let rest_of_line =
                self.unread.range(excess..).take(MAX_LINE_BYTES).position(|byte| *byte == b'\n');
            let count = excess + rest_of_line.map_or(0, |position| position + 1);
            self.unread.drain(..count);
            self.dropped_bytes += count as u64;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_that_a_full_buffer_cut_waits_for_its_rest_but_a_prompt_does_not() {
        let (mut state, lines) = (State::default(), "ok\n".repeat(1400));
        state.keep(format!("{lines}token=01234").as_bytes());
        assert_eq!((state.take_unread(), state.take_unread()), (lines.into_bytes(), Vec::new()));
        state.keep(b"56789\nGo on? [y/N]");
        assert_eq!(state.take_unread(), b"token=0123456789\nGo on? [y/N]");
    }

    #[test]
    fn a_small_write_to_a_full_buffer_drops_a_whole_line() {
        let mut state = State::default();
        state.keep(b"token=0123456789\n");
        state.keep(&vec![b'x'; MAX_UNREAD_BYTES - 17]);
        state.keep(b"ok\n");
        assert_eq!(state.dropped_bytes, 17);
        assert_eq!(state.unread.front(), Some(&b'x'));
    }
}
