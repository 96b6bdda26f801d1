//! Checks each access to a file, a network host or a command against the call's capability.

mod autorun;
mod network;
mod own_folders;

use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, OnceLock};

use jiff::Timestamp;
pub use own_folders::OwnFolder;

use super::rules::DeniedPaths;
use super::{Claim, Command, Footprint, Grant, Grants, HardLinked, HostPattern, Workspace, look_alike};
use crate::secrets::marker_fault;
use crate::system::{expand_home, resolve, resolve_parent};

const MAX_CLAIMS: usize = 1000;

/// A sentence that says who may not do what, and why.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(String);

/// What a call wants to do with a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Use {
    /// Only see that the path exists. This is also allowed for the ancestors of a claimed path.
    Pass,
    Read,
    ReadTree,
    Write,
    WriteTree,
}

impl Use {
    fn writes(self) -> bool {
        matches!(self, Self::Write | Self::WriteTree)
    }

    fn verb(self) -> &'static str {
        if self.writes() { "write" } else { "read" }
    }

    fn is_tree(self) -> bool {
        matches!(self, Self::ReadTree | Self::WriteTree)
    }
}

/// Who chose a call's claims, and so can widen them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Claimer {
    Plugin,
    /// The arguments `read` and `write` of a program.
    Caller,
    /// The user: the call claims all that was granted.
    Grants,
}

/// Everything that one call may touch.
#[derive(Debug)]
pub struct Capability {
    plugin: String,
    workspace: Arc<Workspace>,
    grants: Grants,
    /// With real paths, as the user should see them.
    claims: Vec<Claim>,
    paths: Vec<(PathBuf, Use)>,
    /// Claimed paths that do not exist, each with the real one that looks the same and stands in for it.
    look_alikes: Vec<(PathBuf, PathBuf)>,
    /// The real path of each denied grant, and whether only writing is denied.
    denied: Vec<(PathBuf, bool)>,
    /// Each claimed host, and whether the claim is `net-write`.
    hosts: Vec<(HostPattern, bool)>,
    /// When the call first met a file with several hard links. Checking such files walks the workspace, and
    /// this time lets all later checks of the call reuse one walk.
    first_hard_link_at: OnceLock<Timestamp>,
    /// The real paths of the autorun files near the claims. Only a call that writes looks them up.
    autorun: OnceLock<Vec<PathBuf>>,
    /// The hosts that the user named for this session. They count as granted by name.
    named_hosts: Vec<HostPattern>,
    /// What the user's deny rules close to this call's tool.
    denied_by_rules: DeniedPaths,
    own_folders: Vec<OwnFolder>,
    claimer: Claimer,
}

const PROTECTED: &str = "the path is protected (see `protect` in config.toml)";
const UNCLAIMED: &str = "this call did not claim it";
const DENIED: &str = "the plugin's policy denies it";

impl Capability {
    /// The capability of a call that can only compute.
    pub fn none(plugin: &str, workspace: Arc<Workspace>, grants: Grants) -> Self {
        Self {
            plugin: plugin.into(),
            workspace,
            grants,
            claims: Vec::new(),
            paths: Vec::new(),
            look_alikes: Vec::new(),
            denied: Vec::new(),
            hosts: Vec::new(),
            first_hard_link_at: OnceLock::new(),
            autorun: OnceLock::new(),
            named_hosts: Vec::new(),
            denied_by_rules: DeniedPaths::default(),
            own_folders: Vec::new(),
            claimer: Claimer::Plugin,
        }
    }

    /// Resolves the claims against the file system as it is now. If any claim exceeds the grants, the whole
    /// call is refused.
    pub fn with_claims(mut self, claims: &[Claim]) -> Result<Self, Refusal> {
        if claims.len() > MAX_CLAIMS {
            return Err(
                self.refuse("make so many claims", &format!("the most is {MAX_CLAIMS}; claim a tree"))
            );
        }
        self.denied = self.real_paths(&self.grants.deny, true);
        // A symbolic link in a cloned repository must not extend a grant such as `read:docs` to a path
        // outside the workspace.
        let granted = self.real_paths(&self.grants.allow, false);
        for claim in claims {
            let resolved = match claim {
                Claim::Read(path) => Claim::Read(self.claim_path(path, Use::Read, &granted)?),
                Claim::Write(path) => Claim::Write(self.claim_path(path, Use::Write, &granted)?),
                Claim::ReadTree(path) => Claim::ReadTree(self.claim_path(path, Use::ReadTree, &granted)?),
                Claim::WriteTree(path) => {
                    Claim::WriteTree(self.claim_path(path, Use::WriteTree, &granted)?)
                }
                Claim::NetRead(host) => Claim::NetRead(self.claim_host(host, false)?),
                Claim::NetWrite(host) => Claim::NetWrite(self.claim_host(host, true)?),
                Claim::Run(command) => {
                    self.require(&Grant::Process, "run a command")?;
                    self.check_no_marker("run that command", &command.line)?;
                    claim.clone()
                }
                other => other.clone(),
            };
            self.claims.push(resolved);
        }
        Ok(self)
    }

    /// Excludes the paths that deny rules name from the claimed trees. A claim that names such a path directly is
    /// refused by [`super::rules::deny`].
    pub fn without(self, denied_by_rules: DeniedPaths) -> Self {
        Self { denied_by_rules, ..self }
    }

    pub fn claimed_by(self, claimer: Claimer) -> Self {
        Self { claimer, ..self }
    }

    /// The real path of each file grant, and whether it is a `write` grant.
    fn real_paths(&self, grants: &[Grant], links_may_leave: bool) -> Vec<(PathBuf, bool)> {
        let root = self.workspace.root();
        let real = |grant: &Grant| {
            let (Grant::Read(path) | Grant::Write(path)) = grant else { return None };
            let real = resolve(root, &expand_home(path)).ok()?;
            (leaves_workspace(path) || links_may_leave || real.starts_with(root))
                .then_some((real, matches!(grant, Grant::Write(_))))
        };
        grants.iter().filter_map(real).collect()
    }

    fn claim_path(
        &mut self,
        path: &str,
        wanted: Use,
        granted: &[(PathBuf, bool)],
    ) -> Result<String, Refusal> {
        let root = self.workspace.root();
        let mut real = self.resolve(root, path, wanted, true)?;
        if real.symlink_metadata().is_err()
            && let Some(other) = look_alike::find(root, &real)
        {
            let other = self.resolve(root, &other.to_string_lossy(), wanted, true)?;
            self.look_alikes.push((std::mem::replace(&mut real, other.clone()), other));
        }
        if !granted.iter().any(|(folder, write)| real.starts_with(folder) && (*write || !wanted.writes())) {
            let shown = self.workspace.show(&real);
            let kind = wanted.verb();
            let place = if real.starts_with(self.workspace.root()) {
                "it is outside the plugin's grants".to_owned()
            } else if shown == path {
                "it is outside the workspace".to_owned()
            } else {
                format!("it leads to `{shown}`, outside the workspace")
            };
            return Err(self.refuse_path(
                path,
                wanted,
                &format!("{place} ({})", self.how_to_grant(&format!("{kind}:{shown}"))),
            ));
        }
        self.check_not_protected_or_denied(&real, wanted)
            .map_err(|cause| self.refuse_path(path, wanted, cause))?;
        let shown = self.workspace.show(&real);
        self.paths.push((real, wanted));
        Ok(shown)
    }

    /// Says which files stand in for claimed paths that do not exist.
    pub fn look_alikes(&self) -> Vec<String> {
        let shown = |(_, real): &(PathBuf, PathBuf)| self.workspace.show(real).escape_default().to_string();
        self.look_alikes
            .iter()
            .map(|pair| format!("the name on disk looks the same, and is `{}`", shown(pair)))
            .collect()
    }

    pub fn workspace(&self) -> &Arc<Workspace> {
        &self.workspace
    }

    pub fn grants(&self) -> &Grants {
        &self.grants
    }

    /// The claims with their paths resolved: what the call can really do.
    pub fn claims(&self) -> &[Claim] {
        &self.claims
    }

    /// What the scheduler needs to know of this call. `read_only_holds` says whether the operating system can
    /// stop a read-only command from writing.
    pub fn footprint(&self, read_only_holds: bool) -> Footprint {
        let mut footprint = Footprint::default();
        for claim in &self.claims {
            match claim {
                Claim::Run(_) if read_only_holds && !claim.changes() => {
                    footprint.add_path(Path::new("/"), false, true)
                }
                Claim::Run(_) | Claim::Exclusive => return Footprint::exclusive(),
                Claim::StateRead | Claim::StateWrite => footprint.add_named(&self.plugin, claim.changes()),
                _ => {}
            }
        }
        for (path, used) in &self.paths {
            footprint.add_path(path, used.writes(), used.is_tree());
            // A directory walk also reads the `.gitignore` files above the folder where it starts.
            for folder in path
                .ancestors()
                .skip(1)
                .take_while(|folder| used.is_tree() && folder.starts_with(self.workspace.root()))
            {
                footprint.add_path(&folder.join(".gitignore"), false, false);
            }
        }
        self.hosts.iter().for_each(|(host, write)| footprint.add_host(host.clone(), *write));
        footprint
    }

    /// Resolves a plugin's path from the real folder `base`, and checks it. Without `follow`, a symbolic link
    /// in the last component is not followed.
    pub fn path(&self, base: &Path, path: &str, wanted: Use, follow: bool) -> Result<PathBuf, Refusal> {
        let mut real = self.resolve(base, path, wanted, follow)?;
        if let Some((_, other)) = self.look_alikes.iter().find(|(claimed, _)| *claimed == real) {
            real.clone_from(other);
        }
        self.check(&real, wanted).map_err(|cause| self.refuse_use(path, &real, wanted, cause))?;
        Ok(real)
    }

    /// Checks a path that is already real.
    pub fn real(&self, real: &Path, wanted: Use) -> Result<(), Refusal> {
        self.check(real, wanted)
            .map_err(|cause| self.refuse_use(&self.workspace.show(real), real, wanted, cause))
    }

    /// Whether the call may use a real path as `wanted`. Directory walks ask this for every entry.
    pub fn allows(&self, real: &Path, wanted: Use) -> bool {
        self.check(real, wanted).is_ok()
    }

    /// Whether a real path is a claimed write path or one of its parents, which the call may create.
    pub fn may_create_parent(&self, real: &Path) -> bool {
        self.paths.iter().any(|(path, used)| used.writes() && path.starts_with(real))
    }

    /// Whether a claim names this very file, and not a tree that holds it.
    pub fn names_file(&self, real: &Path) -> bool {
        self.paths.iter().any(|(path, used)| !used.is_tree() && path == real)
    }

    /// Refuses a file with several hard links when one of them is protected.
    pub fn inode(&self, real: &Path, file: HardLinked) -> Result<(), Refusal> {
        if self.workspace.protects_inode(file, *self.first_hard_link_at.get_or_init(Timestamp::now)) {
            return Err(self.refuse_path(
                &self.workspace.show(real),
                Use::Read,
                "it is a second name for a protected file",
            ));
        }
        Ok(())
    }

    fn resolve(&self, base: &Path, path: &str, wanted: Use, follow: bool) -> Result<PathBuf, Refusal> {
        let failed = |cause: std::io::Error| self.refuse_path(path, wanted, &cause.to_string());
        if let Some(cause) = marker_fault(path) {
            return Err(self.refuse_path(path, wanted, &cause));
        }
        let named = resolve_parent(base, Path::new(path)).map_err(failed)?;
        if !follow || !named.is_symlink() {
            return Ok(named);
        }
        // A protected name stays protected when it is a link to an ordinary one.
        if self.workspace.protects(&named, wanted.writes()) {
            return Err(self.refuse_path(path, wanted, PROTECTED));
        }
        resolve(base, Path::new(path)).map_err(failed)
    }

    fn check(&self, real: &Path, wanted: Use) -> Result<(), &'static str> {
        if let Some(decided) = self.check_own(real, wanted) {
            return decided;
        }
        let covered = self.paths.iter().any(|(path, claimed)| {
            let reaches =
                if claimed.is_tree() { real.starts_with(path) } else { real == path && !wanted.is_tree() };
            reaches && (claimed.writes() || !wanted.writes()) || wanted == Use::Pass && path.starts_with(real)
        });
        self.check_not_protected_or_denied(real, wanted)?;
        if covered && wanted.writes() && self.is_unclaimed_autorun(real, wanted) {
            return Err("other programs run that file by themselves, so a call must claim it by name");
        }
        if covered || wanted == Use::Pass && self.workspace.root().starts_with(real) {
            Ok(())
        } else if wanted.is_tree() {
            Err("this call did not claim it as a tree")
        } else {
            Err(UNCLAIMED)
        }
    }

    fn check_not_protected_or_denied(&self, real: &Path, wanted: Use) -> Result<(), &'static str> {
        if self.workspace.protects(real, wanted.writes()) {
            return Err(PROTECTED);
        }
        if self.denied_by_rules.covers(real.strip_prefix(self.workspace.root()).unwrap_or(real)) {
            return Err("a rule in the user's config denies it (`approval.deny`)");
        }
        let denied = self
            .denied
            .iter()
            .any(|(path, write_only)| real.starts_with(path) && (wanted.writes() || !write_only));
        if denied { Err(DENIED) } else { Ok(()) }
    }

    /// Refuses a path or a command that holds a marker in place of a secret.
    pub fn check_no_marker(&self, action: &str, text: &str) -> Result<(), Refusal> {
        marker_fault(text).map_or(Ok(()), |cause| Err(self.refuse(action, &cause)))
    }

    /// The claimed command with this line.
    pub fn command(&self, line: &str) -> Result<&Command, Refusal> {
        let claimed = self.claims.iter().filter_map(Claim::command).find(|command| command.line == line);
        claimed.ok_or_else(|| self.refuse(&format!("run `{line}`"), "this call did not claim that command"))
    }

    pub fn state(&self, write: bool) -> Result<(), Refusal> {
        let claimed =
            self.claims.contains(&Claim::StateWrite) || !write && self.claims.contains(&Claim::StateRead);
        let action = if write { "change its state" } else { "read its state" };
        if claimed { Ok(()) } else { Err(self.refuse(action, UNCLAIMED)) }
    }

    /// Checks a grant that needs no claim.
    pub fn require(&self, grant: &Grant, action: &str) -> Result<(), Refusal> {
        if self.grants.has(grant) {
            return Ok(());
        }
        let how = self.how_to_grant(&grant.to_string());
        Err(self.refuse(action, &format!("it lacks the `{grant}` grant ({how})")))
    }

    /// A refusal in this plugin's name.
    pub fn refuse(&self, action: &str, cause: &str) -> Refusal {
        Refusal(format!("plugin `{}` may not {action}: {cause}", self.plugin))
    }

    /// For an unclaimed path, adds what would open it.
    fn refuse_use(&self, path: &str, real: &Path, wanted: Use, cause: &str) -> Refusal {
        let verb = wanted.verb();
        let cause = match self.claimer {
            Claimer::Caller if cause.starts_with(UNCLAIMED) => &format!("{cause}; name it in `{verb}`"),
            Claimer::Grants if cause.starts_with(UNCLAIMED) => &format!(
                "it is outside the plugin's grants ({})",
                self.how_to_grant(&format!("{verb}:{}", self.workspace.show(real)))
            ),
            _ => cause,
        };
        self.refuse_path(path, wanted, cause)
    }

    fn refuse_path(&self, path: &str, wanted: Use, cause: &str) -> Refusal {
        let verb = wanted.verb();
        self.refuse(&format!("{verb} `{}`", if path.len() > 4096 { "(too long)" } else { path }), cause)
    }

    fn how_to_grant(&self, grant: &str) -> String {
        // The text is quoted whole or left out: escaping could split a secret before it is redacted.
        let word = match shlex::try_quote(grant) {
            Ok(bare) if bare == grant => grant.into(),
            _ if grant.contains('\'') => "GRANT".into(),
            _ => format!("'{grant}'"),
        };
        format!("the user can allow it with `cofferdam plugin grant {} {word}`", self.plugin)
    }
}

/// Whether a grant's path, as it is written, may lie outside the workspace.
pub fn leaves_workspace(path: &str) -> bool {
    let path = expand_home(path);
    path.is_absolute() || path.components().any(|part| part == Component::ParentDir)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether the claim is accepted, in a workspace where `out` and `~out` are links to `../other`.
    fn accepts(allow: &str, deny: &[&str], claim: Claim) -> bool {
        let temp = tempfile::tempdir().unwrap();
        let root = temp.path().canonicalize().unwrap().join("workspace");
        std::fs::create_dir(&root).unwrap();
        for name in ["out", "~out"] {
            std::os::unix::fs::symlink("../other", root.join(name)).unwrap();
        }
        let workspace = Workspace::new(root, Vec::new(), Vec::new, &[], &[]).unwrap();
        let deny = deny.iter().map(|grant| grant.parse().unwrap()).collect();
        let grants = Grants { deny, ..Grants::of(vec![allow.parse().unwrap()]) };
        Capability::none("test", Arc::new(workspace), grants).with_claims(&[claim]).is_ok()
    }

    #[test]
    fn a_link_out_of_the_workspace_carries_a_denial_but_no_grant() {
        let read = || Claim::Read("out/a".into());
        assert!(accepts("read:../other", &[], read()));
        assert!(!accepts("read:../other", &["read:out"], read()));
        assert!(!accepts("read:out", &[], read()));
        assert!(!accepts("read:~out", &[], read()));
    }

    #[test]
    fn a_host_can_be_claimed_when_some_request_to_it_is_granted() {
        let claimable = |host: &str| accepts("net:*.example.com:443", &[], Claim::NetRead(host.into()));
        assert!(claimable("api.example.com") && claimable("api.example.com:443") && claimable("*"));
        assert!(!claimable("api.example.com:80") && !claimable("example.org"));
    }

    #[test]
    fn only_a_whole_part_leads_out_of_the_workspace() {
        assert!(["/a", "~", "~/a", "..", "a/../../b"].into_iter().all(leaves_workspace));
        assert!(![".", "~a", "a..b", "a/~"].into_iter().any(leaves_workspace));
    }
}
