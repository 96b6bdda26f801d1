//! Which commands print text to page, and where the commands of a chain end.

use super::*;

/// The number of lines of each section, and whether it is paged.
fn divide(line: &str, text: &str) -> Vec<(usize, bool)> {
    let sections = find(text, Some(line), Some(0), 16_000);
    sections.iter().map(|section| (section.lines.len(), section.is_paged)).collect()
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|n| line(n) + "\n").collect()
}

fn source() -> String {
    lines(10, |n| {
        format!("def step{n}(cart):\n    total = cart.sum({n})\n    if total:\n        return total\n")
    })
}

fn log() -> String {
    lines(40, |n| format!("10:00:{n:02} INFO job {n} is done"))
}

#[test]
fn source_is_paged_whatever_printed_it() {
    for line in [
        "cat a.js b.js",
        "sed -n 2200,2700p core.py",
        "cd . && cat -n f | head -300",
        "nl -ba a.ex | grep -C 10 'def step'",
        "git -C app show HEAD~2:src/cart.py",
        "bash -lc 'cat cart.py'",
        "for f in src/*.py; do echo \"== $f\"; cat $f; done",
        "find . -name '*.py' | xargs cat",
        "python3 - <<'END'\nprint(open('cart.py').read())\nls\nEND",
    ] {
        assert_eq!(divide(line, &source()), [(50, true)], "{line}");
    }
}

#[test]
fn logs_and_data_are_not_paged_whatever_printed_them() {
    for line in
        ["cat app.log", "tail -n 500 /var/log/syslog.1 | head", "cat run.txt", "cat trace.current", "./serve"]
    {
        assert_eq!(divide(line, &log()), [(40, false)], "{line}");
    }
    assert_eq!(divide("cat > a.py <<END\nx = 1\nEND\npython a.py", &log()), [(40, false)]);
    assert_eq!(divide("cat rows.csv | head -90", &lines(90, |n| format!("{n},a"))), [(90, false)]);
}

#[test]
fn each_command_of_a_chain_gets_its_own_lines() {
    let history = lines(3, |n| format!("commit {n:040x}\nAuthor: A\n\n    Step {n}\n"));
    let status = "On branch main\nUntracked files:\n\tnotes.md\n";
    assert_eq!(divide("git log && git status", &format!("{history}{status}")), [(15, false), (3, false)]);
    assert_eq!(divide("git log && git status", status), [(3, false)]);

    let run = format!("=== test session starts ===\n{}E   assert 1 == 2\n", source());
    assert_eq!(divide("cat cart.py; pytest", &(source() + &run)), [(50, true), (52, false)]);
    assert_eq!(divide("cat app.log cart.py", &(log() + &source())), [(40, false), (50, true)]);

    let text = format!("{}--- next\n{}", log(), log());
    assert_eq!(divide("./a; echo '--- next'; ./b", &text), [(40, false), (1, true), (40, false)]);
    let text = lines(5, |n| format!("src/a.rs:{n}:    go();")) + &lines(4, |n| format!("b{n}.rs"));
    assert_eq!(divide("grep -rn go src; ls src", &text), [(5, false), (4, true)]);
}

#[test]
fn sections_cover_any_output_in_order() {
    let commands =
        ["cat a.py", "ls", "git diff", "echo x", "make", "rg é", "git status -s", "cat a.csv", "(", "'"];
    let forms = ["x", "", "é = 1;", "a.c:1: é", "+é", "?? é", "10:00:00 é", "1,2", "diff é", "-é-"];
    let mut random = fastrand::Rng::with_seed(21);
    for _ in 0..500 {
        let line: Vec<_> = (0..random.usize(..6)).map(|_| commands[random.usize(..commands.len())]).collect();
        let text: Vec<_> = (0..random.usize(1..30)).map(|_| forms[random.usize(..forms.len())]).collect();
        let sections = divide(&line.join("; "), &(text.join("\n") + "\n"));
        assert_eq!(sections.iter().map(|(count, _)| count).sum::<usize>(), text.len(), "{line:?}");
    }
}
