//! Where a chat's lines come from: the line editor on a terminal, else one prompt a line.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::io::{BufRead, IsTerminal, Read, Write, stdin};
use std::sync::{Arc, Mutex};

use anyhow::Context as _;
use reedline::{
    ColumnarMenu, EditCommand, Emacs, KeyCode, KeyModifiers, MenuBuilder, Prompt, PromptEditMode,
    PromptHistorySearch, Reedline, ReedlineEvent, ReedlineMenu, Signal, SimpleMatchHighlighter,
    default_emacs_keybindings,
};

use super::complete::Completions;
use super::driver::Driver;
use super::footer::Footer;
use super::history::RedactedHistory;
use super::screen::{Stream, is_interactive};
use super::slash;
use crate::frontend::terminal;
use crate::host::Host;
use crate::system::locked;

const MENU: &str = "completions";
/// What the line editor returns for the keys that it does not handle itself.
const NEXT_MODE: &str = "next mode";
const OPEN_EDITOR: &str = "open editor";

/// What the user did at the prompt.
pub enum Entry {
    Line(String),
    NextMode,
    Leave,
}

pub struct Input {
    editor: Option<Box<Reedline>>,
    /// Piped lines that are read and not yet used.
    pending: VecDeque<String>,
    /// Shown under the line editor.
    status: Arc<Mutex<String>>,
}

impl Input {
    pub fn new(host: &Arc<Host>) -> Self {
        let status = Arc::default();
        Self {
            editor: is_interactive().then(|| Box::new(editor(host, &status))),
            pending: VecDeque::new(),
            status,
        }
    }

    pub fn set_status(&self, line: String) {
        *locked(&self.status) = line;
    }

    /// Puts text in the line editor, for the user to go on with.
    pub fn prefill(&mut self, text: String) {
        if let Some(editor) = self.editor.as_mut().filter(|_| !text.is_empty()) {
            editor.run_edit_commands(&[EditCommand::InsertString(text)]);
        }
    }

    pub async fn next(&mut self) -> anyhow::Result<Entry> {
        let Some(mut editor) = self.editor.take() else {
            if self.pending.is_empty()
                && let Some(text) = plain_lines().await?
            {
                self.pending.extend(text.split('\n').map(str::to_owned));
            }
            return Ok(self.pending.pop_front().map_or(Entry::Leave, Entry::Line));
        };
        let (editor, signal) = tokio::task::spawn_blocking(move || {
            let signal = read_line(&mut editor);
            // The chat goes on without a history file.
            let _ = editor.sync_history();
            (editor, signal)
        })
        .await?;
        self.editor = Some(editor);
        Ok(match signal.context("cannot use this terminal; set TERM=dumb for plain lines")? {
            Signal::Success(line) => Entry::Line(line),
            Signal::HostCommand(command) if command == NEXT_MODE => Entry::NextMode,
            Signal::CtrlD => Entry::Leave,
            Signal::CtrlC(line) if line.is_empty() => {
                terminal::note("Ctrl-D or /quit leaves the chat.");
                Entry::Line(line)
            }
            _ => Entry::Line(String::new()),
        })
    }
}

fn read_line(editor: &mut Reedline) -> std::io::Result<Signal> {
    loop {
        match editor.read_line(&Chevron)? {
            Signal::HostCommand(command) if command == OPEN_EDITOR => {
                match edit_in_users_editor(editor.current_buffer_contents()) {
                    Ok(text) => {
                        editor.run_edit_commands(&[EditCommand::Clear, EditCommand::InsertString(text)])
                    }
                    Err(cause) => terminal::note(&format!("\nThe prompt is unchanged: {cause:#}")),
                }
            }
            signal => return Ok(signal),
        }
    }
}

fn edit_in_users_editor(text: &str) -> anyhow::Result<String> {
    let mut file = tempfile::Builder::new().prefix("cofferdam-prompt-").suffix(".md").tempfile()?;
    file.write_all(text.as_bytes())?;
    // As for git, the variable holds a shell line, such as `code --wait`.
    let line = r#"eval "${VISUAL:-${EDITOR:-vi}}" '"$0"'"#;
    let status = std::process::Command::new("sh").args(["-c", line]).arg(file.path()).status()?;
    anyhow::ensure!(status.success(), "the editor ended with {status}; VISUAL or EDITOR chooses it");
    Driver::read_prompt(std::fs::File::open(file.path())?)
}

fn editor(host: &Arc<Host>, status: &Arc<Mutex<String>>) -> Reedline {
    let mut keys = default_emacs_keybindings();
    let complete = ReedlineEvent::UntilFound(vec![ReedlineEvent::Menu(MENU.into()), ReedlineEvent::MenuNext]);
    keys.add_binding(KeyModifiers::NONE, KeyCode::Tab, complete);
    let host_command = |name: &str| ReedlineEvent::ExecuteHostCommand(name.into());
    let back_tab = ReedlineEvent::UntilFound(vec![ReedlineEvent::MenuPrevious, host_command(NEXT_MODE)]);
    keys.add_binding(KeyModifiers::SHIFT, KeyCode::BackTab, back_tab);
    keys.add_binding(KeyModifiers::CONTROL, KeyCode::Char('g'), host_command(OPEN_EDITOR));
    let commands = slash::commands(host);
    let names = commands.iter().map(|command| command.name.clone()).collect();
    let editor = Reedline::create()
        .use_bracketed_paste(true)
        .with_ansi_colors(Stream::Err.colour())
        .with_highlighter(Box::new(SimpleMatchHighlighter::default()))
        .with_completer(Box::new(Completions { workspace: host.workspace.clone(), commands: names }))
        .with_status_line(Box::new(Footer { status: status.clone(), commands }))
        .with_quick_completions(true)
        .with_partial_completions(true)
        .with_menu(ReedlineMenu::EngineCompleter(Box::new(ColumnarMenu::default().with_name(MENU))))
        .with_edit_mode(Box::new(Emacs::new(keys)));
    match RedactedHistory::open(Arc::clone(host)) {
        Ok(history) => editor.with_history(Box::new(history)),
        Err(error) => {
            terminal::note(&format!("This chat keeps no history: {error:#}"));
            editor
        }
    }
}

/// The next line of standard input; all of it, if it is UTF-16.
pub async fn plain_lines() -> anyhow::Result<Option<String>> {
    if stdin().is_terminal() {
        Stream::Err.write("> ");
    }
    let (sender, receiver) = tokio::sync::oneshot::channel();
    // Use a plain thread: after Ctrl-C, the runtime would wait for one of its own that is blocked on stdin.
    std::thread::spawn(move || {
        let mut bytes = Vec::new();
        let mut input = stdin().lock().take(Driver::MAX_PROMPT_BYTES + 1);
        let mut read = input.read_until(b'\n', &mut bytes);
        // In UTF-16 that byte can be half of any character, so lines are found only after decoding.
        if read.is_ok() && matches!(bytes[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
            read = input.read_to_end(&mut bytes);
        }
        let _ = sender.send(read.map(|_| bytes));
    });
    let bytes = tokio::select! {
        read = receiver => read?.context("cannot read stdin")?,
        Ok(()) = tokio::signal::ctrl_c() => return Ok(None),
    };
    if bytes.is_empty() { Ok(None) } else { Driver::read_prompt(&*bytes).map(Some) }
}

struct Chevron;

impl Prompt for Chevron {
    fn render_prompt_left(&self) -> Cow<'_, str> {
        "".into()
    }

    fn render_prompt_right(&self) -> Cow<'_, str> {
        "".into()
    }

    fn render_prompt_indicator(&self, _: PromptEditMode) -> Cow<'_, str> {
        "> ".into()
    }

    fn render_prompt_multiline_indicator(&self) -> Cow<'_, str> {
        "  ".into()
    }

    fn render_prompt_history_search_indicator(&self, search: PromptHistorySearch) -> Cow<'_, str> {
        format!("search `{}`: ", search.term).into()
    }
}
