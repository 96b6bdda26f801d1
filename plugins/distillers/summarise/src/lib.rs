//! A distiller that asks the user's model for the digest. The setting `prompt` replaces its instructions.

mod answer;
mod transcript;

use cofferdam_sdk::{Chat, Distiller, Draft, Result, model, settings};

cofferdam_sdk::distiller!(Summarise);

const TRANSCRIPT_BYTES: usize = 24_000;
const ANSWER_TOKENS: u32 = 2048;
/// A low estimate, so that it also holds for code and for scripts other than Latin.
const BYTES_PER_TOKEN: usize = 2;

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
        let instructions = instructions.as_deref().unwrap_or(PROMPT);
        let window = model::context_window().unwrap_or(u32::MAX);
        let answer_tokens = ANSWER_TOKENS.min(window / 4);
        let room = ((window - answer_tokens) as usize).saturating_mul(BYTES_PER_TOKEN);
        let bytes = TRANSCRIPT_BYTES.min(room.saturating_sub(instructions.len() + 400));
        let ask = |bytes: usize| {
            // A small model follows what it read last, so the task comes again after the chat.
            let prompt = format!(
                "The chat \"{}\":\n\n<chat>\n{}</chat>\n\nNow write about this chat as instructed.",
                chat.name,
                transcript::fit(&chat.transcript, bytes)
            );
            model::complete(instructions, &prompt, answer_tokens)
        };
        let answer = match ask(bytes) {
            // The server's window is smaller than its setting says.
            Err(error) if error.to_string().contains("context window") => ask(bytes / 4)?,
            answer => answer?,
        };
        answer::to_draft(&answer, &chat.name)
            .ok_or_else(|| "the model's answer was empty; try again, or use `--distiller extract`".into())
    }
}
