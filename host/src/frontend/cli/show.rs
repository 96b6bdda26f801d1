//! `show`: prints the full text of a shortened output, or part of it, by its handle.

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use anyhow::Result;

use super::{App, terminal};
use crate::output::retrieve::{DEFAULT_HITS, MAX_HITS, Stored, line_range};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  cofferdam show 3fa29c01 --lines 120-180\n  cofferdam show 3fa29c01 --grep '(?i)timeout'"
)]
pub struct Args {
    /// From the last line of a shortened output
    handle: String,
    /// Only these lines: A-B, A- or A
    #[arg(long, value_name = "A-B", value_parser = line_range)]
    lines: Option<(u32, u32)>,
    /// Only lines that match, with their numbers
    #[arg(long, value_name = "REGEX")]
    grep: Option<String>,
    /// How many hits to show
    #[arg(long, default_value_t = DEFAULT_HITS as u8, value_parser = clap::value_parser!(u8).range(1..=MAX_HITS as i64), requires = "grep")]
    limit: u8,
}

pub fn run(args: Args, app: &App) -> Result<ExitCode> {
    let host = app.host()?;
    let stored = Stored::open(host.store()?.open_artifact(&args.handle, None)?, args.lines)?;
    let show = |text: &str| {
        if app.json { terminal::json(&serde_json::json!({ "text": text })) } else { terminal::out(text) }
    };
    if let Some(pattern) = &args.grep {
        let (hits, count) = stored.search(pattern, args.limit.into(), usize::MAX, &|| false)?;
        show(&hits);
        terminal::note(&count);
        host.outputs.record_reading(&args.handle, hits.as_bytes());
    } else if app.json || io::stdout().is_terminal() || stored.bytes() <= 16 << 20 {
        let mut bytes = Vec::new();
        stored.copy(&mut bytes)?;
        show(&String::from_utf8_lossy(&bytes));
        host.outputs.record_reading(&args.handle, &bytes);
    } else {
        terminal::written(stored.copy(&mut io::stdout().lock()));
    }
    Ok(ExitCode::SUCCESS)
}
