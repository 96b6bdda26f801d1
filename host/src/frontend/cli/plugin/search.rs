//! `plugin search`: finds plugins in the indexes.

use std::process::ExitCode;

use super::installer;
use crate::frontend::cli::{App, status};
use crate::frontend::terminal;
use crate::plugin::install::{Listed, plain};

pub async fn run(words: &[String], app: &App) -> anyhow::Result<ExitCode> {
    let host = app.host()?;
    let (found, problems) = installer(&host).search(words).await;
    problems.iter().for_each(|problem| terminal::note(&terminal::safe(&format!("error: {problem}"))));
    let row = |entry: &Listed| {
        let package = entry.source.split('#').next().unwrap_or_default();
        let summary = entry.description.split(". ").next().unwrap_or_default();
        vec![entry.name.clone(), terminal::one_line(&plain(summary), 70), plain(package)]
    };
    if app.json {
        terminal::json(&found);
    } else if found.is_empty() {
        terminal::note("No plugin has these words. `cofferdam plugin search` lists all.");
    } else {
        terminal::out(&terminal::table(&["NAME", "DOES", "SOURCE"], found.iter().map(row).collect()));
        terminal::note("`cofferdam plugin install NAME` installs one.");
    }
    Ok(status(problems.is_empty()))
}
