//! The report of `plugin try`. Text from an output or a plugin is indented or quoted, so that it cannot pass
//! for the report's own.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::transformer::Trial;
use crate::frontend::terminal::{one_line, safe, table};
use crate::memory::Preview;
use crate::output::{Compared, Findings};
use crate::store::AttemptOutcome;
use crate::system::{is_line_break, quantity};

const LABEL_CHARS: usize = 40;
const LINE_CHARS: usize = 160;

/// `most` limits the rows of each list.
pub fn transformer(name: &str, trial: &Trial, most: usize) -> String {
    let findings = &trial.findings;
    let mut sections = vec![summary(name, trial)];
    if findings.wins > 0 {
        sections.extend([wins(findings, most), hidden(findings, most)]);
    }
    if !findings.said.is_empty() {
        let rows = findings.said.iter().map(|line| vec![format!("~ {}", one_line(line, LINE_CHARS))]);
        sections.push(list("In its own words:", &[], rows, most));
    }
    if findings.wins < findings.outputs.len() {
        sections.push(losses(findings, most));
    }
    for output in &findings.outputs {
        for (when, text) in [("now", &output.present_text), ("with it", &output.proposed_text)] {
            let heading = format!("{}, {when}:", one_line(&output.output, LINE_CHARS));
            sections.extend(text.as_ref().map(|text| quoted(&heading, text)));
        }
    }
    sections.join("\n") + "\n"
}

pub fn distiller(name: &str, preview: &Preview) -> String {
    let digest = quoted(
        &format!("For session {}, `{name}` would write this digest:", preview.session),
        &preview.digest,
    );
    format!("{digest}\n{}\n", quoted("The model would be told:", &preview.summary))
}

fn summary(name: &str, trial: &Trial) -> String {
    let Findings { wins, saved_tokens, outputs, .. } = &trial.findings;
    let tried = match (&trial.scopes[..], &trial.command) {
        ([], None) => quantity(outputs.len(), "file"),
        ([], Some(command)) => format!(
            "{}, as the output of `{}`",
            quantity(outputs.len(), "file"),
            one_line(command, LINE_CHARS)
        ),
        (scopes, _) => format!(
            "{}; its scope is {}",
            quantity(outputs.len(), "recorded output"),
            safe(&scopes.join(", and "))
        ),
    };
    let mut lines = vec![format!("Tried `{name}` on {tried}.")];
    if trial.interrupted {
        lines.push("The rest was not tried, as you interrupted it.".into());
    }
    if trial.missing > 0 {
        lines.push(format!(
            "Left out: {} whose full text is no longer stored.",
            quantity(trial.missing, "output")
        ));
    }
    let present: i64 = outputs.iter().map(|output| output.present_tokens).sum();
    lines.push(if outputs.is_empty() {
        "Name files to try it on, or first record an output with `cofferdam exec -- COMMAND`.".into()
    } else {
        let change = if *saved_tokens < 0 { "more" } else { "saved" };
        format!(
            "It would win {wins} of them. The model would read ~{} tokens in place of ~{present}: ~{} {change}.",
            present - saved_tokens,
            saved_tokens.abs()
        )
    });
    lines.join("\n") + "\n"
}

fn wins(findings: &Findings, most: usize) -> String {
    let mut won: Vec<_> = findings.outputs.iter().filter(|output| output.wins).collect();
    won.sort_by_key(|output| Reverse(output.present_tokens - output.proposed_tokens));
    let rows = won.into_iter().map(|output| {
        vec![
            one_line(&output.output, LABEL_CHARS),
            output.present_transformer.clone().unwrap_or_else(|| "-".into()),
            format!("~{}", output.present_tokens),
            format!("~{}", output.proposed_tokens),
            output.hidden_lines.to_string(),
        ]
    });
    list(
        "Where it would win:",
        &["OUTPUT", "SHAPED NOW BY", "TOKENS NOW", "WITH IT", "LINES ONLY IT HIDES"],
        rows,
        most,
    )
}

fn hidden(findings: &Findings, most: usize) -> String {
    if findings.hidden.is_empty() {
        return "It hides no line that the model sees now.\n".into();
    }
    let rows = findings.hidden.iter().map(|line| {
        let at = line.line.map_or_else(|| ", in its summary".into(), |number| format!(":{number}"));
        let place = one_line(&line.output, LABEL_CHARS) + &at;
        vec![line.occurrences.to_string(), place, one_line(&line.text, LINE_CHARS)]
    });
    list("Lines that only it hides, rarest first:", &["LIKE IT", "FIRST AT", "LINE"], rows, most)
}

fn losses(findings: &Findings, most: usize) -> String {
    let mut counts = BTreeMap::<_, usize>::new();
    findings
        .outputs
        .iter()
        .filter(|output| !output.wins)
        .for_each(|output| *counts.entry(why_unused(output)).or_default() += 1);
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|(_, count)| Reverse(*count));
    let rows = counts.into_iter().map(|(why, count)| vec![quantity(count, "output"), why]);
    list("Where its plan would not be used:", &[], rows, most)
}

fn why_unused(output: &Compared) -> String {
    let cause = || one_line(output.cause.as_deref().unwrap_or_default(), usize::MAX);
    match (output.outcome, output.reason.as_deref()) {
        (Some(AttemptOutcome::Declined), _) => "it declines".into(),
        (Some(AttemptOutcome::NoSaving), _) => {
            "its plan cuts nothing, so an output within the budget stays whole".into()
        }
        (Some(AttemptOutcome::Refused), _) => cause(),
        (Some(AttemptOutcome::Failed), _) => format!("it fails: {}", cause()),
        (None, Some("below_threshold")) => {
            "the output is under `output.threshold_bytes`, so no transformer is asked".into()
        }
        (None, Some("off")) => "`output.enabled` is false, so no transformer is asked".into(),
        _ => "another transformer comes first".into(),
    }
}

fn list(
    title: &str,
    header: &[&str],
    rows: impl ExactSizeIterator<Item = Vec<String>>,
    most: usize,
) -> String {
    let left_out = rows.len().saturating_sub(most);
    let rows: String =
        table(header, rows.take(most).collect()).lines().map(|row| format!("  {row}\n")).collect();
    let more =
        if left_out > 0 { format!("  and {left_out} more; `--lines N` shows more\n") } else { String::new() };
    format!("{title}\n{rows}{more}")
}

fn quoted(heading: &str, text: &str) -> String {
    let lines: String = safe(text.trim_end())
        .split(is_line_break)
        .map(|line| format!("  | {line}").trim_end().to_owned() + "\n")
        .collect();
    format!("{heading}\n{lines}")
}
