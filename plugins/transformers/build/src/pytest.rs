//! Reduces pytest's long tracebacks to their locations, the failing statement and the error.

use std::ops::Range;

use transformer_lines::{Draft, clip, is_path, number};

/// Rewrites each failure, and returns the ranges of the sections that hold them.
pub fn shorten(lines: &[&str], draft: &mut Draft) -> Vec<Range<usize>> {
    let rules: Vec<usize> = (0..lines.len()).filter(|&index| lines[index].starts_with("===")).collect();
    let mut sections = Vec::new();
    for (place, &start) in rules.iter().enumerate() {
        let end = rules.get(place + 1).copied().unwrap_or(lines.len());
        match lines[start].trim_matches(['=', ' ']) {
            "FAILURES" | "ERRORS" => {
                draft.cut(start..start + 1);
                let titles: Vec<usize> =
                    (start..end).filter(|&index| title(lines[index]).is_some()).collect();
                for (place, &first) in titles.iter().enumerate() {
                    failure(lines, first..titles.get(place + 1).copied().unwrap_or(end), draft);
                }
                sections.push(start..end);
            }
            "short test summary info" => {
                draft.cut(start..start + 1);
                // The summary names each failed test again, with its reason.
                let from = place.checked_sub(3).map_or(0, |before| rules[before]);
                for (index, line) in lines.iter().enumerate().take(start).skip(from) {
                    if line.ends_with("%]") && line.contains(" FAILED ") {
                        draft.cut(index..index + 1);
                    }
                }
            }
            _ => {}
        }
    }
    sections
}

fn title(line: &str) -> Option<&str> {
    let name = line.trim_matches('_');
    (line.starts_with('_') && name.starts_with(' ') && name.contains(char::is_alphanumeric))
        .then(|| name.trim())
}

/// The `path:line` that closes a frame.
fn location(line: &str) -> Option<&str> {
    let (path, rest) = line.split_once(':')?;
    let (digits, rest) = number(rest)?;
    (is_path(path) && rest.starts_with(':')).then(|| &line[..path.len() + 1 + digits.len()])
}

fn failure(lines: &[&str], range: Range<usize>, draft: &mut Draft) {
    let captured = range.clone().find(|&index| lines[index].starts_with("---")).unwrap_or(range.end);
    let body = &lines[range.start..captured];
    // The other traceback styles are short already.
    let Some(marked) = body.iter().rposition(|line| line.starts_with('>')) else { return };
    let mut frames: Vec<&str> = body.iter().copied().filter_map(location).collect();
    frames.dedup();
    let statement = body[marked..]
        .iter()
        .take_while(|line| line.starts_with(['>', ' ']))
        .map(|line| line[1..].trim())
        .filter(|line| line.contains(|c: char| c != '^' && c != '~'));
    let statement = clip(&statement.collect::<Vec<_>>().join(" "), 400);
    let name = title(body[0]).unwrap_or_default();
    draft.cut(range.start..captured);
    // The last frame names the exception, which a bare `assert` does not repeat in its `E` lines.
    let exception = body.iter().rev().find_map(|line| Some(line[location(line)?.len() + 1..].trim()));
    let repeated = |name: &&str| body.iter().any(|line| line.starts_with("E ") && line.contains(name));
    let exception =
        exception.filter(|name| !repeated(name)).map(|name| format!(" {name}")).unwrap_or_default();
    draft.note(range.start, format!("{name} {}:{exception} {statement}", frames.join(" > ")));
    for (offset, line) in body.iter().enumerate().skip(1) {
        let explains = line.starts_with("E ") && !(line.contains(" where ") && line.contains("<function "));
        let argument = !line.starts_with([' ', '>', 'E']) && line.contains(" = ") && !line.contains(" at 0x");
        if explains && draft.is_critical(range.start + offset) {
            draft.pin(range.start + offset..range.start + offset + 1);
        } else if explains {
            draft.note(range.start + offset, *line);
        } else if argument {
            draft.note(range.start + offset, clip(line, 200));
        }
    }
}
