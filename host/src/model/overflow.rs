//! Recognises, by its kind, an error that says that a request does not fit the model's window.

/// Lower-case words for what is measured.
const MEASURES: &[&str] = &[
    "context length",
    "context window",
    "context size",
    "context limit",
    "token",
    "prompt length",
    "input length",
    "length of the messages",
];
const TEXTS: &[&str] = &["prompt", "input", "messages", "conversation"];
const EXCESS: &[&str] = &[
    "exceed",
    "too long",
    "too large",
    "too many",
    "maximum",
    "greater than",
    "longer than",
    "larger than",
    "reduce",
    "overflow",
];
/// Words that show that a message is about another limit, although it has the words above.
const OTHER_LIMITS: &[&str] = &[
    "per min",
    "per day",
    "rate limit",
    "quota",
    "credit",
    "please wait",
    "string too long",
    "image",
    "budget",
];
const REPLY_LIMITS: &[&str] = &["max tokens", "max completion tokens", "max output tokens", "output tokens"];
/// What comes just before the size of the window.
const SIZE_LEADS: &[&str] = &[
    "maximum context length is ",
    "maximum prompt length is ",
    "context length of only ",
    "context length of ",
    "context length (",
    "context size (",
    "tokens allowed (",
    "token limit: ",
    " > ",
];

/// `text` is an error's message and its codes.
pub(super) fn is_overflow(text: &str) -> bool {
    let text = text.to_lowercase().replace('_', " ");
    let has = |words: &[&str]| words.iter().any(|word| text.contains(word));
    let is_too_much = has(MEASURES) && has(EXCESS) || has(TEXTS) && has(&["too long"]);
    is_too_much && !has(OTHER_LIMITS) && (!has(REPLY_LIMITS) || has(&["context", "input"]))
}

pub(super) fn named_window(message: &str) -> Option<u32> {
    let message = message.to_lowercase().replace(',', "");
    SIZE_LEADS.iter().find_map(|lead| {
        message.split_once(lead)?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overflow_is_told_from_other_limits() {
        for (text, window) in [
            ("prompt is too long: 250 tokens > 200 maximum", Some(200)),
            ("This model's maximum context length is 8,192 tokens.", Some(8192)),
            ("The input token count (9) exceeds the maximum number of tokens allowed (8).", Some(8)),
            ("This model's maximum prompt length is 131072 but the request has more", Some(131_072)),
            ("Please reduce the length of the messages or completion.", None),
            ("tokens to keep from the initial prompt is greater than the context length", None),
            ("Your request exceeded model token limit: 262144", Some(262_144)),
            ("The input (9 tokens) is longer than the model's context length (8 tokens).", Some(8)),
            ("Input is too long for requested model.", None),
            ("Prompt too long", None),
            ("context_length_exceeded", None),
        ] {
            assert!(is_overflow(text) && named_window(text) == window, "{text}");
        }
        for text in [
            "context deadline exceeded",
            "Request too large on tokens per minute (TPM): please reduce your message size",
            "max_tokens: 64000 > 8192, which is the maximum allowed number of output tokens",
            "Invalid 'input[3].call_id': string too long.",
            "The token has expired",
        ] {
            assert!(!is_overflow(text), "{text}");
        }
    }
}
