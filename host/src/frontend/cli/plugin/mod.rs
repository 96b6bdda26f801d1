//! `plugin`: install, inspect, permit and publish plugins.

mod consent;
mod grants;
mod install;
mod log;
mod progress;
mod publish;
mod report;
mod search;
mod switch;
mod sync;
mod try_out;

use std::process::ExitCode;

pub use install::install_built;
pub use report::list;

use super::App;
use crate::host::Host;
use crate::plugin::install::Installer;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Find plugins in the built-in index, and in those of `install.indexes`
    Search {
        /// All of these must be in a plugin's name or description
        words: Vec<String>,
    },
    /// Install a plugin by its name, or from a file, a URL, a registry or a package
    Install(install::Install),
    /// Show what a transformer would hide, or what a distiller would write, without installing it
    Try(try_out::Args),
    /// List the plugins: their kind, whether they are on, what they shape, and their grants
    List,
    /// Show what a plugin offers, imports, holds and asks for
    Inspect {
        /// An installed plugin, or a source to look at without installing it
        name: String,
    },
    /// Show what tools touched and were refused, and what transformers and distillers did, newest first
    Log {
        /// Only this plugin
        name: Option<String>,
        /// The most calls to show
        #[arg(long, value_name = "N", default_value_t = 20)]
        limit: u32,
    },
    /// Switch a plugin on, and approve a kind that an update added
    Enable {
        /// The plugin
        name: String,
    },
    /// Switch a plugin off in every workspace. It keeps its grants and its store
    Disable {
        /// The plugin
        name: String,
    },
    /// Allow a plugin more
    Grant(grants::Add),
    /// Take grants away from a plugin
    Revoke(grants::Revoke),
    /// Install what a plugin's source holds now, after showing what changed
    Update(install::Update),
    /// Remove a plugin and its private store
    #[command(alias = "uninstall")]
    Remove {
        /// The plugin
        name: String,
    },
    /// Fetch the plugins that cofferdam.lock pins
    Sync(sync::Args),
    /// Sign a plugin and push it to a registry
    Publish(publish::Args),
    #[command(flatten)]
    Author(super::author::Command),
}

pub async fn run(args: Args, app: &App) -> anyhow::Result<ExitCode> {
    match args.command {
        Command::Install(args) => install::install(args, app).await?,
        Command::Search { words } => return search::run(&words, app).await,
        Command::List => report::list_as_asked(app)?,
        Command::Inspect { name } => report::inspect(&name, app).await?,
        Command::Log { name, limit } => log::run(name.as_deref(), limit, app)?,
        Command::Try(args) => return try_out::run(args, app).await,
        Command::Enable { name } => switch::enable(&name, app)?,
        Command::Disable { name } => switch::disable(&name, app)?,
        Command::Grant(args) => grants::add(args, app)?,
        Command::Revoke(args) => grants::revoke(args, app)?,
        Command::Update(args) => return install::update(args, app).await,
        Command::Remove { name } => install::remove(&name, app)?,
        Command::Sync(args) => return sync::run(args, app).await,
        Command::Publish(args) => publish::run(args, app).await?,
        Command::Author(command) => return super::author::run(command, app).await,
    }
    Ok(ExitCode::SUCCESS)
}

fn installer(host: &Host) -> Installer<'_> {
    Installer {
        home: &host.home,
        config: &host.config,
        project: &host.project,
        root: host.workspace.root(),
        plugins: &host.plugins,
        progress: &progress::show,
    }
}

/// For commands that go on to the next plugin after a failure.
fn report_failure(name: &str, error: &anyhow::Error) {
    super::terminal::note(&super::terminal::safe(&format!("error: {name}: {error:#}")));
}
