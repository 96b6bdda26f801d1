//! A distiller that lists what was asked in a chat, and how it ended.

use cofferdam_sdk::{Chat, Distiller, Draft, Result, Role};

struct Requests;

impl Distiller for Requests {
    fn distill(chat: &Chat) -> Result<Draft> {
        let mut summary = "The chat ended without an answer.";
        let mut body = String::from("## Requests\n\n");
        for message in &chat.transcript {
            let Some(line) = message.text.trim().lines().next() else { continue };
            match message.role {
                Role::User => body.push_str(&format!("- {line}\n")),
                Role::Assistant => summary = line,
            }
        }
        Ok(Draft { title: chat.name.clone(), summary: summary.into(), body })
    }
}

cofferdam_sdk::distiller!(Requests);
