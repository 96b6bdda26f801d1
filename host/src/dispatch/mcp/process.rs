//! The process of a stdio MCP server: its environment, the tail of its stderr, and its shutdown.

use std::ffi::OsString;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::process::{Child, Command};
use tokio::sync::watch;
use tokio::time::timeout;

use super::launch::Program;
use super::{McpClient, runner};
use crate::command::{ConfinedServer, ServerJob};
use crate::system::{self, Home, blocking};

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
    std::env::var(ANCESTORS).is_ok_and(|homes| homes.contains(&home_hash(home)))
}

fn home_hash(home: &Home) -> String {
    system::sha256(home.root.as_os_str().as_encoded_bytes())
}

pub type Output = Box<dyn AsyncRead + Send + Unpin>;
pub type Input = Box<dyn AsyncWrite + Send + Unpin>;

/// A running server. Dropping it kills its processes.
pub struct Process {
    holder: Holder,
    stderr: StderrTail,
}

enum Holder {
    /// A process group of its own.
    Group(Child, Pid),
    Sandbox(ConfinedServer),
}

fn variables(client: &McpClient, program: &Program) -> Vec<(OsString, OsString)> {
    let inherited = INHERITED.split_whitespace().filter_map(|name| {
        let value = std::env::var_os(name)?;
        let holds_login =
            name.to_ascii_uppercase().ends_with("_PROXY") && value.to_string_lossy().contains('@');
        // These variables name folders of the user, which a confined server cannot reach.
        let is_closed =
            program.grants.is_some() && (name.starts_with("XDG_") || name.starts_with("COFFERDAM_"));
        (!holds_login && !is_closed).then_some((name.into(), value))
    });
    let ancestors = std::env::var(ANCESTORS).unwrap_or_default() + &home_hash(&client.home) + ":";
    let own = program.env.iter().map(|(name, value)| (name.into(), value.into()));
    inherited.chain(own).chain([(ANCESTORS.into(), ancestors.into())]).collect()
}

impl Process {
    pub async fn start(client: &McpClient, program: &Program) -> Result<(Self, Output, Input), String> {
        let (command, variables) = (&program.command, variables(client, program));
        if !program.folder.is_dir() {
            return Err(format!("its `cwd`, `{}`, is not a folder", program.folder.display()));
        }
        if let Some(grants) = program.grants.clone() {
            let (own_folder, start) = runner::prepare(client, program)?;
            let job = ServerJob {
                name: program.name.clone(),
                start,
                variables,
                folder: program.folder.clone(),
                own_folder,
                grants,
            };
            let commands = client.commands.clone();
            let (server, pipes) =
                blocking(move || commands.start_server(job)).await.map_err(|cause| cause.to_string())?;
            let process = Self { holder: Holder::Sandbox(server), stderr: StderrTail::of(pipes.errors) };
            return Ok((process, Box::new(pipes.output), Box::new(pipes.input)));
        }
        let mut child = Command::new(command)
            .args(&program.args)
            .current_dir(&program.folder)
            .env_clear()
            .envs(variables)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            // Ctrl-C on the terminal stops a turn, and must leave the server running.
            .process_group(0)
            .spawn()
            .map_err(|cause| format!("cannot start `{command}`: {cause}; check its `command`"))?;
        let group = child.id().and_then(|id| Pid::from_raw(id.cast_signed())).expect("it was not waited for");
        let (output, input) = child.stdout.take().zip(child.stdin.take()).expect("both are piped");
        let stderr = StderrTail::of(child.stderr.take().expect("stderr is piped"));
        Ok((Self { holder: Holder::Group(child, group), stderr }, Box::new(output), Box::new(input)))
    }

    pub fn confined(&self) -> Option<&ConfinedServer> {
        if let Holder::Sandbox(server) = &self.holder { Some(server) } else { None }
    }

    /// Adds what the server and its sandbox last said to the cause of a failure.
    pub async fn explain(&self, cause: String) -> String {
        let cause = self.stderr.clone().after(cause).await;
        let Some(server) = self.confined() else { return cause };
        [cause]
            .into_iter()
            .chain(server.notes())
            .chain(["It is confined to its `grants`.".into()])
            .collect::<Vec<_>>()
            .join("\n")
    }

    /// Lets the server exit by itself, as its stdin has closed, and then ends what is left.
    pub async fn end(mut self) {
        let (child, group) = match &mut self.holder {
            Holder::Group(child, group) => (child, *group),
            Holder::Sandbox(server) => return server.end(GRACE).await,
        };
        for signal in [Signal::TERM, Signal::KILL] {
            if timeout(GRACE, child.wait()).await.is_ok() {
                return;
            }
            let _ = kill_process_group(group, signal);
        }
        let _ = timeout(GRACE, child.wait()).await;
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Holder::Group(_, group) = self.holder {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}

/// The end of a server's stderr, which usually says why it died.
#[derive(Clone)]
struct StderrTail(watch::Receiver<Vec<u8>>);

impl StderrTail {
    fn of(mut stderr: impl AsyncRead + Send + Unpin + 'static) -> Self {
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
    async fn after(mut self, cause: String) -> String {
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
