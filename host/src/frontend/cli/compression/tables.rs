//! The ledger's reports as tables. Our own token counts are marked `~`; the provider's are not.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::frontend::terminal;
use crate::ledger::{Call, Event, Profile, Request, RequestDetail, Slice, Stats, TransformerTotals, share};
use crate::store::Decision;
use crate::system::quantity;
use crate::system::time::rfc3339;

const BAR_CELLS: usize = 20;
const MAX_CELL_CHARS: usize = 110;

pub(super) fn stats(stats: &Stats) -> String {
    let of = |part: i64, whole: i64| bar(share(part, whole));
    let row = |name: &str, value: String, share: String| [name.to_owned(), value, share];
    let plain = |name: &str, value: String| row(name, value, String::new());
    let output = |name: &str, count: i64| row(name, number(count), of(count, stats.outputs));
    let input = |name: &str, tokens: i64| row(name, number(tokens), of(tokens, stats.usage.total_input()));
    let size = |name: &str, bytes: i64, tokens: i64, share: String| {
        [name.to_owned(), number(bytes), counted(tokens), share]
    };
    let cost = stats.cost.map(|cost| match stats.unpriced_requests {
        0 => plain("cost", format!("{cost:.4}")),
        unpriced => {
            row("cost", format!("{cost:.4}"), format!("without {}", quantity(unpriced, "unpriced request")))
        }
    });
    let sent = [quantity(stats.requests, "request"), quantity(stats.compactions, "compaction")].join(", ");
    sections([
        heading(stats.session.as_deref()),
        table(
            ["outputs", "count", ""],
            [
                plain("considered", number(stats.outputs)),
                output("transformed", stats.transformed),
                output("skipped", stats.skipped),
                output("fallback", stats.fallback),
                plain("retrievals", number(stats.retrievals)),
            ],
        ),
        table(
            ["size", "bytes", "tokens", ""],
            [
                size("original", stats.original_bytes, stats.original_tokens, String::new()),
                size("visible", stats.visible_bytes, stats.visible_tokens, String::new()),
                size("retrieved", stats.retrieved_bytes, stats.retrieved_tokens, String::new()),
                size(
                    "effective saving",
                    stats.saved_bytes,
                    stats.saved_tokens_once,
                    bar(stats.effective_saving),
                ),
            ],
        ),
        table(
            [sent.as_str(), "tokens", ""],
            [
                plain("before shaping", counted(stats.request_tokens_before)),
                plain("after shaping", counted(stats.request_tokens_after)),
                plain("saved once", counted(stats.saved_tokens_once)),
                plain(
                    &format!("saved with {}", quantity(stats.reuses, "reuse")),
                    counted(stats.saved_tokens_with_reuses),
                ),
                row("whole-request saving", String::new(), bar(stats.whole_request_saving)),
                row("new-input saving", String::new(), bar(stats.new_input_saving)),
            ],
        ),
        table(
            ["provider", "tokens", ""],
            [
                input("uncached input", stats.usage.input),
                input("cache read", stats.usage.cache_read),
                input("cache write", stats.usage.cache_write),
                plain("output", number(stats.usage.output)),
            ]
            .into_iter()
            .chain(cost),
        ),
        table(
            ["critical lines", "count", ""],
            [
                plain("found", number(stats.critical_lines)),
                row("kept by the transformer", number(stats.critical_kept), bar(stats.critical_retention)),
                row(
                    "put back by the host",
                    number(stats.critical_restored),
                    of(stats.critical_restored, stats.critical_lines),
                ),
            ],
        ),
        transformers(&stats.transformers),
        table(["reason", "outputs", ""], stats.by_reason.iter().map(|(name, count)| output(name, *count))),
    ])
}

/// Those that saved most come first.
pub fn transformers(all: &BTreeMap<String, TransformerTotals>) -> String {
    let mut all: Vec<_> = all.iter().collect();
    all.sort_by_key(|(_, totals)| Reverse(totals.saved_tokens));
    let rows = all.into_iter().map(|(name, totals)| {
        [
            name.clone(),
            number(totals.uses),
            counted(totals.saved_tokens),
            counted(totals.read_back_tokens),
            number(totals.refused_plans),
            number(totals.failures),
            format!("{:.1} ms", totals.ms),
            if totals.costs_more_than_it_saves { "costs more than it saves" } else { "" }.to_owned(),
        ]
    });
    table(["transformer", "uses", "tokens saved", "read back", "refused plans", "failures", "time", ""], rows)
}

pub(super) fn profile(profile: &Profile, limit: usize) -> String {
    let slices = |title: &str, slices: &[Slice], limit: usize| {
        let rows = slices
            .iter()
            .take(limit)
            .map(|slice| [slice.name.clone(), counted(slice.tokens), bar(slice.share)]);
        table([title, "tokens", ""], rows)
    };
    let opportunities =
        profile.opportunities.iter().take(limit).map(|found| [counted(found.tokens), found.advice.clone()]);
    let busts =
        profile.cache_busts.iter().skip(profile.cache_busts.len().saturating_sub(limit)).map(|bust| {
            let cached = format!("{} of {}", number(bust.cache_read_tokens), number(bust.total_input_tokens));
            [format!("request {}", bust.request), cached, bust.changed.clone()]
        });
    sections([
        heading(profile.session.as_deref()),
        format!(
            "{}, {}, {}, {} sent",
            quantity(profile.turns, "turn"),
            quantity(profile.model_calls, "model call"),
            quantity(profile.tool_calls, "tool call"),
            in_tokens(profile.tokens)
        ),
        slices("source", &profile.sources, usize::MAX),
        format!(
            "Tool output before shaping: {}\nThinking that the provider forbids changing: {}",
            in_tokens(profile.original_tool_output_tokens),
            in_tokens(profile.provider_locked_tokens)
        ),
        slices("tool schema", &profile.schemas, limit),
        slices("zone", &profile.zones, usize::MAX),
        table(["tokens", "opportunity"], opportunities),
        table(["suspected cache bust", "cached", "first change"], busts),
    ])
}

pub(super) fn requests(requests: &[&Request]) -> String {
    let rows = requests.iter().map(|request| {
        let (stored, usage) = (&request.stored, request.stored.usage);
        [
            stored.request.to_string(),
            stored.session.clone(),
            stored.turn.to_string(),
            stored.purpose.as_str().to_owned(),
            counted(request.tokens),
            counted(request.saved_tokens),
            number(usage.total_input()),
            number(usage.cache_read),
            number(usage.output),
            request.cost.map(|cost| format!("{cost:.4}")).unwrap_or_default(),
        ]
    });
    table(
        ["request", "session", "turn", "purpose", "sent", "saved", "input", "cached", "output", "cost"],
        rows,
    )
}

pub(super) fn request(detail: &RequestDetail) -> String {
    let stored = &detail.request.stored;
    let parts = detail.parts.iter().map(|part| {
        [
            part.part.to_string(),
            part.source.as_str().to_owned(),
            counted(part.tokens),
            if part.saved_tokens == 0 { String::new() } else { counted(part.saved_tokens) },
            if part.new { "new" } else { "" }.to_owned(),
            part.label.to_owned(),
        ]
    });
    sections([
        format!("{} at {}, {} ms", stored.model, rfc3339(stored.time), stored.ms),
        requests(&[detail.request]),
        stored.changed.as_ref().map(|part| format!("First change: {part}")).unwrap_or_default(),
        table(["part", "source", "tokens", "saved", "", "starts with"], parts),
    ])
}

pub(super) fn events(events: &[Event]) -> String {
    let rows = events.iter().map(|event| {
        [
            event.time.clone(),
            event.kind.to_owned(),
            event.id.clone(),
            counted(event.tokens),
            counted(event.saved_tokens),
            event.detail.clone(),
        ]
    });
    table(["time", "kind", "id", "tokens", "saved", "detail"], rows)
}

pub(super) fn outputs(calls: &[&Call]) -> String {
    let rows = calls.iter().map(|Call { stored, .. }| {
        [
            stored.call.to_string(),
            stored.tool.clone(),
            stored.reason.clone().unwrap_or_default(),
            stored.transformer.clone().unwrap_or_default(),
            counted(stored.original_tokens),
            counted(stored.visible_tokens),
            terminal::one_line(&stored.arguments, 50),
        ]
    });
    table(["call", "tool", "reason", "transformer", "original", "visible", "arguments"], rows)
}

pub(super) fn calls(calls: &[&Call]) -> String {
    sections(calls.iter().map(|Call { stored, saved_tokens, sends, .. }| {
        let size = |bytes: i64, tokens: i64| {
            Some(format!("{}, {}", quantity(number(bytes), "byte"), in_tokens(tokens)))
        };
        let (found, kept, restored) = (stored.critical_lines, stored.critical_kept, stored.critical_restored);
        let fields = [
            ("id", Some(stored.call_id.clone())),
            ("time", Some(rfc3339(stored.time))),
            ("tool", Some(format!("{} {}", stored.tool, stored.arguments))),
            ("status", Some(stored.status.as_str().to_owned())),
            ("decision", stored.decision.map(Decision::as_str).map(str::to_owned)),
            ("reason", stored.reason.clone()),
            ("transformer", stored.transformer.clone()),
            ("handle", stored.handle.clone()),
            ("read back from", stored.retrieved.clone()),
            ("original", size(stored.original_bytes, stored.original_tokens)),
            ("visible", size(stored.visible_bytes, stored.visible_tokens)),
            ("critical lines", Some(format!("{found} found, {kept} kept, {restored} put back"))),
            (
                "saved",
                Some(format!("{} a request, in {}", in_tokens(*saved_tokens), quantity(sends, "request"))),
            ),
        ];
        let rows = fields.into_iter().filter_map(|(name, value)| Some([name.to_owned(), value?]));
        table(["call", &stored.call.to_string()], rows)
    }))
}

fn heading(session: Option<&str>) -> String {
    session.map_or_else(|| "All sessions".to_owned(), |id| format!("Session {id}"))
}

/// Nothing when there is no row.
fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let cells = |row: [String; N]| {
        row.iter().map(|cell| terminal::one_line(cell, MAX_CELL_CHARS)).collect::<Vec<_>>()
    };
    let rows: Vec<_> = rows.into_iter().map(cells).collect();
    if rows.is_empty() { String::new() } else { terminal::table(&header, rows).trim_end().to_owned() }
}

fn sections(sections: impl IntoIterator<Item = String>) -> String {
    sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n\n")
}

fn bar(share: Option<f64>) -> String {
    let Some(share) = share else { return String::new() };
    let filled = (share.clamp(0.0, 1.0) * BAR_CELLS as f64).round() as usize;
    format!("{}{} {:.1}%", "█".repeat(filled), "░".repeat(BAR_CELLS - filled), share * 100.0)
}

fn counted(tokens: i64) -> String {
    format!("~{}", number(tokens))
}

fn in_tokens(tokens: i64) -> String {
    format!("~{}", quantity(number(tokens), "token"))
}

/// With a comma between thousands.
fn number(value: i64) -> String {
    let mut text = value.to_string();
    let first_digit = usize::from(value < 0);
    for place in (first_digit + 1..text.len().saturating_sub(2)).rev().step_by(3) {
        text.insert(place, ',');
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thousands_are_grouped() {
        assert_eq!([0, 999, -999, 1000, -1_234_567].map(number), ["0", "999", "-999", "1,000", "-1,234,567"]);
    }

    #[test]
    fn negative_share_has_an_empty_bar_and_its_true_figure() {
        assert_eq!(bar(Some(-0.25)), format!("{} -25.0%", "░".repeat(BAR_CELLS)));
    }
}
