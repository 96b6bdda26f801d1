//! `plugin grant` and `plugin revoke`.

use super::installer;
use crate::access::{Grant, Grants};
use crate::frontend::cli::App;
use crate::frontend::terminal;
use crate::plugin::install::{explain, plain, warnings};

#[derive(clap::Args)]
pub struct Add {
    /// The plugin
    name: String,
    /// read:PATH, write:PATH, net:HOST, secret:NAME@HOST, env:NAME, process, memory, model, rewrite, shape:WORDS, shape:tool:NAME or shape:*
    #[arg(required = true, value_name = "GRANT")]
    grants: Vec<Grant>,
}

#[derive(clap::Args)]
pub struct Revoke {
    /// The plugin
    name: String,
    /// Grants that it holds, as `plugin list` shows them
    #[arg(required_unless_present = "all", value_name = "GRANT")]
    grants: Vec<Grant>,
    /// Take every grant away
    #[arg(long, conflicts_with = "grants")]
    all: bool,
}

pub fn add(args: Add, app: &App) -> anyhow::Result<()> {
    let host = app.host()?;
    let held = installer(&host).grant(&args.name, args.grants)?;
    show(&args.name, &held, app);
    for warning in warnings(&held.allow) {
        terminal::note(&format!("Warning: {warning}."));
    }
    Ok(())
}

pub fn revoke(args: Revoke, app: &App) -> anyhow::Result<()> {
    let host = app.host()?;
    let held = installer(&host).revoke(&args.name, (!args.all).then_some(args.grants.as_slice()))?;
    show(&args.name, &held, app);
    Ok(())
}

fn show(name: &str, held: &Grants, app: &App) {
    if app.json {
        terminal::json(held);
        return;
    }
    terminal::line(&if held.allow.is_empty() {
        format!("{name} now has no grants.")
    } else {
        format!("{name} now holds:")
    });
    for grant in &held.allow {
        terminal::line(&format!("  {}", explain(grant)));
    }
    for grant in &held.deny {
        terminal::line(&format!("  but its policy denies {}", plain(&grant.to_string())));
    }
}
