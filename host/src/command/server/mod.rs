//! An MCP server in the command sandbox. Unlike a command, it sees only the system's files, its own program and what
//! it was granted, and it shares no namespace with anything else.

mod toolchain;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fs, io};

use async_trait::async_trait;
use tokio::net::unix::pipe;
use tokio::task::JoinHandle;
use tokio_util::sync::DropGuard;

use super::Commands;
use super::environment::Environment;
use super::job::{Isolation, Job, RawPath, Reach, ReadAllowlist, SUPPLIED, Setup, is_within, raw_paths};
use super::keeper_link::KeeperLink;
use super::launch::shell_program;
use super::network::{Admission, Gate, allowed_local_addresses, forward_in, start_proxy};
use super::reach::ReachInputs;
use super::running::{Started, StopGuard};
use crate::access::{Capability, Claim, Command, Grants, HostPattern, Refusal};
use crate::system::{FileError, blocking, locked};

/// The folders at the top of the file system that hold the system's own programs and settings.
const SYSTEM: [&str; 12] =
    ["bin", "sbin", "lib", "lib32", "lib64", "libx32", "usr", "etc", "nix", "gnu", "snap", "sys"];
/// Those that the sandbox replaces with its own.
const REPLACED: [&str; 3] = ["dev", "proc", "tmp"];

pub struct ServerJob {
    pub name: String,
    pub start: ServerStart,
    pub variables: Vec<(OsString, OsString)>,
    /// Where it starts.
    pub folder: PathBuf,
    /// A folder that it may change, and that lasts. Its home is in there.
    pub own_folder: PathBuf,
    pub grants: Grants,
}

pub enum ServerStart {
    Command {
        program: String,
        args: Vec<String>,
    },
    /// `programs` are paths in its own folder. `runtime` is the interpreter that they need.
    Installed {
        programs: Vec<PathBuf>,
        runtime: Option<PathBuf>,
        args: Vec<String>,
    },
}

pub struct ServerPipes {
    pub input: pipe::Sender,
    pub output: pipe::Receiver,
    pub errors: pipe::Receiver,
}

#[derive(Debug, thiserror::Error)]
pub enum ServerError {
    #[error("it has `grants`, and this system cannot confine a server (see `cofferdam doctor`)")]
    Unsupported,
    #[error("cannot start `{0}`: there is no such program; check its `command`")]
    NoProgram(String),
    #[error("it is granted `write:{}`, which does not exist; create it first", .0.display())]
    Missing(PathBuf),
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    File(#[from] FileError),
    #[error("cannot confine it: {0} (see `cofferdam doctor`)")]
    Io(#[from] io::Error),
}

/// A server that has started. Dropping it ends the server.
pub struct ConfinedServer {
    stop_guard: Option<StopGuard>,
    ended: JoinHandle<()>,
    /// What its reaper said.
    notes: Arc<Mutex<Vec<String>>>,
    admission: Arc<Admission>,
    writable: Vec<RawPath>,
    frozen: Vec<RawPath>,
    _network: Vec<DropGuard>,
}

/// Allows the granted hosts, and asks nobody.
struct GrantedHosts(Vec<HostPattern>);

#[async_trait]
impl Gate for GrantedHosts {
    fn hosts(&self) -> Vec<HostPattern> {
        self.0.clone()
    }

    fn check(&self, _: &HostPattern) -> Result<(), String> {
        Ok(())
    }

    fn can_ask(&self) -> bool {
        false
    }

    async fn ask(&self, host: &HostPattern, _: &str) -> Result<(), String> {
        let host = host.as_people_mean_it();
        Err(format!("the server may not contact `{host}`; the user can add \"net:{host}\" to its `grants`"))
    }
}

impl Commands {
    /// Starts a server in a sandbox of its own. This blocks, and needs the async runtime's context.
    pub fn start_server(&self, job: ServerJob) -> Result<(ConfinedServer, ServerPipes), ServerError> {
        let (policy, root) = (&self.policy, self.policy.workspace.root());
        if !cfg!(target_os = "linux") || !self.support().confines() {
            return Err(ServerError::Unsupported);
        }
        let capability = Capability::none(&job.name, policy.workspace.clone(), job.grants.clone())
            .with_claims(&job.grants.as_claims())?;
        let setup = if self.support().is_isolated() {
            Setup::Isolated(Isolation {
                tmp_mb: policy.tmp_mb,
                processes: policy.processes,
                overlays: Vec::new(),
            })
        } else {
            Setup::Plain { temp: RawPath(std::env::temp_dir()) }
        };
        let keeper = Arc::new(KeeperLink::start(&setup)?);
        let own =
            if keeper.is_isolated { Path::new(SUPPLIED).join("caches") } else { job.own_folder.clone() };
        let (words, mut shown) = toolchain::command_line(&job, &own)?;
        let paths = |wanted: fn(&Claim) -> bool| {
            let claims = capability.claims().iter().filter(move |claim| wanted(claim));
            claims.filter_map(Claim::path).map(|path| root.join(path).components().collect::<PathBuf>())
        };
        if let Some(missing) = paths(Claim::changes).find(|path| !path.exists()) {
            return Err(ServerError::Missing(missing));
        }
        shown.extend(paths(|_| true));
        let mut reach = self.server_reach(paths(Claim::changes).collect(), keeper.is_isolated)?;
        reach.view.masks.retain(|(path, _)| is_within(path, &shown));
        reach.allowlist = Some(allowlist(shown, root, &job.folder));
        reach.stand_ins = Some(RawPath(job.own_folder.clone()));

        let mut environment = Environment { variables: job.variables, withheld: Vec::new() };
        let _ = fs::create_dir(job.own_folder.join("home"));
        environment.set("HOME", own.join("home"));
        environment.set("TMPDIR", &*keeper.ready.temp);
        let hosts = capability.claims().iter().filter_map(|claim| claim.host()?.parse().ok()).collect();
        let gate: Arc<dyn Gate> = Arc::new(GrantedHosts(hosts));
        let admission = Arc::new(Admission::new(gate.clone(), job.name));
        reach.addresses = allowed_local_addresses(&*gate).into_iter().collect();
        let forwarded = reach.addresses.iter().filter(|_| keeper.is_isolated);
        let mut network: Vec<_> =
            forwarded.filter_map(|address| forward_in(&keeper, *address, gate.clone()).ok()).collect();
        let (address, proxy) = start_proxy(admission.clone(), keeper.clone())?;
        reach.addresses.push(address);
        environment.use_proxy(address, gate.hosts().is_empty());
        network.push(proxy);

        let (writable, frozen) = (reach.writable.clone(), reach.view.frozen.clone());
        let job = Job {
            line: format!(
                "exec {}",
                shlex::try_join(words.iter().map(String::as_str)).map_err(io::Error::other)?
            ),
            shell: RawPath(shell_program()),
            workspace: RawPath(job.folder),
            variables: environment.variables,
            is_background: true,
            reach: Some(reach),
        };
        let (errors, their_errors) = io::pipe()?;
        let Started { reaper, stop_guard, output, input } =
            Started::new(&keeper, &job, Some(their_errors.into()))?;
        let pipes = ServerPipes {
            input: input.ok_or_else(|| io::Error::other("it has no input"))?,
            output,
            errors: pipe::Receiver::from_owned_fd(errors.into())?,
        };
        let notes = Arc::<Mutex<Vec<String>>>::default();
        let ended = tokio::spawn(follow(reaper, keeper, notes.clone()));
        Ok((
            ConfinedServer {
                stop_guard: Some(stop_guard),
                ended,
                notes,
                admission,
                writable,
                frozen,
                _network: network,
            },
            pipes,
        ))
    }

    /// The guards of a background command that may change only `writable`.
    fn server_reach(&self, writable: Vec<PathBuf>, is_isolated: bool) -> Result<Reach, FileError> {
        let (closed, mut inspector) = (self.policy.closed_paths(), self.inspector());
        let findings = inspector.survey(&self.policy.workspace);
        let secret_files = self.secret_files(&findings, &closed)?;
        let inputs = ReachInputs {
            policy: &self.policy,
            command: &Command { line: String::new(), read_only: false, network: false, unconfined: false },
            writable,
            is_background: true,
            is_isolated,
            findings: &findings,
            secret_files: &secret_files,
            repositories: &inspector.users_repositories(),
        };
        let mut reach = inputs.reach(&closed).0;
        if !is_isolated {
            // Nobody approves a server's start, so its secret files are hidden even where that keeps it from adding files.
            reach.hidden.extend(raw_paths(secret_files.paths().cloned()));
        }
        #[cfg(target_os = "linux")]
        if is_isolated {
            reach.view.sockets = super::launch::users_sockets(&reach, &self.support());
        }
        Ok(reach)
    }
}

/// Everything but the system is covered, and so are the user's folders within it.
fn allowlist(shown: Vec<PathBuf>, workspace: &Path, start: &Path) -> ReadAllowlist {
    let top = fs::read_dir("/").into_iter().flatten().flatten().filter(|entry| !entry.path().is_symlink());
    let top = top.filter(|entry| !REPLACED.iter().any(|name| entry.file_name() == *name));
    let (system, others): (Vec<_>, Vec<_>) =
        top.partition(|entry| SYSTEM.iter().any(|name| entry.file_name() == *name));
    let system: Vec<_> = system.iter().map(fs::DirEntry::path).collect();
    let users =
        std::env::home_dir().and_then(|home| home.canonicalize().ok()).into_iter().chain([workspace.into()]);
    // In the sandbox's own `/tmp`, a write to the workspace would seem to succeed.
    let uncovered = [&system[..], &["/tmp".into()]].concat();
    let users = users.filter(|folder| is_within(folder, &uncovered) && !uncovered.contains(folder));
    let covered = raw_paths(others.iter().map(fs::DirEntry::path).chain(users));
    ReadAllowlist {
        system: raw_paths(system),
        covered,
        shown: raw_paths(shown),
        start: RawPath(super::reach::resolve(start)),
    }
}

/// Collects the reaper's notes until the server has ended, and then ends its keeper.
async fn follow(mut reaper: tokio::net::UnixStream, keeper: Arc<KeeperLink>, notes: Arc<Mutex<Vec<String>>>) {
    use super::job::Report;
    while let Ok(report) = super::channel::next(&mut reaper).await {
        match report {
            Report::Note(note) | Report::Failed(note) => locked(&notes).push(note),
            Report::Ended(_) => break,
            Report::Listening(_) | Report::Draft(..) => {}
        }
    }
    blocking(move || keeper.end()).await;
}

impl ConfinedServer {
    /// What the sandbox has to say since the last time, such as the hosts that it refused.
    pub fn notes(&self) -> Vec<String> {
        let refusals = self.admission.take_refusals().into_iter().map(|(_, reason)| reason);
        std::mem::take(&mut *locked(&self.notes)).into_iter().chain(refusals).collect()
    }

    /// Runs one call, and sets aside the autorun files that the server made meanwhile. Gives the notes for its result.
    pub async fn watch<T>(
        &self,
        commands: &Arc<Commands>,
        call: impl Future<Output = T>,
    ) -> (T, Vec<String>) {
        if self.writable.is_empty() {
            return (call.await, self.notes());
        }
        let (session, writable, frozen) = (commands.clone(), self.writable.clone(), self.frozen.clone());
        let active_call = blocking(move || {
            let active_call = session.expect_changes(Vec::new());
            session.inspector().begin(
                &session.policy.workspace,
                &writable,
                frozen,
                !session.background.can_write(),
            );
            active_call
        });
        let (active_call, result, session) = (active_call.await, call.await, commands.clone());
        let held = blocking(move || {
            let notes = session.tell(&session.inspect_after(None));
            drop(active_call);
            notes
        });
        (result, [held.await, self.notes()].concat())
    }

    /// Waits for the server to exit by itself, and ends it after `grace`.
    pub async fn end(&mut self, grace: Duration) {
        if tokio::time::timeout(grace, &mut self.ended).await.is_err() {
            self.stop_guard = None;
            let _ = tokio::time::timeout(grace * 3, &mut self.ended).await;
        }
    }
}
