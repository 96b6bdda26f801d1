//! Evaluates the config's allow and deny rules. These are pure functions of the rules and a call's claims.

use std::path::{Path, PathBuf};

use globset::{Glob, GlobSet};
use serde::{Deserialize, Serialize};

use super::{Claim, Command, HostPattern, ShellLine, command_words};

const MAX_PATH_BYTES: usize = 1024;

/// An allow or deny rule. For an allow rule, every field that is set must match. A deny rule with `path` or
/// `host` blocks that path or host whatever else is set; only `tool` narrows it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rule {
    pub tool: Option<String>,
    /// A glob, relative to the workspace.
    pub path: Option<String>,
    /// The first words of a command.
    pub command: Option<String>,
    pub host: Option<String>,
    pub network: bool,
    pub unconfined: bool,
}

impl Rule {
    /// Says what is wrong with a rule that could never match as the user meant it.
    pub fn check(&self) -> Result<(), String> {
        let names_something =
            [&self.tool, &self.path, &self.command, &self.host].iter().any(|field| field.is_some());
        if !(names_something || self.network || self.unconfined) {
            return Err("a rule needs `tool`, `path`, `command` or `host`".into());
        }
        if let Some(path) = &self.path {
            if path.len() > MAX_PATH_BYTES {
                return Err(format!("a path has {MAX_PATH_BYTES} bytes at most"));
            }
            Glob::new(path).map_err(|cause| cause.to_string())?;
        }
        if let Some(host) = &self.host {
            normalised(host).parse::<HostPattern>().map_err(|cause| format!("`{host}`: {cause}"))?;
        }
        let is_dash = |c: char| matches!(c, '\u{2010}'..='\u{2015}' | '\u{2212}');
        match self.command_words().into_iter().find(|word| word.starts_with(is_dash)) {
            Some(word) => Err(format!("`{word}` starts with a typographic dash; write `-` or `--`")),
            None => Ok(()),
        }
    }

    fn command_words(&self) -> Vec<String> {
        ShellLine::split(&normalised(self.command.as_deref().unwrap_or_default())).commands.concat()
    }
}

/// Normalises text that was pasted from a web page or a word processor: removes invisible characters, and
/// turns no-break spaces and curly quotes into their ASCII forms.
fn normalised(text: &str) -> String {
    let plain = text.chars().filter_map(|c| match c {
        '\u{ad}'
        | '\u{200b}'..='\u{200f}'
        | '\u{202a}'..='\u{202e}'
        | '\u{2060}'..='\u{2069}'
        | '\u{feff}' => None,
        '\u{2018}' | '\u{2019}' => Some('\''),
        '\u{201c}' | '\u{201d}' => Some('"'),
        c if c.is_whitespace() && !c.is_ascii() => Some(' '),
        c => Some(c),
    });
    plain.collect::<String>().trim().to_owned()
}

fn for_tool<'a>(rules: &'a [Rule], tool: &'a str) -> impl Iterator<Item = &'a Rule> + Clone {
    rules.iter().filter(move |rule| rule.tool.as_ref().is_none_or(|named| normalised(named) == tool))
}

pub fn named_tool(rule: &Rule) -> Option<String> {
    rule.tool.as_deref().map(normalised)
}

fn names_only_a_tool(rule: &Rule) -> bool {
    rule.tool.is_some() && rule.path.is_none() && rule.command.is_none() && rule.host.is_none()
}

/// The workspace itself becomes the empty glob, as the last ancestor of a path in it is the empty one.
fn trimmed(glob: &str) -> &str {
    match glob.trim_start_matches("./").trim_end_matches('/') {
        "." => "",
        glob => glob,
    }
}

/// Whether a rule's path is the claim's. A folder stands for everything below it.
fn names_path(rule: &Rule, claim: &Claim) -> bool {
    let Some((written, claimed)) = rule.path.as_deref().zip(claim.path()) else { return false };
    let matches = |glob: &str| {
        let glob = Glob::new(trimmed(glob)).map(|glob| glob.compile_matcher());
        glob.is_ok_and(|glob| Path::new(claimed).ancestors().any(|path| glob.is_match(path)))
    };
    // A file's name may really hold a no-break space, so both spellings count.
    let normal = normalised(written);
    matches(written) || normal != written && !normal.is_empty() && matches(&normal)
}

/// The rule's hosts and the claim's, when both name some.
fn hosts(rule: &Rule, claim: &Claim) -> Option<(HostPattern, HostPattern)> {
    Some((normalised(rule.host.as_deref()?).parse().ok()?, claim.host()?.parse().ok()?))
}

fn names_host(rule: &Rule, claim: &Claim) -> bool {
    hosts(rule, claim).is_some_and(|(named, claimed)| named.covers(&claimed))
}

/// Whether the rules allow one of a call's `claims`; `None` stands for an MCP server's call.
pub fn allow(rules: &[Rule], tool: &str, claims: &[Claim], claim: Option<&Claim>, workspace: &Path) -> bool {
    let mut rules = for_tool(rules, tool);
    let Some(command) = claim.and_then(Claim::command) else {
        let allows_path_or_host = |rule: &Rule| {
            claim.is_some_and(|claim| names_path(rule, claim) || names_host(rule, claim))
                && rule.command.is_none()
                && (rule.path.is_none() || claims.iter().any(|claim| names_path(rule, claim)))
                && (rule.host.is_none() || claims.iter().any(|claim| names_host(rule, claim)))
        };
        return rules.any(|rule| names_only_a_tool(rule) || allows_path_or_host(rule));
    };
    let permits_flags =
        |rule: &&Rule| rule.unconfined || !command.unconfined && (rule.network || !command.network);
    let rules = rules.filter(|rule| rule.path.is_none() && rule.host.is_none()).filter(permits_flags);
    if rules.clone().any(|rule| rule.command.is_none() || rule.command.as_ref() == Some(&command.line)) {
        return true;
    }
    // A rule that names several commands is no prefix: it allows only the exact line, checked above.
    let prefixes: Vec<_> = rules
        .map(|rule| ShellLine::split(&normalised(rule.command.as_deref().unwrap_or_default())))
        .filter(|prefix| prefix.is_simple && prefix.commands.len() == 1)
        .collect();
    let allowed = |words: &Vec<String>| prefixes.iter().any(|prefix| words.starts_with(&prefix.commands[0]));
    let line = ShellLine::split(&command.line);
    let mut needed = command_words::needing_a_rule(&line, workspace).peekable();
    line.is_simple && needed.peek().is_some() && needed.all(allowed)
}

/// Whether a rule allows a claim on an autorun file. It must name such a file itself: `is_autorun` says which
/// paths do.
pub fn allow_autorun(rules: &[Rule], tool: &str, claim: &Claim, is_autorun: impl Fn(String) -> bool) -> bool {
    for_tool(rules, tool).filter(|rule| rule.command.is_none() && rule.host.is_none()).any(|rule| {
        names_path(rule, claim) && rule.path.as_deref().is_some_and(|glob| is_autorun(normalised(glob)))
    })
}

/// Whether a deny rule names one of these hosts.
pub fn deny_host(rules: &[Rule], tool: &str, host: &HostPattern) -> bool {
    for_tool(rules, tool).any(|rule| overlaps_path_or_host(rule, &Claim::NetWrite(host.to_string())))
}

/// The paths that deny rules close to one tool.
#[derive(Debug, Clone, Default)]
pub struct DeniedPaths {
    pub globs: Vec<String>,
    matcher: GlobSet,
}

impl DeniedPaths {
    pub fn new(rules: &[Rule], tool: &str) -> Self {
        let written = for_tool(rules, tool).filter_map(|rule| rule.path.as_deref());
        let globs = written.flat_map(|glob| [glob.to_owned(), normalised(glob)]);
        let mut globs: Vec<String> = globs.map(|glob| trimmed(&glob).into()).collect();
        globs.dedup();
        let matcher = GlobSet::new(globs.iter().filter_map(|glob| Glob::new(glob).ok())).unwrap_or_default();
        Self { globs, matcher }
    }

    /// A path in the workspace is relative to it.
    pub fn covers(&self, path: &Path) -> bool {
        !self.globs.is_empty() && path.ancestors().any(|path| self.matcher.is_match(path))
    }
}

/// Whether a claim includes one of a rule's hosts, or is wide enough to change a rule's path.
fn overlaps_path_or_host(rule: &Rule, claim: &Claim) -> bool {
    let (Claim::WriteTree(tree), Some(glob)) = (claim, &rule.path) else {
        return hosts(rule, claim).is_some_and(|(named, claimed)| named.overlaps(&claimed));
    };
    [glob.clone(), normalised(glob)].iter().any(|glob| {
        let fixed: PathBuf = glob
            .split('/')
            .take_while(|part| !part.contains(['*', '?', '[', '{']))
            .filter(|part| *part != ".")
            .collect();
        tree == "." || fixed.starts_with(tree) || Path::new(tree).starts_with(&fixed)
    })
}

/// Whether a rule denies a call with these claims.
pub fn deny(rules: &[Rule], tool: &str, claims: &[Claim]) -> bool {
    let denies_command = |rule: &Rule, command: &Command| {
        // Unlike an allow rule, this matches wherever the words appear: `sudo rm`, `$(rm x)`.
        let appears = |denied: &str| command_words::appears(denied, &command.line);
        rule.path.is_none()
            && rule.host.is_none()
            && (!rule.network || command.network || command.unconfined)
            && (!rule.unconfined || command.unconfined)
            && rule.command.as_deref().is_none_or(|written| appears(written) || appears(&normalised(written)))
    };
    for_tool(rules, tool).any(|rule| {
        names_only_a_tool(rule) && !rule.network && !rule.unconfined
            || claims.iter().any(|claim| {
                claim.command().map_or_else(
                    || names_path(rule, claim) || overlaps_path_or_host(rule, claim),
                    |command| denies_command(rule, command),
                )
            })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_of_the_workspace_denies_the_files_in_it() {
        for path in [".", "./"] {
            let denied = DeniedPaths::new(&[Rule { path: Some(path.into()), ..Rule::default() }], "search");
            assert!(
                denied.covers(Path::new("src/a.rs")) && !denied.covers(Path::new("/etc/hosts")),
                "{path}"
            );
        }
    }

    fn run(line: &str, network: bool) -> Claim {
        Claim::Run(Command { line: line.into(), read_only: false, network, unconfined: false })
    }

    fn allows(rules: &[Rule], tool: &str, claim: Claim) -> bool {
        allow(rules, tool, std::slice::from_ref(&claim), Some(&claim), Path::new("/w"))
    }

    fn commands(prefixes: &[&str]) -> Vec<Rule> {
        prefixes.iter().map(|prefix| Rule { command: Some(prefix.to_string()), ..Rule::default() }).collect()
    }

    #[test]
    fn a_prefix_allows_that_command_and_nothing_beside_it() {
        let rules = commands(&["cargo test", "tail"]);
        for line in ["cargo test", "cargo  test -p 'a;b' 2>&1 | tail -5", "cargo test && cargo test x"] {
            assert!(allows(&rules, "shell", run(line, false)), "{line}");
        }
        for line in [
            "cargo test; rm x",
            "cargo test & rm x",
            "cargo test\nrm x",
            "cargo tester",
            "cargo test $(rm x)",
            "cargo test \"`rm x`\"",
            "cargo test > f",
            "cargo test >/dev/null.x",
            "X=1 cargo test",
            "cargo test #'\nrm x #'",
            "cargo test \\'; rm x \\'",
            "",
        ] {
            assert!(!allows(&rules, "shell", run(line, false)), "{line}");
        }
        assert!(!allows(&rules, "shell", run("cargo test", true)));
    }

    #[test]
    fn entering_the_workspace_and_filtering_a_pipe_need_no_rule_of_their_own() {
        let allowed = |line: &str| allows(&commands(&["cargo test"]), "shell", run(line, false));
        for line in ["cd /w && cargo test 2>&1 | tail -5", "cd a/b; cargo test | grep -v ok | wc -l"] {
            assert!(allowed(line), "{line}");
        }
        for start in ["cd /", "cd ..", "cd", "cd ~", "cd $X", "cd -", "cd a && cd ../..", "tail -5"] {
            assert!(!allowed(&format!("{start} && cargo test")), "{start}");
        }
        for filter in ["tail .env", "grep a .env", "grep -r a", "grep -f .env", "grep $X", "grep .e*", "sh"] {
            assert!(!allowed(&format!("cargo test | {filter}")), "{filter}");
        }
    }

    #[test]
    fn a_denied_command_is_found_in_its_other_spellings() {
        let rules = commands(&["git push", "rm -rf"]);
        let denied = |line| deny(&rules, "shell", &[run(line, false)]);
        for line in [
            "git -C . push",
            "/usr/bin/git -c a=b --no-pager push",
            "/bin/rm -rf x",
            "rm -fr x",
            "rm x -R -v -f",
            "rm --force --recursive x",
            "sh -c 'cd a; sudo rm -r -f x'",
        ] {
            assert!(denied(line), "{line}");
        }
        for line in ["git commit -m push", "git stash push", "rm -r x; ls -f", "rm -f x", "farm -rf"] {
            assert!(!denied(line), "{line}");
        }
    }

    #[test]
    fn a_denied_command_is_found_anywhere_in_the_line() {
        let rules = commands(&["git push"]);
        for line in ["git push", "true && git  push -f", "echo $(git push)", "env git 'push'"] {
            assert!(deny(&rules, "shell", &[run(line, false)]), "{line}");
        }
        assert!(!deny(&rules, "shell", &[run("git pushd", false), Claim::Write("a".into())]));
    }

    #[test]
    fn a_rule_that_was_copied_from_a_page_still_denies() {
        for typed in ["git\u{a0}push", "git\u{3000} push\u{200b}", "\u{feff}git \u{201c}push\u{201d}"] {
            for line in ["git push", "git \\\n  push", "sh -c 'git push'"] {
                assert!(deny(&commands(&[typed]), "shell", &[run(line, false)]), "{typed:?} {line:?}");
            }
        }
        assert!(deny(&commands(&["rm a\u{2019}s"]), "shell", &[run("rm a\u{2019}s", false)]));
        let (tool, path) = (Some("write\u{a0}".into()), Some("my\u{a0}notes".into()));
        let rules = [Rule { tool, path, ..Rule::default() }];
        for path in ["my notes/a", "my\u{a0}notes/a"] {
            assert!(deny(&rules, "write", &[Claim::Write(path.into())]), "{path:?}");
        }
        assert!(commands(&["rm \u{2013}rf"])[0].check().unwrap_err().contains("typographic dash"));
        assert!(!allows(&commands(&["git push"]), "shell", run("git\u{a0}push", false)));
    }

    #[test]
    fn a_path_rule_covers_what_is_below_it_and_no_command() {
        let rules = [Rule { path: Some("src/".into()), ..Rule::default() }];
        assert!(allows(&rules, "write", Claim::Write("src/a/b.rs".into())));
        assert!(!allows(&rules, "write", Claim::Write("src2/b.rs".into())));
        assert!(!allows(&rules, "shell", run("ls src", false)));
        assert!(deny(&rules, "tidy", &[Claim::WriteTree(".".into())]));
        assert!(!deny(&rules, "tidy", &[Claim::WriteTree("docs".into())]));
    }

    #[test]
    fn a_dot_stands_for_the_whole_workspace_and_no_more() {
        let rules = [Rule { path: Some(".".into()), ..Rule::default() }];
        assert!(deny(&rules, "write", &[Claim::Write("src/a.rs".into())]));
        assert!(allows(&rules, "write", Claim::Write("a".into())));
        assert!(!allows(&rules, "write", Claim::Write("/etc/a".into())));
    }

    #[test]
    fn a_rule_allows_nothing_until_all_its_fields_match() {
        let path = Rule { path: Some("src".into()), ..Rule::default() };
        let claims = [Claim::Write("src/a".into()), Claim::NetWrite("example.com".into())];
        let with_command = [Rule { command: Some("cargo fmt".into()), ..path.clone() }];
        assert!(!allows(&with_command, "write", claims[0].clone()));
        let with_host = [Rule { host: Some("example.com".into()), ..path }];
        for claim in &claims {
            assert!(allow(&with_host, "sync", &claims, Some(claim), Path::new("/w")));
            assert!(!allows(&with_host, "sync", claim.clone()));
        }
    }
}
