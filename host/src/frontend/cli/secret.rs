//! `secret`: credentials that the host adds to a plugin's HTTP requests.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::bail;
use crossterm::event::{self, Event, KeyCode, KeyEvent, KeyModifiers};
use serde_json::json;

use super::{App, terminal};
use crate::access::Grant;
use crate::secrets::{Secret, SecretSource, Vault};
use crate::system::{Text, read_text};

const MAX_BYTES: u64 = 64 << 10;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Store a secret, read from standard input
    Set {
        /// The NAME of a secret:NAME@HOST grant
        #[arg(value_parser = secret_name)]
        name: String,
        /// Send the bare value in this header, and not as `Authorization: Bearer`
        #[arg(long)]
        header: Option<http::HeaderName>,
        /// Run this command for the value each time that it is needed
        #[arg(long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
        from_command: Option<String>,
    },
    /// List the secrets, without their values
    List,
    /// Forget a secret
    Remove {
        /// The secret
        name: String,
    },
}

/// A name is valid when a grant can hold it.
fn secret_name(name: &str) -> Result<String, &'static str> {
    let grant = format!("secret:{name}@localhost").parse::<Grant>();
    grant.map(|_| name.to_owned()).map_err(|_| "a name has letters, digits, `_`, `-` and `.`")
}

pub async fn run(args: Args, app: &App) -> anyhow::Result<ExitCode> {
    let vault = Vault::new(&app.home()?);
    match args.command {
        Command::Set { name, header, from_command } => {
            let source = match from_command {
                Some(line) => SecretSource::Command(line),
                None => SecretSource::Value(value(&name)?),
            };
            vault.set(&name, Some(Secret { source, header: header.map(|header| header.to_string()) }))?;
            terminal::note(&format!("Stored. To use it: cofferdam plugin grant PLUGIN secret:{name}@HOST"));
        }
        Command::List => list(&vault, app.json)?,
        Command::Remove { name } => vault.set(&name, None)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn value(name: &str) -> anyhow::Result<String> {
    let text = read_hidden(&format!("Value of {name}: "))?;
    let value = text.trim();
    if value.is_empty() {
        bail!("the value of `{name}` is empty; give it on standard input, or use `--from-command`");
    }
    if value.contains(char::is_control) {
        bail!(
            "the value of `{name}` has a line break or a control character, which an HTTP header cannot hold"
        );
    }
    Ok(value.into())
}

/// Lists the secrets. A secret's command is not shown, because it may contain the value.
fn list(vault: &Vault, as_json: bool) -> anyhow::Result<()> {
    let (mut entries, mut rows) = (Vec::new(), Vec::new());
    for (name, Secret { source, header }) in vault.secrets()? {
        let source = if matches!(source, SecretSource::Command(_)) { "command" } else { "value" };
        entries.push(json!({ "name": name, "source": source, "header": header }));
        rows.push(vec![name, source.into(), header.unwrap_or_else(|| "Authorization: Bearer".into())]);
    }
    if as_json {
        terminal::json(&entries);
    } else if rows.is_empty() {
        terminal::line("No secrets are set.");
    } else {
        terminal::line(terminal::table(&["NAME", "FROM", "HEADER"], rows).trim_end());
    }
    Ok(())
}

/// Reads a line from the terminal without showing it, or else all of standard input.
pub(super) fn read_hidden(prompt: &str) -> io::Result<String> {
    if !io::stdin().is_terminal() {
        let text = read_text(io::stdin(), MAX_BYTES).and_then(Text::undamaged);
        let text = text.map_err(|cause| {
            io::Error::other(format!("cannot read the secret from standard input: {cause}"))
        })?;
        return Ok(text.content.trim_end_matches(['\r', '\n']).into());
    }
    // In raw mode Ctrl-C arrives as a key and not a signal, so the terminal is restored after it too.
    crossterm::terminal::enable_raw_mode()?;
    let line = write!(io::stderr(), "{prompt}").and_then(|()| read_keys());
    crossterm::terminal::disable_raw_mode()?;
    terminal::note("");
    line
}

fn read_keys() -> io::Result<String> {
    let mut line = String::new();
    loop {
        let Event::Key(KeyEvent { code, modifiers, .. }) = event::read()? else { continue };
        match (code, modifiers.contains(KeyModifiers::CONTROL)) {
            (KeyCode::Enter, _) | (KeyCode::Char('d' | 'j'), true) => return Ok(line),
            (KeyCode::Char('c'), true) => return Err(io::Error::other("cancelled")),
            (KeyCode::Char('u'), true) => line.clear(),
            (KeyCode::Backspace, _) | (KeyCode::Char('h'), true) => {
                line.pop();
            }
            (KeyCode::Char(c), false) => line.push(c),
            _ => {}
        }
    }
}
