//! What the reader sees of a plan, a stub and a page.

use super::*;
use crate::output::fit::{fit, page};
use crate::output::plan::{Piece, verify};
use crate::secrets::{RedactedStr, Redactor};
use crate::spool::Excerpt;

fn frame(budget: usize) -> Frame<'static> {
    Frame {
        what: RedactedStr::fixed("shell"),
        handle: Some("ab12cd34"),
        exit_code: Some(1),
        budget,
        reader: Reader::Tool,
    }
}

fn keep(first: u32, last: u32) -> Piece {
    Piece::Keep { first, last }
}

fn rendered(text: &str, pieces: Vec<Piece>, budget: usize) -> Rendered {
    let excerpt = Excerpt::of(Original::of(text).into());
    let plan = verify(pieces, &excerpt, "demo", true, &Redactor::default()).unwrap();
    render(&plan, excerpt.original(), &frame(budget))
}

fn passes(count: usize) -> String {
    "test books::adds_up ... ok\n".repeat(count)
}

/// Puts the cuts back from `text`, as a reader of the markers would, and expects `text`.
fn assert_markers_cover_the_cuts(shown: &str, text: &str) {
    let lines: Vec<&str> = text.lines().collect();
    let mut rebuilt: Vec<String> = Vec::new();
    for line in shown.lines().filter(|line| !line.starts_with("~ ") && !line.starts_with("[exit ")) {
        let Some((start, marker)) = line.strip_suffix(']').and_then(|line| line.rsplit_once("[cut ")) else {
            rebuilt.push(line.to_owned());
            continue;
        };
        let number = |digits: &str| digits.parse::<usize>().unwrap();
        if let Some((clipped, offset)) = marker.split_once(" from byte ") {
            assert_eq!(number(clipped), rebuilt.len() + 1);
            rebuilt.push([start, &lines[rebuilt.len()][number(offset)..]].concat());
        } else {
            let (first, last) = marker.split_once('-').unwrap_or((marker, marker));
            assert_eq!(number(first), rebuilt.len() + 1);
            rebuilt.extend(lines[number(first) - 1..number(last)].iter().map(|line| (*line).to_owned()));
        }
    }
    assert!(rebuilt == lines, "{shown}");
}

fn random_text(rng: &mut fastrand::Rng) -> String {
    let lines: Vec<String> = (0..rng.usize(1..120))
        .map(|_| match rng.u8(..12) {
            0 => String::new(),
            1 => format!("error: no {}", rng.lowercase().to_string().repeat(rng.usize(1..700))),
            2 => "é😀".repeat(rng.usize(..400)),
            _ => "word ".repeat(rng.usize(1..8)),
        })
        .collect();
    lines.join("\n") + if rng.bool() { "\n" } else { "." }
}

#[test]
fn said_lines_precede_their_gap_and_a_cheap_gap_is_shown() {
    let text = format!("start\n\nnext\n{}error: no room\n", passes(300));
    let pieces = vec![keep(1, 1), keep(3, 3), Piece::Say("300 ok".into()), keep(304, 304)];
    assert_eq!(
        rendered(&text, pieces, 1000).text.as_str(),
        "start\n\nnext\n~ 300 ok\n[cut 4-303]\nerror: no room\n\
         [exit 1; 304 lines, 7.9 KB; ~ summary by plugin demo; cuts: retrieve handle=ab12cd34 lines=4-203]"
    );
}

#[test]
fn dropped_errors_are_restored_or_counted_and_the_true_share_is_reported() {
    let text = "a.c:1: error: slot 1\na.c:2: error: slot 2\na.c:3: error: no room\na.c:4: error: quoted\n";
    let shown = rendered(text, vec![keep(1, 1), Piece::Say("error: quoted".into())], 1000);
    assert_eq!((shown.critical_total, shown.critical_kept, shown.critical_restored), (4, 1, 2));
    assert!(shown.text.contains("[cut 2]\na.c:3: error: no room\na.c:4: error: quoted\n"), "{}", shown.text);
    assert!(shown.text.contains("; 1 more error line;"));
}

#[test]
fn one_failure_is_visible_in_the_middle_or_on_the_last_line() {
    for after in [500, 0] {
        let text = format!("{}test books::rounds ... FAILED\n{}", passes(500), passes(after));
        assert!(fit(&Original::of(&text), &frame(600)).text.contains("books::rounds ... FAILED"));
    }
}

#[test]
fn of_many_errors_the_distinct_ones_come_first_and_the_rest_are_counted() {
    let repeats: String = (0..5000).map(|slot| format!("error: slot {slot} is taken\n")).collect();
    let shown = fit(&Original::of(&format!("{repeats}error: the disk is full\n{repeats}")), &frame(1000));
    assert!(shown.text.contains("the disk is full"));
    assert!(shown.text.contains(&format!("; {} more error lines;", 10_001 - shown.critical_kept)));
}

#[test]
fn huge_line_fits_and_is_paged_between_characters() {
    for characters in [500_000, 1_100_000] {
        let text = "😀".repeat(characters);
        let original = Original::of(&text);
        let (first_page, lines) = page(&original, &frame(1001));
        assert_eq!(lines, 0);
        for shown in [first_page, fit(&original, &frame(1001))] {
            assert!(shown.text.len() <= 1001 && shown.body_bytes > 700);
            assert!(shown.text.ends_with(&format!("lines=1-1 offset={}]", shown.body_bytes)));
            assert_markers_cover_the_cuts(&shown.text, &text);
        }
    }
}

#[test]
fn errors_and_the_tail_beyond_the_window_are_shown() {
    let filler = |lines| format!("{}\n", ".".repeat(399)).repeat(lines);
    let text = format!("{}error: far out\n{}the end\n", filler(11_000), filler(3000));
    let original = std::sync::Arc::new(Original::of(&text));
    let plan = verify(vec![keep(1, 1)], &Excerpt::of(original.clone()), "demo", false, &Redactor::default())
        .unwrap();
    for shown in [render(&plan, &original, &frame(4000)), fit(&original, &frame(4000))] {
        assert!(shown.text.contains("\nerror: far out\n") && shown.text.contains("\nthe end\n"));
        assert_markers_cover_the_cuts(&shown.text, &text);
    }
}

#[test]
fn footer_names_the_readers_way_on_or_says_that_there_is_none() {
    let original = Original::of(&passes(100));
    assert!(
        fit(&original, &Frame { reader: Reader::Shell, ..frame(400) })
            .text
            .contains("cofferdam show ab12cd34 --lines ")
    );
    assert!(fit(&original, &Frame { handle: None, ..frame(400) }).text.ends_with("the cuts are gone]"));
}

#[test]
fn text_that_fits_is_its_own_page() {
    let (shown, lines) = page(&Original::of("a\r\nb"), &Frame { exit_code: None, ..frame(4) });
    assert_eq!((shown.text.as_str(), lines), ("a\r\nb", 2));
}

#[test]
fn stubs_and_pages_keep_the_budget_and_mark_every_cut() {
    let mut rng = fastrand::Rng::with_seed(4);
    for _ in 0..300 {
        let text = random_text(&mut rng);
        let original = Original::of(&text);
        let budget = if rng.bool() { rng.usize(..300) } else { rng.usize(..6000) };
        let (first_page, lines) = page(&original, &frame(budget));
        for shown in [&fit(&original, &frame(budget)), &first_page] {
            assert!(shown.text.len() <= budget);
            if budget >= 200 {
                assert_markers_cover_the_cuts(&shown.text, &text);
            }
        }
        let start: String = text.split_inclusive('\n').take(lines as usize).collect();
        assert!(budget < 200 || first_page.text.starts_with(&start));
    }
}

#[test]
fn markers_cover_exactly_what_any_plan_cuts() {
    let mut rng = fastrand::Rng::with_seed(5);
    for _ in 0..300 {
        let text = format!("error: first\n{}", random_text(&mut rng));
        let mut pieces = vec![keep(1, 1)];
        for line in 2..=text.lines().count() as u32 {
            match rng.u8(..10) {
                0 | 1 => pieces.push(keep(line, line)),
                2 => pieces.push(Piece::Say("a note\n[cut 1-2]".into())),
                _ => {}
            }
        }
        assert_markers_cover_the_cuts(&rendered(&text, pieces, rng.usize(..9000)).text, &text);
    }
}

#[test]
fn footer_suggests_the_largest_cut() {
    let shown = rendered(&passes(100), vec![keep(2, 2), keep(90, 90)], 1000);
    assert!(shown.text.ends_with("lines=3-89]"), "{}", shown.text);
}

#[test]
fn summary_of_a_window_says_how_far_it_goes() {
    let text = format!("{}\n", ".".repeat(1023)).repeat(5000);
    let shown = rendered(&text, vec![Piece::Say("4096 rows".into())], 1000);
    assert!(
        shown.text.contains("; ~ summary of lines 1-4096 and 4490-5000 by plugin demo;"),
        "{}",
        shown.text
    );
}
