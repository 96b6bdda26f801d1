//! Splits messages into sentences, and tells which ones are worth keeping.

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Decision,
    Fact,
}

const DECISION_CUES: &str = "decide,decided,decision,agreed,chose,chosen,settled on,go with,going with,will use,\
    we'll use,let's use,switched to,instead of,from now on,always,never,must,prefer,do not,don't";
const FACT_CUES: &str = "remember,note that,because,caused by,turns out,is called,is named,name is,deadline";

/// The sentences outside code blocks, without list marks.
pub fn split(text: &str) -> Vec<&str> {
    let (mut sentences, mut in_code) = (Vec::new(), false);
    for line in text.lines().map(str::trim) {
        let fence = line.starts_with("```");
        in_code ^= fence;
        if in_code || fence {
            continue;
        }
        let line = line.strip_prefix("- ").or(line.strip_prefix("* ")).unwrap_or(line);
        let mut start = 0;
        for (at, mark) in line.match_indices(['.', '!', '?', '。', '！', '？']) {
            let end = at + mark.len();
            if !mark.is_ascii() || line[end..].starts_with(' ') {
                sentences.push(line[start..end].trim());
                start = end;
            }
        }
        sentences.push(line[start..].trim());
    }
    sentences.retain(|sentence| sentence.chars().any(char::is_alphabetic));
    sentences
}

/// Cue words are English. A number, a path or a name in code marks a fact in any language.
pub fn kind(sentence: &str) -> Option<Kind> {
    if sentence.ends_with(['?', '？', ':']) {
        return None;
    }
    let lower = sentence.to_lowercase().replace('’', "'");
    let words = format!(
        " {} ",
        lower.replace(|character: char| !character.is_alphanumeric() && character != '\'', " ")
    );
    let has = |cues: &str| cues.split(',').any(|cue| words.contains(&format!(" {cue} ")));
    if has(DECISION_CUES) {
        return Some(Kind::Decision);
    }
    let specific =
        sentence.contains(|character: char| character.is_ascii_digit() || "`/=@".contains(character));
    (specific || has(FACT_CUES)).then_some(Kind::Fact)
}

/// The start of a text as one line that opens no heading, quote, code block or wiki link.
pub fn excerpt(text: &str, bytes: usize) -> String {
    let mut line = String::new();
    for word in text.split_whitespace().filter(|word| !word.starts_with("```")) {
        line += word;
        line.push(' ');
        if line.len() > bytes + 1 {
            line.truncate(line.floor_char_boundary(bytes));
            line.push('…');
            break;
        }
    }
    let escape = if line.starts_with(['#', '>']) { "\\" } else { "" };
    format!("{escape}{}", line.trim_end().replace("[[", "\\[\\["))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dots_in_names_and_code_blocks_make_no_sentence() {
        assert_eq!(split("- See a.rs. Done!\n```\nx = 1\n```\n好。是"), ["See a.rs.", "Done!", "好。", "是"]);
    }

    #[test]
    fn cues_match_whole_words_and_never_questions() {
        assert_eq!(kind("Never push to main."), Some(Kind::Decision));
        assert_eq!(kind("Порт 8080."), Some(Kind::Fact));
        assert_eq!(kind("Mustard, nevertheless."), None);
        assert_eq!(kind("Is it 8080?"), None);
    }

    #[test]
    fn excerpt_is_one_line_of_plain_text() {
        assert_eq!(excerpt("# a\n[[b]]", 20), "\\# a \\[\\[b]]");
        assert_eq!(excerpt("ééééé", 5), "éé…");
    }
}
