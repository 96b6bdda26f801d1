//! `tour`, as a newcomer runs it.

use std::process::Command;

use crate::support::*;

fn is_empty(folder: &std::path::Path) -> bool {
    folder.read_dir().unwrap().next().is_none()
}

#[test]
fn the_tour_tells_its_story_in_plain_text_and_leaves_nothing() {
    let world = World::new();
    let told = Ran::from(world.command(["tour"]).env("TMPDIR", &world.outside).output().unwrap()).ok().stdout;
    let mut rest = told.as_str();
    for part in [
        "$ cofferdam call read path=.env",
        "may not read `.env`",
        "write notes.txt",
        "[cut ",
        "total_of_200_items ... FAILED",
        "$ cofferdam show ",
        "total_of_198_items ... ok",
        "DB_PASSWORD=",
        "REDACTED",
        "-ge 200 ]",
        "Restored `price.sh`",
        "-gt 200 ]",
        "digest: ",
        "$ cofferdam recall",
        "200 items",
    ] {
        rest = rest.split_once(part).unwrap_or_else(|| panic!("no `{part}`, or not in order:\n{told}")).1;
    }
    assert!(
        !told.contains(['\x1b', '{']) && !told.contains("made-up") && told.lines().count() < 100,
        "{told}"
    );
    assert!([&world.home, &world.workspace, &world.outside].into_iter().all(|folder| is_empty(folder)));
}

#[test]
fn a_shown_command_gives_the_shown_output_in_the_kept_project() {
    let world = World::new();
    let mut tour = world.command(["tour", "--keep", "--json"]);
    let steps = Ran::from(tour.env("TMPDIR", &world.outside).output().unwrap()).ok().json_lines();
    let [enter, variables] = [0, 1].map(|line| steps.last().unwrap()["kept"][line].as_str().unwrap());
    let read_back = steps.iter().find(|step| step["command"].to_string().contains("cofferdam show")).unwrap();
    let script = format!("{enter}\n{variables}\n{}", read_back["command"].as_str().unwrap());
    let repeated = Ran::from(Command::new("sh").args(["-c", &script]).output().unwrap()).ok();
    assert_eq!(repeated.stdout, read_back["output"]);
}

#[test]
fn each_command_has_a_manual_page_with_its_options() {
    let world = World::new();
    world.run(["man", "pages/man1"]).ok();
    assert!(world.read("pages/man1/cofferdam.1").contains("cofferdam\\-wrap(1)"));
    assert!(world.read("pages/man1/cofferdam-sessions-close.1").contains("no\\-memory"));
}
