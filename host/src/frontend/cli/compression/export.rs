//! `cofferdam compression export`: chooses the format and the file.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::json;

use crate::frontend::terminal;
use crate::ledger::Ledger;
use crate::store::Session;

#[derive(clap::Args)]
pub(super) struct ExportArgs {
    /// [default: by the output's suffix, else json]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    /// The file to write, or - for stdout [default: a new file in the workspace]
    #[arg(long, short, value_name = "PATH")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Json,
    Csv,
}

pub(super) fn run(
    args: ExportArgs,
    ledger: &Ledger,
    session: Option<&Session>,
    workspace: &Path,
    json: bool,
) -> Result<()> {
    let csv_suffix =
        args.output.as_deref().and_then(Path::extension).is_some_and(|end| end.eq_ignore_ascii_case("csv"));
    let csv = args.format.map_or(csv_suffix, |format| matches!(format, Format::Csv));
    let write = |out: &mut dyn Write| if csv { ledger.write_csv(out) } else { ledger.write_json(out) };
    if args.output.as_deref() == Some(Path::new("-")) {
        let mut bytes = Vec::<u8>::new();
        write(&mut bytes)?;
        terminal::out(&String::from_utf8_lossy(&bytes));
        return Ok(());
    }
    let suffix = if csv { "csv" } else { "json" };
    // A generated file name contains none of the user's text, and never overwrites a file.
    let must_be_new = args.output.is_none();
    let path = args.output.unwrap_or_else(|| {
        let id = session
            .map_or("all", |session| session.id.as_str())
            .replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        workspace.join(format!("cofferdam-compression-{id}-{}.{suffix}", crate::system::time::now()))
    });
    let file = File::options()
        .write(true)
        .create(true)
        .truncate(true)
        .create_new(must_be_new)
        .mode(0o600)
        .open(&path);
    file.and_then(|file| write(&mut BufWriter::new(file)))
        .with_context(|| format!("cannot write `{}`", path.display()))?;
    if json {
        terminal::json(&json!({"path": path.to_string_lossy(), "format": suffix}));
    } else {
        terminal::line(&path.to_string_lossy());
    }
    Ok(())
}
