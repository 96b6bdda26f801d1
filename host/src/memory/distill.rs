//! Chooses a distiller, runs it over a chat and checks its draft.

use std::sync::Arc;
use std::time::Instant;

use serde::Serialize;

use super::{Closing, MemoryError, digest};
use crate::access::PluginKind;
use crate::conversation::PluginModel;
use crate::host::Host;
use crate::model::{self, Model};
use crate::plugin::{Plugin, PluginError};
use crate::sandbox::{Audit, Chat, Completer, Question};
use crate::secrets::Redacted;
use crate::store::{DigestRecord, DistillerRun, Session, StoredMessage};
use crate::system::time;

const SUMMARY_LINES: usize = 5;
const SUMMARY_LINE_BYTES: usize = 500;

/// What closing a chat with some distiller would leave.
#[derive(Debug, Serialize)]
pub struct Preview {
    pub session: String,
    pub title: Redacted,
    /// As the model would get it.
    pub summary: String,
    /// The text of the file.
    pub digest: String,
}

/// The distiller that the user named, else the configured one, else a bundled one.
pub(super) fn choose(host: &Host, options: &Closing) -> Result<Arc<Plugin>, MemoryError> {
    let usable = |name: &str| {
        let plugin = host.plugins.get(name)?;
        plugin.check_runs_as(PluginKind::Distiller).map(|()| plugin)
    };
    if let Some(name) = &options.distiller {
        return Ok(usable(name)?);
    }
    match host.config.memory.distiller.as_deref().map(usable) {
        Some(Err(cause @ (PluginError::Disabled(_) | PluginError::Unapproved { .. }))) => {
            let text = format!("`memory.distiller` is passed over: {cause}");
            host.notices.once(&text, &text);
        }
        Some(configured) => return Ok(configured?),
        None => {}
    }
    let has_model = options.model.is_some() || host.config.model_settings().is_some();
    match usable("summarise") {
        Ok(plugin) if has_model => Ok(plugin),
        _ => Ok(usable("extract")?),
    }
}

/// What a distiller gets of a session: the words, without calls and results.
pub(super) fn chat(session: &Session, messages: &[StoredMessage], reason: &str, remember: bool) -> Chat {
    let said = messages.iter().map(|stored| (stored.message.role, stored.message.text()));
    let transcript = said.filter(|(_, text)| !text.trim().is_empty()).collect();
    Chat { name: session.title.clone(), transcript, reason: reason.into(), remember }
}

/// The name by which a digest links to its chat.
pub(super) fn chat_link(session: &Session) -> String {
    digest::link_name(&session.title).unwrap_or_else(|| session.id.clone())
}

/// The text of a digest's file.
pub(super) fn file_text(session: &Session, draft: &DigestRecord) -> String {
    let date = time::local_date(draft.time);
    digest::render(&chat_link(session), &session.id, date, draft.distiller.as_deref(), &draft.body)
}

/// Gets a checked draft, and records the run and its model requests.
pub(super) async fn run(
    host: &Arc<Host>,
    session: &Session,
    distiller: &Arc<Plugin>,
    chat: Chat,
    settings: Option<model::Settings>,
) -> Result<DigestRecord, MemoryError> {
    let model = completer(host, settings, Some(session.clone())).await;
    let (time, started) = (time::now(), Instant::now());
    let audit = Arc::new(Audit::default());
    let draft = draft(host, session, distiller, chat, model, audit.clone()).await;
    host.store()?.record_distiller_run(&DistillerRun {
        session: session.id.clone(),
        plugin: distiller.name.clone(),
        time,
        micros: started.elapsed().as_micros() as i64,
        error: draft.as_ref().err().map(|error| host.secrets.redact(&error.to_string())),
        printed: host.secrets.redact(&audit.printed()),
    })?;
    draft
}

/// Runs a distiller over a past chat, and stores nothing.
pub async fn preview(
    host: &Arc<Host>,
    session: &Session,
    distiller: &Arc<Plugin>,
) -> Result<Preview, MemoryError> {
    let chat = chat(session, &host.store()?.messages(session.key)?, "user", true);
    if chat.transcript.is_empty() {
        return Err(MemoryError::EmptyChat(session.id.clone()));
    }
    let model = completer(host, None, None).await;
    let draft = draft(host, session, distiller, chat, model, Arc::default()).await?;
    Ok(Preview {
        session: session.id.clone(),
        summary: draft.quote(
            format!("Digest: [[{} - {}]]\n{}", time::local_date(draft.time), draft.title, draft.summary)
                .trim_end(),
        ),
        digest: file_text(session, &draft),
        title: draft.title,
    })
}

/// Runs a distiller, then redacts, trims and checks what it gave.
async fn draft(
    host: &Host,
    session: &Session,
    distiller: &Arc<Plugin>,
    chat: Chat,
    model: Option<Arc<dyn Completer>>,
    audit: Arc<Audit>,
) -> Result<DigestRecord, MemoryError> {
    let remember = chat.remember;
    let given = host.plugins.distill(distiller, chat, model, audit).await?;
    let redactor = host.secrets.redactor();
    let printable = |text: &str| redactor.printable(&text.replace("\r\n", "\n").replace('\r', "\n"));
    let summary = printable(&given.summary);
    let lines = summary.borrowed().split_after(&['\n']).map(|line| line.part(str::trim));
    let lines = lines.filter(|line| !line.is_empty()).take(SUMMARY_LINES);
    let title = digest::link_name(&redactor.redact(&given.title)).unwrap_or_else(|| chat_link(session));
    let mut draft = DigestRecord {
        time: time::now(),
        title: redactor.redact(&title),
        summary: Redacted::join(lines.map(|line| Redacted::from(line).head(SUMMARY_LINE_BYTES)), "\n"),
        body: Redacted::default(),
        distiller: Some(redactor.redact(&distiller.name)),
    };
    if remember {
        draft.body = printable(&given.body);
        let checked = digest::check(&file_text(session, &draft));
        let checked =
            checked.map_err(|cause| MemoryError::InvalidDraft { name: distiller.name.clone(), cause })?;
        draft.body = redactor.redact(&checked.body);
    }
    Ok(draft)
}

/// What serves a distiller's `model` import: the model of `settings`, else the config's.
/// Its requests are recorded under `parent`, if there is one.
async fn completer(
    host: &Arc<Host>,
    settings: Option<model::Settings>,
    parent: Option<Session>,
) -> Option<Arc<dyn Completer>> {
    Some(match Model::new(settings.or_else(|| host.config.model_settings())?.ask_server().await) {
        Ok(model) => Arc::new(PluginModel::for_distiller(host.clone(), model, parent)),
        Err(cause) => Arc::new(Unusable(cause.to_string())),
    })
}

/// A model that cannot be set up, such as one without its key, fails only a distiller that asks it.
struct Unusable(String);

#[async_trait::async_trait]
impl Completer for Unusable {
    async fn complete(&self, _question: Question<'_>) -> Result<(String, u64), String> {
        Err(self.0.clone())
    }
}
