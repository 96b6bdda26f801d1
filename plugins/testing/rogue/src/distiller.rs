//! Drafts that show what the host sent, or that it must refuse or stop.

use cofferdam_sdk::{Chat, Distiller, Draft, Result, Role, settings};

use crate::{mode, spin};

pub struct Rogue;

impl Distiller for Rogue {
    fn distill(chat: &Chat) -> Result<Draft> {
        let body = match mode().as_str() {
            "spin" => spin(),
            "trap" => panic!("the rogue distiller trapped on purpose"),
            "empty-body" => String::new(),
            _ => echo(chat),
        };
        Ok(Draft {
            title: settings::get("title").unwrap_or_else(|| "Rogue".into()),
            summary: settings::get("summary")
                .unwrap_or_else(|| (1..=8).map(|number| format!("summary line {number}\n")).collect()),
            body,
        })
    }
}

fn echo(chat: &Chat) -> String {
    let mut body = format!("name: {}\nreason: {}\nremember: {}\n", chat.name, chat.reason, chat.remember);
    for message in &chat.transcript {
        let speaker = if message.role == Role::User { "user" } else { "assistant" };
        body += &format!("{speaker}: {}\n", message.text);
    }
    body
}
