//! `gc`.

use std::process::ExitCode;

use super::{App, terminal};
use crate::ledger::count_pending;
use crate::system::{self, quantity};

#[derive(clap::Args)]
pub struct Args {
    /// Remove what is older than this [default: `gc.days` in the config, 30]
    #[arg(long, value_name = "N")]
    days: Option<u32>,
    /// Then remove the oldest outputs until the rest fit in this [default: `gc.max_mb`, 1024]
    #[arg(long, value_name = "N")]
    max_mb: Option<u64>,
}

pub fn run(args: Args, app: &App) -> anyhow::Result<ExitCode> {
    let host = app.host()?;
    let (settings, store) = (&host.config.gc, host.store()?);
    let days = args.days.unwrap_or(settings.days);
    // Count the ledger's pending tokens now, while the stored outputs still exist.
    count_pending(store)?;
    let outputs =
        store.collect_artifacts(days, args.max_mb.unwrap_or(settings.max_mb).saturating_mul(1 << 20))?;
    let (undo, components) = (host.change_history()?.collect(days)?, host.plugins.sweep()?);
    if app.json {
        terminal::json(
            &serde_json::json!({ "outputs": outputs.outputs, "output_bytes": outputs.bytes, "undo_bytes": undo, "component_bytes": components }),
        );
    } else {
        let [size, undo, components] = [outputs.bytes as u64, undo, components].map(system::size);
        terminal::line(&format!(
            "removed {} ({size}), {undo} of undo history and {components} of unused components",
            quantity(outputs.outputs, "stored output")
        ));
    }
    Ok(ExitCode::SUCCESS)
}
