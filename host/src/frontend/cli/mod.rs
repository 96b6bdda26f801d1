//! The command line. Each command is one module, and holds no logic of its own.

mod acp;
mod app;
mod author;
mod call;
mod chat;
mod compression;
mod config;
mod doctor;
mod gc;
mod hook;
mod jobs;
mod mcp;
mod models;
mod plugin;
mod proxy;
mod recall;
mod run;
mod secret;
mod sessions;
mod setup;
mod shape;
mod show;
mod tools;
mod tour;
mod trust;
mod undo;

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context as _, Result};
use app::{App, UsageError, interrupt, note_untrusted};
use clap::{CommandFactory, Parser, Subcommand};

use super::{logging, terminal};
use crate::system::{Text, clip_lines, file_error, read_text, wait};
use crate::undo::Direction;

const EXAMPLES: &str = "\
Examples:
  cofferdam tour                              see what it does, with no model and no key
  cofferdam                                   work with the model in this folder
  cofferdam run --yes 'make the tests pass'   one task, to its end
  cofferdam call read path=README.md          one tool, no model
  cofferdam exec -- cargo test                your own command, its output shortened
  cofferdam plugin install ./weather.wasm     add a tool without trusting it
  cofferdam wrap claude                       a lower bill for the agent you already have";

/// An agent host whose tools, output transformers and memory distillers run in a sandbox.
#[derive(Parser)]
#[command(name = "cofferdam", version, after_help = EXAMPLES, max_term_width = 100)]
struct Cli {
    /// The workspace [default: the git root of the current folder, else the folder]
    #[arg(short = 'C', global = true, value_name = "DIR")]
    workspace: Option<PathBuf>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    /// Log what the host does on stderr, with secrets redacted
    #[arg(long, global = true)]
    verbose: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// See the product at work in a temporary folder, with no model and no key
    Tour(tour::Args),
    /// Do one task with the model, to its end
    Run(run::Args),
    /// Talk with the model
    Chat(chat::Args),
    /// Serve the Agent Client Protocol on stdio, for Zed, JetBrains, Neovim and other editors
    Acp(acp::Args),
    /// Call one tool, and print what the model would see
    Call(call::One),
    /// Run JSON Lines of tool calls as one turn
    Batch(call::Batch),
    /// Run your own command, and print its output shortened
    Exec(shape::Exec),
    /// Shorten a file or stdin as if a command had printed it
    Compress(shape::Compress),
    /// Print a stored original, whole or in part
    Show(show::Args),
    /// See where the tokens went
    Compression(compression::Args),
    /// Search past turns and digests
    Recall(recall::Args),
    /// List, show, close, export, import and delete sessions
    Sessions(sessions::Args),
    /// Run scheduled work
    Jobs(jobs::Args),
    /// Install, manage, write and publish plugins
    Plugin(plugin::Args),
    /// Keep credentials that the host adds to plugins' requests
    Secret(secret::Args),
    /// Read and change config.toml
    Config(config::Args),
    /// List the known models, with their windows and prices
    Models(models::Args),
    /// List every tool
    Tools,
    /// Serve the tools over MCP on stdio, or add another server's tools
    Mcp(mcp::Args),
    /// Run Claude Code or Codex through a proxy that lowers its bill
    Wrap(proxy::WrapArgs),
    /// Serve that proxy for any agent
    Proxy(proxy::Args),
    /// Wire cofferdam into Claude Code, Codex, Cursor, opencode or Gemini CLI
    Setup(setup::Args),
    #[command(hide = true)]
    Hook(hook::Args),
    /// Show the last turn's file changes
    Diff(undo::Scope),
    /// Take back the last turn's file changes, those of its commands too
    Undo(undo::Args),
    /// Apply again what `undo` took back
    Redo(undo::Args),
    /// Trust this workspace's cofferdam.toml and cofferdam.lock as they are now
    Trust(trust::Args),
    /// Remove old stored outputs, undo history and unused components
    Gc(gc::Args),
    /// Check the store, the sandbox and the confinement of commands, and rebuild the search index
    Doctor(doctor::Args),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Write the manual pages into a folder, such as ~/.local/share/man/man1
    Man { folder: PathBuf },
}

/// Runs the command line of this process.
pub fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return report_usage(&error),
    };
    if cli.command.is_none() && !(io::stdin().is_terminal() && io::stdout().is_terminal()) {
        terminal::note(Cli::command().render_help().to_string().trim_end());
        return ExitCode::from(2);
    }
    if cli.verbose {
        logging::start();
    }
    // Tool calls run on blocking threads; these two schedule, shape and keep time.
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    let result = runtime.map_err(Into::into).and_then(|runtime| {
        let result = runtime.block_on(execute(cli));
        // A thread may still be blocked on stdin.
        runtime.shutdown_background();
        result
    });
    result.unwrap_or_else(|error| {
        terminal::note(&format!("error: {error:#}"));
        ExitCode::from(if error.is::<UsageError>() { 2 } else { 1 })
    })
}

/// Prints the help, the version or a usage error. An error quotes the arguments, which may be any text.
fn report_usage(error: &clap::Error) -> ExitCode {
    let is_plain = |argument: &str| terminal::safe(argument) == argument && clip_lines(argument) == argument;
    if !error.use_stderr() || std::env::args_os().all(|argument| is_plain(&argument.to_string_lossy())) {
        error.exit();
    }
    terminal::note(&clip_lines(error.render()));
    ExitCode::from(2)
}

async fn execute(cli: Cli) -> Result<ExitCode> {
    let app = match App::new(cli.json, cli.workspace) {
        // A hook's own failure must never fail the other agent's command.
        Err(_) if matches!(cli.command, Some(Command::Hook(_))) => return Ok(ExitCode::SUCCESS),
        app => app?,
    };
    wait::report_with(terminal::note);
    let result = dispatch(cli.command.unwrap_or_else(|| Command::Chat(chat::Args::default())), &app).await;
    app.finish();
    result
}

async fn dispatch(command: Command, app: &App) -> Result<ExitCode> {
    match command {
        Command::Tour(args) => tour::run(args, app).await,
        Command::Run(args) => run::run(args, app).await,
        Command::Chat(args) => chat::run(args, app).await,
        Command::Acp(args) => acp::run(args, app).await,
        Command::Call(args) => call::one(args, app).await,
        Command::Batch(args) => call::batch(args, app).await,
        Command::Exec(args) => shape::exec(args, app).await,
        Command::Compress(args) => shape::compress(args, app).await,
        Command::Show(args) => show::run(args, app),
        Command::Compression(args) => compression::run(args, app).await,
        Command::Recall(args) => recall::run(args, app).await,
        Command::Sessions(args) => sessions::run(args, app).await,
        Command::Jobs(args) => jobs::run(args, app).await,
        Command::Plugin(args) => plugin::run(args, app).await,
        Command::Secret(args) => secret::run(args, app).await,
        Command::Config(args) => config::run(args, app),
        Command::Models(args) => models::run(args, app),
        Command::Tools => tools::run(app).await,
        Command::Mcp(args) => mcp::run(args, app).await,
        Command::Wrap(args) => proxy::wrap(args, app).await,
        Command::Proxy(args) => proxy::run(args, app).await,
        Command::Setup(args) => setup::run(args, app).await,
        Command::Hook(args) => hook::run(args, app).await,
        Command::Diff(scope) => undo::diff(scope, app),
        Command::Undo(args) => undo::reverse(Direction::Undo, args, app),
        Command::Redo(args) => undo::reverse(Direction::Redo, args, app),
        Command::Trust(args) => trust::run(args, app).await,
        Command::Gc(args) => gc::run(args, app),
        Command::Doctor(args) => doctor::run(args, app).await,
        Command::Man { folder } => {
            let written = std::fs::create_dir_all(&folder)
                .and_then(|()| clap_mangen::generate_to(Cli::command(), &folder));
            written.map_err(file_error("write the pages into", &folder))?;
            Ok(ExitCode::SUCCESS)
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "cofferdam", &mut script);
            terminal::out(&String::from_utf8_lossy(&script));
            Ok(ExitCode::SUCCESS)
        }
    }
}

/// Status 0 when the work was done, else 1.
fn status(done: bool) -> ExitCode {
    if done { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// A named file, or stdin when there is no name or it is `-`.
fn input(file: Option<&std::path::Path>) -> Result<std::fs::File> {
    Ok(match file.filter(|file| file.as_os_str() != "-") {
        Some(file) => std::fs::File::open(file).map_err(file_error("read", file))?,
        None => std::os::fd::AsFd::as_fd(&std::io::stdin()).try_clone_to_owned()?.into(),
    })
}

/// The text of [`input`], which must be text throughout. `what` names it in an error.
fn input_text(file: Option<&std::path::Path>, max_bytes: u64, what: &str) -> Result<String> {
    let text = read_text(input(file)?, max_bytes).and_then(Text::undamaged);
    Ok(text.with_context(|| format!("cannot read {what}"))?.content)
}
