//! Runs a session with a model. A *turn* starts with a prompt from the user and ends with the model's answer.
//! A *step* is one model request within a turn, with the tool calls that its reply makes.

mod account;
mod additions;
mod archive;
mod compact;
mod event;
mod instructions;
mod printed_call;
mod prompt;
mod recorded;
mod repetition;
mod results;
mod resume;
mod session;
mod skills;
mod summary;
mod toolbox;
mod turn;

use std::fs::File;
use std::sync::Arc;

use self::account::Account;
pub use self::additions::Steering;
use self::archive::SessionArchive;
pub use self::event::{Event, Stopped, TurnEnd, TurnError, TurnLimits};
pub use self::instructions::MAX_INSTRUCTIONS_BYTES;
pub use self::recorded::PluginModel;
pub use self::session::{SessionChoice, find_latest_chat, find_named};
pub use self::skills::{Skill, all as skills};
use self::toolbox::Toolbox;

use crate::dispatch::Approvals;
use crate::host::Host;
use crate::model::Model;
use crate::sandbox::Attachment;
use crate::secrets::Redacted;
use crate::store::{Session, Store};
use crate::system::time;
use crate::transcript::tokens::BYTES_PER_TOKEN;
use crate::transcript::{Message, Usage, tokens};
use crate::window::{ResultInfo, Window};

type Observer = Arc<dyn Fn(Event) + Send + Sync>;

/// One session, locked against other processes, with a model to continue it.
pub struct Conversation {
    host: Arc<Host>,
    store: Arc<Store>,
    session: Session,
    _lock: File,
    model: Arc<Model>,
    /// Serves the `model` import of tools.
    plugin_model: Arc<PluginModel>,
    /// The size of the context window in tokens: the model's setting, or less if its server reported less.
    capacity: u64,
    approvals: Arc<Approvals>,
    /// The system prompt without the instructions of MCP servers, which may connect later.
    own_prompt: Redacted,
    system: Redacted,
    toolbox: Toolbox,
    window: Window,
    archive: SessionArchive,
    account: Account,
    /// The number of the latest turn.
    turn: u32,
    /// Notes to send to the model with the next prompt.
    notes: Vec<Redacted>,
    /// Messages for the user, held until the next turn provides an observer to show them.
    notices: Vec<String>,
    pub steering: Steering,
    /// Images that go with the next prompt, not yet parsed.
    pub pasted_images: Vec<Attachment>,
}

impl Conversation {
    /// Starts or resumes a session and locks it. Each call of an interrupted turn gets its result.
    pub fn open(
        host: Arc<Host>,
        session: SessionChoice,
        model: Model,
        approvals: Arc<Approvals>,
    ) -> Result<Self, TurnError> {
        let store = host.store()?.clone();
        let session = session.resolve(&store, &host.workspace)?;
        let lock = store.lock_session(&session)?;
        let model = Arc::new(model);
        let (system, notices) = prompt::system(&host, model.context_window().into());
        let archive = SessionArchive {
            store: store.clone(),
            workspace: host.workspace.key().into(),
            session: session.key,
        };
        let mut conversation = Self {
            window: Window::new(archive.economy(&model)),
            archive,
            plugin_model: Arc::new(PluginModel::for_tools(host.clone(), model.clone(), session.clone())),
            capacity: model.context_window().into(),
            account: Account::open(store.clone(), session.key)?,
            host,
            store,
            session,
            _lock: lock,
            model,
            approvals,
            own_prompt: system.clone(),
            system,
            toolbox: Toolbox::default(),
            turn: 0,
            notes: Vec::new(),
            notices,
            steering: Steering::default(),
            pasted_images: Vec::new(),
        };
        conversation.resume()?;
        conversation.offer_tools()?;
        conversation.index();
        Ok(conversation)
    }

    /// Adds text that the model sees before the next prompt.
    pub fn add_note(&mut self, text: Redacted) {
        self.notes.push(text);
    }

    pub fn set_title(&mut self, title: Redacted) -> Result<(), TurnError> {
        self.store.set_title(self.session.key, &title)?;
        self.session.title = title;
        Ok(())
    }

    /// The files that the latest turn changed.
    pub fn changed_files(&self) -> Result<Vec<Redacted>, TurnError> {
        Ok(self.store.changed_files(self.session.key, self.turn)?)
    }

    pub fn set_model(&mut self, model: Model) {
        self.capacity = model.context_window().into();
        self.own_prompt = prompt::system(&self.host, self.capacity).0;
        self.system = prompt::with_servers(&self.own_prompt, &self.host);
        self.model = Arc::new(model);
        self.plugin_model =
            Arc::new(PluginModel::for_tools(self.host.clone(), self.model.clone(), self.session.clone()));
        self.window.set_economy(self.archive.economy(&self.model));
        self.window.forget_scale();
    }

    pub fn model(&self) -> &Model {
        &self.model
    }

    pub fn session(&self) -> &Session {
        &self.session
    }

    /// The provider's counts over the whole session.
    pub fn usage(&self) -> Usage {
        self.account.usage()
    }

    /// The tokens that the window holds: the model's setting, or less if its server has said so.
    pub fn capacity(&self) -> u64 {
        self.capacity
    }

    /// What the window holds.
    pub fn messages(&self) -> &[Message] {
        self.window.messages()
    }

    /// Whether the session holds a prompt, and so has something to resume.
    pub fn has_begun(&self) -> bool {
        !self.window.messages().is_empty()
    }

    /// About how many tokens the next request holds. It never waits for the tokenizer.
    pub fn window_tokens(&self) -> u64 {
        if tokens::ready() { self.window.size() } else { self.window.size_at_most() / BYTES_PER_TOKEN }
    }

    /// Stores a message of the current turn, and adds it to the window.
    fn store_and_push(&mut self, message: Message, results: Vec<ResultInfo>) -> Result<(), TurnError> {
        self.store.append_message(self.session.key, self.turn, &message)?;
        self.push(message, results);
        Ok(())
    }

    /// Adds a message that has just been stored to the window.
    fn push(&mut self, message: Message, results: Vec<ResultInfo>) {
        self.window.push(message, results, Some(time::now()));
    }

    /// The token limit for a reply. Servers count it against the context window, so it is lowered when the
    /// window turns out smaller than configured.
    fn output_limit(&self) -> u32 {
        let limit = self.model.max_output_tokens();
        let shrunk = self.capacity < u64::from(self.model.context_window());
        if shrunk { limit.min((self.capacity / 4).max(1) as u32) } else { limit }
    }

    /// The reply limit of the next step: less than usual, if the request leaves no room for that.
    fn next_output_limit(&self) -> u32 {
        let limit = u64::from(self.output_limit());
        if self.window.size_at_most() + limit <= self.capacity {
            return limit as u32;
        }
        let left = self.capacity.saturating_sub(self.window.size() * 21 / 20);
        limit.min(left.max(self.capacity / 20).max(1)) as u32
    }

    /// Offers the tools that exist now. The list then stays fixed until the turn ends.
    fn offer_tools(&mut self) -> Result<(), TurnError> {
        self.toolbox = Toolbox::new(self.host.catalog.tools()?, self.host.config.tool_schema_tokens as u64);
        self.system = prompt::with_servers(&self.own_prompt, &self.host);
        let redactor = self.host.secrets.redactor();
        let tools = self.toolbox.schemas().iter();
        let tools =
            tools.map(|tool| (redactor.redact(&tool.name), redactor.redact(&toolbox::schema_text(tool))));
        self.window.set_preamble(tools, &self.system);
        Ok(())
    }

    /// Updates the search index for `recall`. A failure is only a notice, as the index can be rebuilt.
    fn index(&mut self) {
        if let Err(error) = self.store.index_passages(self.session.key) {
            self.notices.push(format!("`recall` may miss this session's latest turns: {error}"));
        }
    }
}
