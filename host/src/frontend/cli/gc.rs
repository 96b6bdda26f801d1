//! `gc`: removes old stored outputs, undo history and unused components.

use std::process::ExitCode;

use super::{App, terminal};
use crate::system::{Size, quantity};
use crate::upkeep::{Collected, Upkeep};

#[derive(clap::Args)]
pub struct Args {
    /// Remove what is older than this [default: `gc.days` in the config, 30]
    #[arg(long, value_name = "N")]
    days: Option<u32>,
    /// Then remove the oldest outputs and undo history until the rest fit in this [default: `gc.max_mb`, 2048]
    #[arg(long, value_name = "N")]
    max_mb: Option<u64>,
}

pub fn run(args: Args, app: &App) -> anyhow::Result<ExitCode> {
    let usual = app.host()?.outputs.upkeep.clone();
    let cap_bytes = args.max_mb.map_or(usual.cap_bytes, |megabytes| megabytes.saturating_mul(1 << 20));
    let collected = Upkeep { days: args.days.unwrap_or(usual.days), cap_bytes, ..usual }.collect()?;
    if app.json {
        terminal::json(&collected);
    } else {
        let Collected { outputs, output_bytes, undo_bytes, component_bytes } = collected;
        terminal::line(&format!(
            "removed {} ({}), {} of undo history and {} of unused components",
            quantity(outputs, "stored output"),
            Size(output_bytes),
            Size(undo_bytes),
            Size(component_bytes)
        ));
    }
    Ok(ExitCode::SUCCESS)
}
