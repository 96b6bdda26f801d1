//! The process of a stdio MCP server: its environment, the tail of its stderr, and its shutdown.

use std::collections::BTreeMap;
use std::io;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::watch;
use tokio::time::timeout;

use super::McpClient;
use crate::system::{self, Home};

/// An environment variable that holds a hash of the home of each ancestor cofferdam process.
const ANCESTORS: &str = "COFFERDAM_MCP_ANCESTORS";
/// What a server inherits: enough to find its runtime and to download itself.
const INHERITED: &str = "PATH HOME USER LOGNAME SHELL TERM LANG LC_ALL LC_CTYPE TZ TMPDIR \
    XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME COFFERDAM_HOME COFFERDAM_CACHE \
    SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS HTTP_PROXY HTTPS_PROXY NO_PROXY \
    http_proxy https_proxy no_proxy";
/// How long a server gets to exit after its stdin closes, and again after SIGTERM.
const GRACE: Duration = Duration::from_secs(1);
const STDERR_BYTES: usize = 2000;

/// Whether a cofferdam process with the same home started this one as an MCP server. That ancestor has
/// started the configured servers already, and starting them here would recurse without end.
pub fn is_nested(home: &Home) -> bool {
    std::env::var(ANCESTORS).is_ok_and(|homes| homes.contains(&mark(home)))
}

fn mark(home: &Home) -> String {
    system::sha256(home.root.as_os_str().as_encoded_bytes())
}

/// A running server, in a process group of its own. Dropping it kills the group.
pub struct Process {
    child: Child,
    group: Pid,
    pub stderr: StderrTail,
}

impl Process {
    pub fn start(
        setup: &McpClient,
        command: &str,
        args: &[String],
        env: &BTreeMap<String, String>,
    ) -> io::Result<(Self, (ChildStdout, ChildStdin))> {
        let inherited = INHERITED.split_whitespace().filter_map(|name| {
            let value = std::env::var_os(name)?;
            let holds_login =
                name.to_ascii_uppercase().ends_with("_PROXY") && value.to_string_lossy().contains('@');
            (!holds_login).then_some((name, value))
        });
        let mut child = Command::new(command)
            .args(args)
            .current_dir(setup.workspace.root())
            .env_clear()
            .envs(inherited)
            .envs(env)
            .env(ANCESTORS, std::env::var(ANCESTORS).unwrap_or_default() + &mark(&setup.home) + ":")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            // Ctrl-C on the terminal stops a turn, and must leave the server running.
            .process_group(0)
            .spawn()?;
        let group = child.id().and_then(|id| Pid::from_raw(id.cast_signed())).expect("it was not waited for");
        let pipes = child.stdout.take().zip(child.stdin.take()).expect("both are piped");
        let stderr = StderrTail::of(child.stderr.take().expect("stderr is piped"));
        Ok((Self { child, group, stderr }, pipes))
    }

    /// Lets the server exit by itself, as its stdin has closed, and then ends what is left.
    pub async fn end(mut self) {
        for signal in [Signal::TERM, Signal::KILL] {
            if timeout(GRACE, self.child.wait()).await.is_ok() {
                return;
            }
            let _ = kill_process_group(self.group, signal);
        }
        let _ = timeout(GRACE, self.child.wait()).await;
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = kill_process_group(self.group, Signal::KILL);
    }
}

/// The end of a server's stderr, which usually says why it died.
#[derive(Clone)]
pub struct StderrTail(watch::Receiver<Vec<u8>>);

impl StderrTail {
    fn of(mut stderr: ChildStderr) -> Self {
        let (sender, receiver) = watch::channel(Vec::new());
        tokio::spawn(async move {
            let (mut chunk, mut in_cut_line) = ([0; 4096], false);
            while let Ok(count @ 1..) = stderr.read(&mut chunk).await {
                sender.send_modify(|tail| keep_tail(tail, &chunk[..count], &mut in_cut_line));
            }
        });
        Self(receiver)
    }

    /// Returns `cause`, followed by the tail of the server's stderr if there is any.
    pub async fn after(mut self, cause: String) -> String {
        let closed = async { while self.0.changed().await.is_ok() {} };
        let _ = timeout(Duration::from_millis(200), closed).await;
        let words = String::from_utf8_lossy(&self.0.borrow()).trim().to_owned();
        if words.is_empty() { cause } else { format!("{cause}; its last output was:\n{words}") }
    }
}

/// Cuts at a line's end, because half of a secret would escape redaction.
fn keep_tail(tail: &mut Vec<u8>, chunk: &[u8], in_cut_line: &mut bool) {
    tail.extend_from_slice(chunk);
    let excess = tail.len().saturating_sub(STDERR_BYTES);
    if excess > 0 || *in_cut_line {
        let end = memchr::memchr(b'\n', &tail[excess..]);
        let cut = end.map_or(tail.len(), |at| excess + at + 1);
        tail.drain(..cut);
        *in_cut_line = end.is_none();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn line_that_lost_its_start_loses_its_end_too() {
        let (mut tail, mut in_cut_line) = (Vec::new(), false);
        for chunk in ["x".repeat(STDERR_BYTES + 1).as_str(), "middle", "end\nwhole", " line\n"] {
            keep_tail(&mut tail, chunk.as_bytes(), &mut in_cut_line);
        }
        assert_eq!(tail, b"whole line\n");
    }
}
