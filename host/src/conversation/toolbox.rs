//! The tools that the model is offered. When their schemas would cost too many tokens, only the bundled tools
//! are offered directly, and the model reaches the others with `find_tool` and `use_tool`.

use std::cmp::Reverse;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::dispatch::Tool;
use crate::model::ToolSchema;
use crate::secrets::Redactor;
use crate::store::Status;
use crate::transcript::{Arguments, ToolCall, tokens};

const FIND: &str = "find_tool";
const USE: &str = "use_tool";
const MAX_FOUND: usize = 5;
const MAX_LISTED: usize = 200;
const MAX_QUERY_WORDS: usize = 32;

const CUT_OFF: &str =
    "This call was cut off by the output limit and was not run. Send it again in smaller pieces.";

#[derive(Default)]
pub(super) struct Toolbox {
    offered: Vec<ToolSchema>,
    /// Tools whose schemas are not sent. The model finds them with `find_tool`.
    hidden: Vec<ToolSchema>,
}

/// Who answers a call.
pub(super) enum Route {
    /// The tool that the call names.
    Unchanged,
    /// The tool that a call of `use_tool` names.
    Unwrapped(Box<ToolCall>),
    /// No tool; this is the result.
    Answered(Status, String),
}

#[derive(Deserialize)]
struct Find {
    #[serde(default)]
    query: String,
}

#[derive(Deserialize)]
struct Use {
    name: String,
    #[serde(default)]
    arguments: Value,
}

impl Toolbox {
    pub fn new(tools: Vec<Tool>, budget: u64) -> Self {
        let schema = |tool: &Tool| ToolSchema {
            name: tool.name.clone(),
            description: tool.description.clone(),
            schema: (*tool.schema).clone(),
        };
        let all: Vec<_> = tools.iter().map(schema).collect();
        let within =
            |size: fn(&str) -> u64| all.iter().map(|tool| size(&schema_text(tool))).sum::<u64>() <= budget;
        if tools.iter().all(|tool| tool.bundled) || within(|text| text.len() as u64) || within(tokens::count)
        {
            return Self { offered: all, hidden: Vec::new() };
        }
        Self {
            offered: tools.iter().filter(|tool| tool.bundled).map(schema).chain(search_tools()).collect(),
            hidden: tools.iter().filter(|tool| !tool.bundled).map(schema).collect(),
        }
    }

    pub fn schemas(&self) -> &[ToolSchema] {
        &self.offered
    }

    /// `max_bytes` bounds the answer to a search.
    pub fn route(&self, call: &ToolCall, max_bytes: usize, redactor: &Redactor) -> Route {
        if call.is_cut_off() {
            return Route::Answered(Status::Refused, CUT_OFF.into());
        }
        if self.hidden.is_empty() || ![FIND, USE].contains(&call.name.as_str()) {
            return Route::Unchanged;
        }
        let wrong = |cause: String| {
            Route::Answered(Status::Failed, format!("the arguments of `{}` are wrong: {cause}", call.name))
        };
        let routed = match &call.arguments.value {
            Err(cause) => return wrong(cause.to_string()),
            Ok(arguments) if call.name == FIND => Find::deserialize(arguments)
                .map(|find| Route::Answered(Status::Ok, self.find(&find.query, max_bytes))),
            Ok(arguments) => Use::deserialize(arguments).map(|Use { name, arguments }| {
                let arguments = match arguments {
                    Value::Null => Arguments::parse("{}", redactor),
                    // Models often quote nested JSON.
                    Value::String(text) => Arguments::parse(&text, redactor),
                    other => Arguments::from_value(other, redactor),
                };
                Route::Unwrapped(Box::new(ToolCall { id: call.id.clone(), name, arguments }))
            }),
        };
        routed.unwrap_or_else(|cause| wrong(cause.to_string()))
    }

    fn find(&self, query: &str, max_bytes: usize) -> String {
        let query = query.trim().to_lowercase();
        let words = query.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        let words: Vec<_> = words.take(MAX_QUERY_WORDS).collect();
        let score = |tool: &ToolSchema| {
            let hits = |text: &str| words.iter().filter(|word| text.contains(**word)).count();
            let name = tool.name.to_lowercase();
            usize::from(name == query) * 1000 + hits(&name) * 3 + hits(&tool.description.to_lowercase())
        };
        let mut found: Vec<_> =
            self.hidden.iter().map(|tool| (score(tool), tool)).filter(|(score, _)| *score > 0).collect();
        found.sort_by_key(|(score, _)| Reverse(*score));
        if found.is_empty() {
            let names: Vec<_> = self.hidden.iter().take(MAX_LISTED).map(|tool| tool.name.as_str()).collect();
            let (listed, total) = (names.len(), self.hidden.len());
            return format!("Search for one of these names ({listed} of {total}): {}", names.join(", "));
        }
        let mut text = format!("Call these with {USE}:");
        for (rank, (_, tool)) in found.iter().take(MAX_FOUND).enumerate() {
            let entry = schema_text(tool);
            if rank == 0 || text.len() + entry.len() <= max_bytes {
                text += "\n\n";
                text += &entry;
            }
        }
        text
    }
}

/// A tool's definition, as it is counted and as a search shows it.
pub(super) fn schema_text(tool: &ToolSchema) -> String {
    format!("{}\n{}\n{}", tool.name, tool.description, tool.schema)
}

/// The schemas of `find_tool` and `use_tool`. They never change, so finding a tool does not invalidate the
/// provider's prompt cache.
fn search_tools() -> [ToolSchema; 2] {
    let tool = |name: &str, description: &str, properties: Value, required: &[&str]| ToolSchema {
        name: name.into(),
        description: description.into(),
        schema: json!({"type": "object", "properties": properties, "required": required}),
    };
    [
        tool(
            FIND,
            "Find more tools by keywords. An empty query lists their names.",
            json!({"query": {"type": "string"}}),
            &["query"],
        ),
        tool(
            USE,
            "Call a tool that find_tool found.",
            json!({"name": {"type": "string"}, "arguments": {"type": "object"}}),
            &["name", "arguments"],
        ),
    ]
}
