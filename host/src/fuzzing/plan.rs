//! Fuzzes the way from a command's bytes and a transformer's proposal to what the model sees.

use std::io;
use std::sync::Arc;

use crate::critical::Critical;
use crate::output::look_alike::{ESCAPE, is_look_alike};
use crate::output::{Frame, Piece, Reader, render, verify};
use crate::secrets::{RedactedStr, Redactor};
use crate::spool::{Excerpt, Original, Spool, SpoolSetup};

/// The first line of `data` is a budget and a proposal, as in `400|1-2|some words|7-7`; the rest is
/// the output. The markers must cover exactly the cuts, each critical line must be shown or counted,
/// and a transformer without the `rewrite` grant must not get a word in.
pub fn plan(data: &[u8]) {
    let mut parts = super::bounded(data).splitn(2, |&byte| byte == b'\n');
    let header = String::from_utf8_lossy(parts.next().unwrap_or_default());
    let output = parts.next().unwrap_or_default();
    let mut fields = header.split('|');
    let budget = usize::from(fields.next().and_then(|field| field.parse::<u16>().ok()).unwrap_or(1000));
    let pieces: Vec<Piece> = fields.map(piece).collect();
    let says = pieces.iter().any(|piece| matches!(piece, Piece::Say(_)));

    let critical = Arc::new(Critical::new(&[]).expect("there is no pattern to be wrong"));
    let original = Arc::new(spooled(output, output.len().max(1), &critical));
    let excerpt = Excerpt::of(original.clone());
    let chunked = spooled(output, budget % 13 + 1, &critical);
    assert_eq!(chunked.start(), original.start(), "chunking changed the original");
    let lines: Vec<&str> = original.start().split_terminator('\n').collect();

    let redactor = Redactor::default();
    let ungranted = verify(pieces.clone(), &excerpt, "demo", false, &redactor);
    assert!(ungranted.is_err() || !says, "a transformer spoke without the grant");
    let Ok(plan) = verify(pieces.clone(), &excerpt, "demo", true, &redactor) else { return };
    let frame = Frame {
        what: RedactedStr::fixed("shell"),
        handle: Some("ab12cd34"),
        exit_code: Some(1),
        budget,
        reader: Reader::Tool,
    };
    let rendered = render(&plan, &original, &frame);
    let text = rendered.text.as_str();
    let (body, footer) = text.split_at(text.rfind('\n').map_or(0, |at| at + 1));
    assert!(footer.starts_with("[exit 1") && footer.ends_with(']'), "no footer ends {text:?}");

    let shown = follow_markers(body, &lines, says);
    assert!(!shown.contains(&false) || footer.contains("handle=ab12cd34"), "no way to the cuts: {footer}");
    for piece in &pieces {
        if let Piece::Keep { first, last } = *piece {
            assert!(!shown[first as usize - 1..last as usize].contains(&false), "a kept line is missing");
        }
    }
    let cut = lines.iter().zip(&shown).filter(|(line, shown)| !**shown && critical.is_critical(line));
    let hidden = cut.count();
    let counted = footer.contains(&format!("; {hidden} more error line"));
    assert!(hidden == 0 || counted, "{hidden} critical lines are cut, and the footer is {footer}");
}

fn piece(field: &str) -> Piece {
    match field.split_once('-').map(|(first, last)| (first.parse::<u32>(), last.parse::<u32>())) {
        Some((Ok(first), Ok(last))) => Piece::Keep { first, last },
        _ => Piece::Say(field.replace("\\n", "\n")),
    }
}

fn spooled(output: &[u8], chunk: usize, critical: &Arc<Critical>) -> Original {
    let mut spool = Spool::new(SpoolSetup {
        redactor: Arc::default(),
        critical: Arc::clone(critical),
        verbatim: false,
        cap_bytes: u64::MAX,
        spill: Box::new(|| Err(io::Error::other("nothing is stored while fuzzing"))),
    });
    for bytes in output.chunks(chunk) {
        spool.push(bytes);
    }
    spool.finish()
}

/// Walks `body` beside the original's lines, and gives for each whether it, or its start, is shown.
fn follow_markers(body: &str, lines: &[&str], says: bool) -> Vec<bool> {
    let number = |digits: &str| digits.parse::<usize>().expect("a marker holds numbers");
    let mut shown: Vec<bool> = Vec::new();
    let mut body = body.split_terminator('\n').filter(|line| !(says && line.starts_with("~ ")));
    while let Some(line) = body.next() {
        let next = shown.len();
        if let Some(escaped) = line.strip_prefix(ESCAPE).filter(|escaped| is_look_alike(escaped)) {
            assert!(lines[next].starts_with(escaped), "an escaped line is not the original's");
            if escaped != lines[next] {
                assert_eq!(
                    body.next(),
                    Some(format!("[cut {} from byte {}]", next + 1, escaped.len()).as_str())
                );
            }
            shown.push(true);
            continue;
        }
        let Some((start, marker)) = line.strip_suffix(']').and_then(|line| line.rsplit_once("[cut ")) else {
            assert_eq!(line, lines[next], "a shown line is not the original's");
            shown.push(true);
            continue;
        };
        if let Some((clipped, offset)) = marker.split_once(" from byte ") {
            assert_eq!((number(clipped), start), (next + 1, &lines[next][..number(offset)]));
            shown.push(true);
        } else {
            let (first, last) = marker.split_once('-').unwrap_or((marker, marker));
            assert!(start.is_empty() && number(first) == next + 1 && number(last) > next, "{line}");
            shown.resize(number(last), false);
        }
    }
    assert_eq!(shown.len(), lines.len(), "the shown lines and the cuts do not add up to the original");
    shown
}
