//! Starts one command: works out its reach and its variables, opens its proxy, and hands it to a keeper.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio_util::sync::DropGuard;

use super::environment::Environment;
use super::hints::Hints;
use super::job::{Job, RawPath, Reach, SUPPLIED, is_within, raw_paths};
use super::keeper_link::KeeperLink;
use super::network::{Admission, Gate, allowed_local_addresses, start_proxy};
use super::reach::ReachInputs;
use super::running::Running;
use super::{CommandError, Commands, MAX_LINE, Support, caches};
use crate::access::{Command, ShellLine};
use crate::system::locked;

pub struct Launch {
    pub command: Command,
    pub is_background: bool,
    pub gate: Arc<dyn Gate>,
    pub admission: Arc<Admission>,
}

impl Launch {
    pub fn new(command: &Command, is_background: bool, gate: Arc<dyn Gate>) -> Self {
        let admission = Arc::new(Admission::new(gate.clone(), command.line.clone()));
        Self { command: command.clone(), is_background, gate, admission }
    }
}

impl Commands {
    /// Starts a command. This blocks, and needs the async runtime's context.
    pub(super) fn launch(&self, launch: &Launch) -> Result<Running, CommandError> {
        let (command, root) = (&launch.command, self.policy.workspace.root());
        if command.line.len() > MAX_LINE || command.line.contains('\0') {
            return Err(CommandError::BadLine);
        }
        let closed = self.policy.closed_paths();
        let mut inspector = self.inspector();
        let findings = inspector.survey(&self.policy.workspace);
        let secret_files = self.secret_files(&findings, &closed)?;
        let keeper = if command.unconfined {
            locked(&self.keepers).plain()?
        } else {
            locked(&self.keepers).confining(&self.policy)?
        };
        let mut environment =
            Environment::new(&self.policy, command, &self.secrets.redactor(), &keeper.ready.temp);
        let (mut sandbox, mut proxy) = (None, None);
        if !command.unconfined {
            let inputs = ReachInputs {
                policy: &self.policy,
                command,
                writable: if command.read_only { Vec::new() } else { self.policy.writable_roots() },
                is_background: launch.is_background,
                is_isolated: keeper.is_isolated,
                findings: &findings,
                secret_files: &secret_files,
                repositories: &inspector.users_repositories(),
            };
            let ((mut reach, git), support) = (inputs.reach(&closed), self.support());
            if is_within(root, &reach.hidden) {
                return Err(CommandError::UnreadableWorkspace);
            }
            if !command.read_only {
                let drafts = reach.view.drafts.iter().map(|(path, _)| path);
                let mounted = reach.view.frozen.iter().chain(drafts).cloned().collect();
                inspector.begin(
                    &self.policy.workspace,
                    &reach.writable,
                    mounted,
                    !self.background.can_write(),
                );
            }
            reach.view.supplied = git.files;
            reach.needed = needed_paths(&environment, command, &self.policy.writable_roots());
            environment.variables.extend(git.variables);
            self.add_caches(&keeper, &mut reach, &mut environment);
            if keeper.is_isolated {
                reach.view.sockets = users_sockets(&reach, &support);
            }
            if !command.network && support.confines() {
                proxy = Some(self.open_network(launch, &keeper, &mut reach, &mut environment)?);
            }
            sandbox = Some((reach, support));
        }
        drop(inspector);

        let job = Job {
            line: command.line.clone(),
            shell: RawPath(shell_program()),
            workspace: RawPath(root.into()),
            variables: environment.variables,
            is_background: launch.is_background,
            reach: sandbox.as_ref().map(|(reach, _)| reach.clone()),
        };
        let hints = Hints {
            line: job.line.clone(),
            workspace: root.into(),
            sandbox,
            withheld: environment.withheld,
            kept: Vec::new(),
        };
        Ok(Running::start(keeper, &job, hints, proxy)?)
    }

    fn add_caches(&self, keeper: &KeeperLink, reach: &mut Reach, environment: &mut Environment) {
        let mut caches = keeper.ready.overlaid.clone();
        // Without overlays, only a command that a person approved writes to the caches that all projects share.
        if !keeper.is_isolated && reach.network {
            let on_path = env::var_os("PATH").map(|path| env::split_paths(&path).collect::<Vec<_>>());
            caches = raw_paths(caches::shared(&on_path.unwrap_or_default()));
        }
        reach.stand_ins = locked(&self.keepers).stand_ins().map(RawPath);
        let stand_ins = match &reach.stand_ins {
            Some(_) if keeper.is_isolated => Path::new(SUPPLIED).join("caches"),
            Some(folder) => folder.to_path_buf(),
            None => keeper.ready.temp.join(".cache"),
        };
        let usable =
            raw_paths(caches.iter().map(|cache| cache.to_path_buf()).chain(self.policy.writable_roots()));
        environment.variables.extend(caches::variables(&usable, &stand_ins));
        // A hard link cannot cross from a cache into the workspace, and uv warns of that.
        environment.variables.insert(0, ("UV_LINK_MODE".into(), "copy".into()));
        if !reach.read_only {
            reach.writable.extend(caches);
            reach.writable.sort();
        }
    }

    fn open_network(
        &self,
        Launch { gate, admission, .. }: &Launch,
        keeper: &Arc<KeeperLink>,
        reach: &mut Reach,
        environment: &mut Environment,
    ) -> Result<DropGuard, CommandError> {
        let published = self.background.published_ports();
        for address in allowed_local_addresses(&**gate)
            .into_iter()
            .filter(|address| !published.contains(&address.port()))
        {
            reach.addresses.push(address);
            if keeper.is_isolated {
                locked(&self.keepers).forward_in(keeper, address, gate);
            }
        }
        let (address, proxy) = start_proxy(admission.clone(), keeper.clone())?;
        reach.addresses.push(address);
        environment.use_proxy(address, gate.hosts().is_empty() && !gate.can_ask());
        Ok(proxy)
    }
}

/// The workspace, the programs that the line starts by their path, and what the variables name.
fn needed_paths(environment: &Environment, command: &Command, roots: &[PathBuf]) -> Vec<RawPath> {
    let line = ShellLine::split(&command.line);
    let programs = line.commands.iter().filter_map(|words| words.first()).map(PathBuf::from);
    let named = programs.filter(|program| program.is_absolute()).chain(environment.paths());
    let real = named.filter_map(|path| Some([path.canonicalize().ok()?, path]));
    raw_paths(real.flatten().chain(roots.iter().cloned()))
}

/// The socket files of the user's programs that Landlock would leave open. A read-only mount does not close one.
#[cfg(target_os = "linux")]
pub(super) fn users_sockets(reach: &Reach, support: &Support) -> Vec<RawPath> {
    use super::linux::{bound_sockets, run_sockets};
    let is_open = |path: &Path| {
        if is_within(path, &reach.writable) {
            !reach.network
        } else {
            !support.closes_sockets() || is_within(path, &["/tmp", "/dev/shm"])
        }
    };
    let in_run = if support.closes_sockets() { Vec::new() } else { run_sockets() };
    // Looking up a name can go through one of these.
    let is_resolver =
        |path: &PathBuf| reach.network && is_within(path, &["/run/nscd", "/run/systemd/resolve"]);
    raw_paths(bound_sockets(is_open).into_iter().chain(in_run).filter(|path| !is_resolver(path)))
}

#[cfg(not(target_os = "linux"))]
fn users_sockets(_: &Reach, _: &Support) -> Vec<RawPath> {
    Vec::new()
}

pub(super) fn shell_program() -> PathBuf {
    let path = env::var_os("PATH").unwrap_or_default();
    [PathBuf::from("/bin")]
        .into_iter()
        .chain(env::split_paths(&path).filter(|folder| folder.is_absolute()))
        .map(|folder| folder.join("bash"))
        .find(|bash| bash.is_file())
        .unwrap_or_else(|| "/bin/sh".into())
}
