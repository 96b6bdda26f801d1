//! `tools`: lists the tools of the plugins and of the MCP servers.

use std::process::ExitCode;

use super::{App, note_untrusted, terminal};

pub async fn run(app: &App) -> anyhow::Result<ExitCode> {
    let host = app.host()?;
    note_untrusted(&host);
    let servers = host.mcp_client().connect().await;
    servers.problems().iter().for_each(|problem| terminal::note(problem));
    let tools = host.tools();
    servers.close().await;
    // Freeing a hundred schemas takes longer than printing them, and the process is about to end.
    let tools = tools?.leak();
    if app.json {
        terminal::json(&tools);
        return Ok(ExitCode::SUCCESS);
    }
    let row = |tool: &crate::dispatch::Tool| {
        let plugin = if tool.sandboxed {
            tool.plugin.clone()
        } else {
            format!("{} (MCP, not sandboxed)", tool.plugin)
        };
        vec![tool.name.clone(), plugin, terminal::one_line(&tool.description, 90)]
    };
    terminal::out(&terminal::table(&["TOOL", "PLUGIN", "DESCRIPTION"], tools.iter().map(row).collect()));
    Ok(ExitCode::SUCCESS)
}
