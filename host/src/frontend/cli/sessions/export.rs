//! `sessions export`. An earlier export stays until the new one is whole.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::find;
use crate::frontend::terminal;
use crate::host::Host;
use crate::memory::{MemoryError, transfer};
use crate::store::{Session, Store};
use crate::system::{AtomicFile, file_error, real_path};

pub fn run(host: &Host, names: &[String], all: bool, output: Option<&Path>) -> Result<()> {
    let store = host.store()?;
    let mut sessions = match names {
        [] if all => store.sessions(Some(host.workspace.key()))?,
        [] => vec![find(host, None)?],
        _ => names.iter().map(|name| find(host, Some(name))).collect::<Result<_, _>>()?,
    };
    // Sort by key, so that a fork is exported after its parent.
    sessions.sort_by_key(|session| session.key);
    let written = match output.filter(|path| *path != Path::new("-")) {
        Some(path) if path.metadata().is_ok_and(|found| !found.is_file()) => {
            let stream = File::options().write(true).open(path).map_err(file_error("write", path))?;
            transfer::export(store, &sessions, &mut BufWriter::new(stream))
        }
        Some(path) => to_file(store, &sessions, path),
        None if io::stdout().is_terminal() => {
            let mut lines = Vec::new();
            transfer::export(store, &sessions, &mut lines)
                .inspect(|_| terminal::json_text(&String::from_utf8_lossy(&lines)))
        }
        None => transfer::export(store, &sessions, &mut BufWriter::new(io::stdout().lock())),
    };
    let damaged = match written {
        Err(MemoryError::Export(cause)) if cause.kind() == io::ErrorKind::BrokenPipe => Vec::new(),
        written => written?,
    };
    ensure!(
        damaged.is_empty(),
        "the export lacks these stored outputs, which are missing or damaged: {}. `cofferdam doctor --repair` gives them up",
        damaged.join(", ")
    );
    Ok(())
}

fn to_file(store: &Store, sessions: &[Session], named: &Path) -> Result<Vec<String>, MemoryError> {
    let mut path =
        std::path::absolute(named).and_then(|path| real_path(&path)).map_err(file_error("create", named))?;
    let new = AtomicFile::beside(&path).map_err(file_error("create", named))?;
    let damaged = transfer::export(store, sessions, &mut BufWriter::new(new.file()))?;
    // The earlier export may hold the only copy of what this one lacks.
    if !damaged.is_empty() && path.exists() {
        path = PathBuf::from(format!("{}.partial", path.display()));
        terminal::note(&format!(
            "`{}` stays as it was; the new export is `{}`",
            named.display(),
            path.display()
        ));
    }
    new.commit(&path).map_err(file_error("write", &path))?;
    Ok(damaged)
}
