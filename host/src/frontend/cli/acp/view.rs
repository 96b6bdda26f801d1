//! Shows one session in the editor: its words, its calls, and the questions about them.

use std::sync::{Arc, Mutex, OnceLock};

use async_trait::async_trait;
use serde_json::{Value, json};

use super::rpc::{self, Editor};
use crate::access::Workspace;
use crate::conversation::Event;
use crate::dispatch::{Answer, Approver, Question};
use crate::frontend::proposed::Proposed;
use crate::frontend::terminal;
use crate::system::locked;
use crate::transcript::{Block, Message, Role, main_argument};

const TITLE_CHARS: usize = 100;

pub struct View {
    editor: Arc<Editor>,
    workspace: Arc<Workspace>,
    /// Set once the session is open.
    pub session: OnceLock<String>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The calls that are shown and have not ended.
    open: Vec<ShownCall>,
    /// The current reply has sent words.
    streamed: bool,
}

struct ShownCall {
    /// The editor's id. A model may use one of its own twice.
    id: String,
    /// The model's id, which a question does not have.
    call: Option<String>,
    tool: String,
    arguments: Value,
    diffs: Vec<Value>,
}

impl View {
    pub fn new(editor: Arc<Editor>, workspace: Arc<Workspace>) -> Self {
        Self { editor, workspace, session: OnceLock::new(), state: Mutex::default() }
    }

    pub fn update(&self, kind: &str, mut fields: Value) {
        fields["sessionUpdate"] = kind.into();
        rpc::update(self.session.get().map_or("", String::as_str), fields);
    }

    fn say(&self, kind: &str, text: &str) {
        if !text.is_empty() {
            self.update(kind, json!({"content": {"type": "text", "text": text}}));
        }
    }

    pub fn notice(&self, text: &str) {
        self.say("agent_message_chunk", &format!("\n\n{}\n\n", fenced(&format!("cofferdam: {text}"))));
    }

    pub fn show(&self, event: Event) {
        let mut state = locked(&self.state);
        match event {
            Event::Text { text } => {
                state.streamed = true;
                self.say("agent_message_chunk", &text);
            }
            Event::Thinking { text } => self.say("agent_thought_chunk", &text),
            Event::Reply { text, .. } if !std::mem::take(&mut state.streamed) => {
                self.say("agent_message_chunk", &text)
            }
            Event::Reply { .. } | Event::CallOutput { .. } => {}
            Event::Retry { attempt, cause, .. } => self.notice(&format!("retry {attempt}: {cause}")),
            Event::Compacted { before, after } => {
                self.notice(&format!("compacted the window from {before} to {after} tokens"))
            }
            Event::Notice { text } => self.notice(&text),
            Event::CallStarted { id, tool, arguments, .. } => {
                let mut shown = self.take_or_begin(&mut state, &id, &tool, &arguments);
                shown.diffs = self.diffs(&tool, &shown.arguments);
                self.update(
                    "tool_call_update",
                    json!({"toolCallId": shown.id, "status": "in_progress", "content": shown.diffs}),
                );
                state.open.push(shown);
            }
            Event::CallFinished { id, tool, arguments, ok, text, .. } => {
                self.end(self.take_or_begin(&mut state, &id, &tool, &arguments), ok, &text);
            }
        }
    }

    /// Ends what a cancelled turn left open.
    pub fn end_turn(&self) {
        for shown in std::mem::take(&mut *locked(&self.state)).open {
            self.end(shown, false, "not run");
        }
    }

    /// Shows a stored message.
    pub fn replay(&self, message: &Message) {
        let mut state = locked(&self.state);
        for block in &message.blocks {
            match block {
                Block::Text { text, .. } if message.role == Role::User => {
                    self.say("user_message_chunk", text)
                }
                Block::Text { text, .. } => self.say("agent_message_chunk", text),
                Block::Call { id, name, arguments, .. } => {
                    let shown = self.take_or_begin(&mut state, id, name, arguments);
                    state.open.push(shown);
                }
                Block::Result { id, text, is_error } => {
                    self.end(self.take_or_begin(&mut state, id, "result", ""), !is_error, text)
                }
                Block::Note { .. } | Block::Thinking { .. } | Block::Image { .. } => {}
            }
        }
    }

    fn take_or_begin(&self, state: &mut State, call: &str, tool: &str, arguments: &str) -> ShownCall {
        let arguments: Value = serde_json::from_str(arguments).unwrap_or_default();
        let subject = main_argument(&arguments);
        let asked = |shown: &ShownCall| shown.call.is_none() && shown.tool == tool;
        let place = (state.open.iter().position(|shown| shown.call.as_deref() == Some(call)))
            .or_else(|| state.open.iter().position(|shown| asked(shown) && shown.arguments == arguments))
            // A question has the arguments as they were repaired, such as a number that was sent as text.
            .or_else(|| {
                state.open.iter().position(|shown| {
                    asked(shown) && subject.is_some() && main_argument(&shown.arguments) == subject
                })
            });
        let shown = place.map_or_else(|| self.begin(tool, &arguments), |place| state.open.remove(place));
        ShownCall { call: Some(call.into()), ..shown }
    }

    fn begin(&self, tool: &str, arguments: &Value) -> ShownCall {
        let kind = match tool {
            "read" | "retrieve" => "read",
            "write" | "edit" => "edit",
            "search" | "list" | "recall" => "search",
            "shell" | "process" => "execute",
            "fetch" => "fetch",
            _ => "other",
        };
        let subject = main_argument(arguments);
        let title = terminal::one_line(&format!("{tool} {}", subject.unwrap_or_default()), TITLE_CHARS);
        let path = arguments["path"]
            .as_str()
            .map(|path| json!({"path": self.workspace.root().join(path).to_string_lossy()}));
        let id = format!("{:016x}", fastrand::u64(..));
        let call = json!({"toolCallId": id, "title": title, "kind": kind, "status": "pending", "rawInput": arguments, "locations": Vec::from_iter(path)});
        self.update("tool_call", call);
        ShownCall { id, call: None, tool: tool.into(), arguments: arguments.clone(), diffs: Vec::new() }
    }

    fn end(&self, shown: ShownCall, ok: bool, result: &str) {
        let content = if ok && !shown.diffs.is_empty() { shown.diffs } else { vec![text_content(result)] };
        let status = if ok { "completed" } else { "failed" };
        self.update(
            "tool_call_update",
            json!({"toolCallId": shown.id, "status": status, "content": content}),
        );
    }

    fn diffs(&self, tool: &str, arguments: &Value) -> Vec<Value> {
        let Some(change) = Proposed::of(tool, arguments, &self.workspace) else { return Vec::new() };
        let path = self.workspace.root().join(&change.path);
        let diff = |(old, new): &(String, String)| json!({"type": "diff", "path": path.to_string_lossy(), "oldText": path.exists().then_some(old), "newText": new});
        change.parts.iter().map(diff).collect()
    }
}

#[async_trait]
impl Approver for View {
    async fn ask(&self, question: &Question) -> Answer {
        let is_about_call = !question.tool.is_empty();
        let shown =
            self.begin(if is_about_call { &question.tool } else { &question.title }, &question.arguments);
        let commands = question.commands.iter().map(|line| format!("$ {}", line.replace('\n', "\n> ")));
        let warnings = question.warnings.iter().map(|warning| format!("warning: {warning}"));
        let lines: Vec<_> = question
            .diff
            .clone()
            .into_iter()
            .chain(commands)
            .chain([question.effect.clone()])
            .chain(warnings)
            .collect();
        let content =
            [self.diffs(&question.tool, &question.arguments), vec![text_content(&lines.join("\n"))]].concat();
        let always = question.always.as_ref().map(|what| ("allow_always", format!("Always allow {what}")));
        let options = [("allow_once", "Allow".into())]
            .into_iter()
            .chain(always)
            .chain([("reject_once", "Refuse".into())]);
        let options: Vec<_> =
            options.map(|(kind, name)| json!({"optionId": kind, "kind": kind, "name": name})).collect();
        let id = shown.id.clone();
        locked(&self.state).open.push(shown);
        let params = json!({"sessionId": self.session.get(), "toolCall": {"toolCallId": id, "content": content}, "options": options});
        let answer = match self.editor.ask("session/request_permission", params).await["outcome"]["optionId"]
            .as_str()
        {
            Some("allow_once") => Answer::Yes,
            Some("allow_always") if question.always.is_some() => Answer::Always,
            _ => Answer::No(None),
        };
        let is_own = |shown: &mut ShownCall| !is_about_call && shown.id == id;
        for shown in locked(&self.state).open.extract_if(.., is_own) {
            self.end(shown, !matches!(answer, Answer::No(_)), &lines.join("\n"));
        }
        answer
    }
}

fn text_content(text: &str) -> Value {
    json!({"type": "content", "content": {"type": "text", "text": fenced(text)}})
}

/// An editor renders Markdown, and a tool's output must stay text.
fn fenced(text: &str) -> String {
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", terminal::safe(text.trim_end()))
}
