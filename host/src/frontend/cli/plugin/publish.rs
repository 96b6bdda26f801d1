//! `plugin publish`: builds and signs a plugin, and pushes it or writes it to a file.

use std::path::PathBuf;

use super::installer;
use crate::frontend::cli::{App, secret};
use crate::frontend::terminal;
use crate::plugin::install::SigningKey;

#[derive(clap::Args)]
pub struct Args {
    /// A plugin project, which is built first, or a built component
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
    /// oci://HOST/NAME:TAG, or a file to write with its .minisig
    #[arg(long, value_name = "TARGET")]
    to: String,
    /// A minisign secret key; by default your own, which the first publish makes
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
}

pub async fn run(args: Args, app: &App) -> anyhow::Result<()> {
    let host = app.host()?;
    let file = if args.folder.is_file() {
        args.folder
    } else {
        crate::frontend::cli::author::build(app, &app.current.join(args.folder), None, false)?.path
    };
    let key = match &args.key {
        Some(path) => SigningKey::read(path, || secret::read_hidden("Password of the key: "))?,
        None => SigningKey::own(&host.home)?,
    };
    let published = installer(&host).publish(&file, &args.to, &key).await?;
    if app.json {
        terminal::json(&published);
    } else {
        let (source, signer) = (shlex::try_quote(&published.source)?, &published.signer);
        terminal::line(&format!("Published {}. Others install it with:", published.digest));
        terminal::line(&format!("  cofferdam plugin install {source} --key {signer}"));
    }
    Ok(())
}
