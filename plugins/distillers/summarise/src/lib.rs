//! A distiller that asks the user's model for the digest. The setting `prompt` replaces its instructions.

mod answer;
mod transcript;

use cofferdam_sdk::{Chat, Distiller, Draft, Result, model, settings};

cofferdam_sdk::distiller!(Summarise);

const TRANSCRIPT_BYTES: usize = 24_000;
const ANSWER_TOKENS: u32 = 2048;

const PROMPT: &str = "\
You write notes about a finished chat, for someone who did not read it. Do not continue the chat.
Keep names, numbers, paths and commands exact. Use only what the chat says. Answer in this form:

Title: a few words that name the topic
Summary: one to three sentences on what was asked and how it ended
Notes:
- each decision, fact and open question, one a line";

struct Summarise;

impl Distiller for Summarise {
    fn distill(chat: &Chat) -> Result<Draft> {
        let instructions = settings::get("prompt").filter(|prompt| !prompt.trim().is_empty());
        // A small model follows what it read last, so the task comes again after the chat.
        let prompt = format!(
            "The chat \"{}\":\n\n<chat>\n{}</chat>\n\nNow write about this chat as instructed.",
            chat.name,
            transcript::fit(&chat.transcript, TRANSCRIPT_BYTES)
        );
        let answer = model::complete(instructions.as_deref().unwrap_or(PROMPT), &prompt, ANSWER_TOKENS)?;
        answer::to_draft(&answer, &chat.name)
            .ok_or_else(|| "the model's answer was empty; try again, or use `--distiller extract`".into())
    }
}
