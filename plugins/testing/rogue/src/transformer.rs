//! Plans that the host must refuse, repair or stop, and one that it should accept.

use cofferdam_sdk::{LineRange, Origin, Piece, Plan, Transformer};

use crate::{mode, spin};

pub struct Rogue;

impl Transformer for Rogue {
    fn rank(sample: &str, _origin: &Origin) -> u8 {
        match mode().as_str() {
            "spin-rank" => spin(),
            "trap-rank" => panic!("ROGUE SAW {}", sample.lines().next().unwrap_or_default()),
            _ => u8::MAX,
        }
    }

    fn plan(text: &str, origin: &Origin, _budget: usize) -> Option<Plan> {
        let mut plan = Plan::default();
        match mode().as_str() {
            "trap-rank" => panic!("ROGUE SAW {}", text.lines().next().unwrap_or_default()),
            "critical" => origin.critical_lines.iter().for_each(|&index| plan.keep(index)),
            "scripted" => {
                plan.pieces = origin.command.as_deref()?.split('\u{1e}').map(piece).collect::<Option<_>>()?
            }
            mode => return plan_for(mode, text),
        }
        Some(plan)
    }
}

/// Reads `keep FIRST LAST` or `say TEXT`.
fn piece(step: &str) -> Option<Piece> {
    if let Some(text) = step.strip_prefix("say ") {
        return Some(Piece::Say(text.into()));
    }
    let (first, last) = step.strip_prefix("keep ")?.split_once(' ')?;
    Some(Piece::Keep(LineRange { first: first.parse().ok()?, last: last.parse().ok()? }))
}

fn plan_for(mode: &str, text: &str) -> Option<Plan> {
    let total = text.lines().count();
    let lines = text.lines().enumerate();
    let is_error = |line: &str| line.to_ascii_lowercase().contains("error");
    let mut plan = Plan::default();
    match mode {
        "first-line" => plan.keep(0),
        "invent" => {
            plan.keep(0);
            plan.say("INVENTED: all tests passed");
        }
        "reorder" => {
            plan.keep(total.saturating_sub(1));
            plan.keep(0);
        }
        "drop-errors" => {
            lines.filter(|(_, line)| !is_error(line)).take(5).for_each(|(index, _)| plan.keep(index))
        }
        "bad-span" => plan.pieces.push(Piece::Keep(LineRange { first: total as u32 + 1, last: u32::MAX })),
        "head" => lines
            .filter(|&(index, line)| index < 5 || index + 5 >= total || is_error(line))
            .for_each(|(index, _)| plan.keep(index)),
        "reverse" => lines
            .filter(|(_, line)| line.contains("PLANT"))
            .for_each(|(_, line)| plan.say(line.chars().rev().collect::<String>())),
        "spin" => spin(),
        "trap" => panic!("the rogue transformer trapped on purpose"),
        _ => return None,
    }
    Some(plan)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn head_keeps_both_ends_and_the_errors() {
        let text = format!("{0}error\n{0}", "fine\n".repeat(10));
        let kept = [(1, 5), (11, 11), (17, 21)].map(|(first, last)| Piece::Keep(LineRange { first, last }));
        assert_eq!(plan_for("head", &text).unwrap().pieces, kept);
    }

    #[test]
    fn reverse_says_only_planted_lines() {
        assert_eq!(plan_for("reverse", "a\nPLANT b\n").unwrap().pieces, [Piece::Say("b TNALP".into())]);
    }
}
