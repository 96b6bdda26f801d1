//! Finds the files that a server's program needs in order to start, where they lie outside the system's folders.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use super::{ServerError, ServerJob, ServerStart};
use crate::system::child::find_program;
use crate::system::resolve_with_links;

/// What an installation has beside `bin`. It leaves out `share`, where `~/.local` keeps the user's data.
const INSTALLED: [&str; 6] = ["bin", "lib", "lib64", "libexec", "pyvenv.cfg", "ssl"];
/// The same for a version manager, whose programs are in `shims`.
const MANAGED: [&str; 8] =
    ["shims", "bin", "libexec", "versions", "version", "installs", "plugins", "pyenv.d"];
const SCRIPTS: [&str; 8] = ["js", "mjs", "cjs", "ts", "py", "rb", "sh", "jar"];
const CERTIFICATES: [&str; 3] = ["SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS"];
/// A script's interpreter may be a script too.
const MAX_INTERPRETERS: usize = 4;

/// The words that start the server, and the paths that they need. `own` is the server's folder as it sees it.
pub(super) fn command_line(job: &ServerJob, own: &Path) -> Result<(Vec<String>, Vec<PathBuf>), ServerError> {
    let text = |path: PathBuf| path.to_string_lossy().into_owned();
    let (words, mut needed) = match &job.start {
        ServerStart::Installed { programs, runtime, args } => {
            let programs = programs.iter().map(|program| text(own.join(program)));
            (
                programs.chain(args.iter().cloned()).collect(),
                runtime.iter().flat_map(|path| of_program(path)).collect(),
            )
        }
        ServerStart::Command { program, args } => {
            let path =
                if program.contains('/') { Some(job.folder.join(program)) } else { find_program(program) };
            let path =
                path.filter(|path| path.is_file()).ok_or_else(|| ServerError::NoProgram(program.clone()))?;
            let script = args.iter().find(|arg| !arg.starts_with('-')).map(|arg| job.folder.join(arg));
            let script = script.filter(|path| {
                path.is_file()
                    && path.extension().is_some_and(|end| SCRIPTS.iter().any(|known| end == *known))
            });
            let needed: Vec<_> =
                of_program(&path).into_iter().chain(script.iter().flat_map(|path| of_file(path))).collect();
            ([text(path)].into_iter().chain(args.iter().cloned()).collect(), needed)
        }
    };
    let certificates =
        job.variables.iter().filter(|(name, _)| CERTIFICATES.iter().any(|known| name == known));
    needed.extend(certificates.flat_map(|(_, path)| with_links(Path::new(path))));
    needed.retain(|path| path.symlink_metadata().is_ok());
    Ok((words, needed))
}

/// The real path, after each link on the way to it.
fn with_links(path: &Path) -> Vec<PathBuf> {
    resolve_with_links(Path::new("/"), path)
        .map(|(real, links)| links.into_iter().chain([real]).collect())
        .unwrap_or_default()
}

/// A file, or all of the `node_modules` that it lies in.
fn of_file(path: &Path) -> Vec<PathBuf> {
    let with_modules = |path: PathBuf| {
        path.ancestors().filter(|folder| folder.ends_with("node_modules")).last().unwrap_or(&path).to_owned()
    };
    with_links(path).into_iter().map(with_modules).collect()
}

/// A program with the installation that it belongs to, and the same for its interpreter.
fn of_program(program: &Path) -> Vec<PathBuf> {
    let mut needed = Vec::new();
    for program in
        std::iter::successors(Some(program.to_owned()), |program| interpreter(program)).take(MAX_INTERPRETERS)
    {
        needed.extend(of_file(&program));
        for folder in with_links(&program).iter().filter_map(|step| step.parent()) {
            let parts = match folder.file_name().and_then(|name| name.to_str()) {
                Some("bin") => &INSTALLED[..],
                Some("shims") => &MANAGED[..],
                _ => &[],
            };
            needed.extend(parts.iter().flat_map(|part| with_links(&folder.with_file_name(part))));
        }
    }
    needed
}

/// The program that a script's first line names.
fn interpreter(script: &Path) -> Option<PathBuf> {
    let mut start = Vec::new();
    File::open(fs::canonicalize(script).ok()?).ok()?.take(256).read_to_end(&mut start).ok()?;
    let start = String::from_utf8_lossy(&start);
    let mut words = start.strip_prefix("#!")?.lines().next()?.split_whitespace();
    match words.next()? {
        env if env.ends_with("/env") => find_program(words.find(|word| !word.starts_with('-'))?),
        path => Some(path.into()),
    }
}
