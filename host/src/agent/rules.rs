//! Standing allow and deny rules, as pure decisions.

use std::path::{Path, PathBuf};

use crate::access::{Claim, Command, HostPattern};
use crate::config::Rule;

fn for_tool<'a>(rules: &'a [Rule], tool: &'a str) -> impl Iterator<Item = &'a Rule> + Clone {
    rules.iter().filter(move |rule| rule.tool.as_ref().is_none_or(|named| named == tool))
}

fn names_only_a_tool(rule: &Rule) -> bool {
    rule.tool.is_some() && rule.path.is_none() && rule.command.is_none() && rule.host.is_none()
}

/// Whether a rule's path is the claim's. A folder stands for everything below it.
fn names_path(rule: &Rule, claim: &Claim) -> bool {
    let Some((glob, claimed)) = rule.path.as_deref().zip(claim.path()) else { return false };
    let glob = glob.trim_start_matches("./").trim_end_matches('/');
    // The last ancestor of a path in the workspace is the empty one.
    let glob = globset::Glob::new(if glob == "." { "" } else { glob }).map(|glob| glob.compile_matcher());
    glob.is_ok_and(|glob| Path::new(claimed).ancestors().any(|path| glob.is_match(path)))
}

/// The rule's hosts and the claim's, when both name some.
fn hosts(rule: &Rule, claim: &Claim) -> Option<(HostPattern, HostPattern)> {
    Some((rule.host.as_deref()?.parse().ok()?, claim.host()?.parse().ok()?))
}

fn names_host(rule: &Rule, claim: &Claim) -> bool {
    hosts(rule, claim).is_some_and(|(named, claimed)| named.covers(&claimed))
}

/// Whether the rules allow one of a call's `claims`; `None` stands for an MCP server's call.
pub fn allow(rules: &[Rule], tool: &str, claims: &[Claim], claim: Option<&Claim>) -> bool {
    let mut rules = for_tool(rules, tool);
    let Some(command) = claim.and_then(Claim::command) else {
        let allows_place = |rule: &Rule| {
            claim.is_some_and(|claim| names_path(rule, claim) || names_host(rule, claim))
                && rule.command.is_none()
                && (rule.path.is_none() || claims.iter().any(|claim| names_path(rule, claim)))
                && (rule.host.is_none() || claims.iter().any(|claim| names_host(rule, claim)))
        };
        return rules.any(|rule| names_only_a_tool(rule) || allows_place(rule));
    };
    let loose_enough =
        |rule: &&Rule| rule.unconfined || !command.unconfined && (rule.network || !command.network);
    let rules = rules.filter(|rule| rule.path.is_none() && rule.host.is_none()).filter(loose_enough);
    let allowed = |words: &Vec<String>| {
        rules.clone().any(|rule| rule.command.as_deref().is_some_and(|prefix| starts_with(words, prefix)))
    };
    rules.clone().any(|rule| rule.command.is_none() || rule.command.as_ref() == Some(&command.line))
        || simple_commands(&command.line).is_some_and(|parts| !parts.is_empty() && parts.iter().all(allowed))
}

/// Whether a claim includes one of a rule's hosts, or is wide enough to change a rule's path.
fn reaches_place(rule: &Rule, claim: &Claim) -> bool {
    let (Claim::WriteTree(tree), Some(glob)) = (claim, &rule.path) else {
        return hosts(rule, claim).is_some_and(|(named, claimed)| named.overlaps(&claimed));
    };
    let fixed: PathBuf = glob
        .split('/')
        .take_while(|part| !part.contains(['*', '?', '[', '{']))
        .filter(|part| *part != ".")
        .collect();
    tree == "." || fixed.starts_with(tree) || Path::new(tree).starts_with(&fixed)
}

/// Whether a rule denies a call with these claims.
pub fn deny(rules: &[Rule], tool: &str, claims: &[Claim]) -> bool {
    let denies_command = |rule: &Rule, command: &Command| {
        // Unlike an allow rule, this matches wherever the words appear: `sudo rm`, `$(rm x)`.
        let separate = |c: char| c.is_whitespace() || ";&|()`<>{}".contains(c);
        let words = || {
            command
                .line
                .split(separate)
                .filter(|word| !word.is_empty())
                .map(|word| word.replace(['"', '\'', '\\'], ""))
                .collect::<Vec<_>>()
        };
        let appears = |prefix: &str| {
            let words = words();
            (0..words.len()).any(|start| starts_with(&words[start..], prefix))
        };
        rule.path.is_none()
            && rule.host.is_none()
            && (!rule.network || command.network || command.unconfined)
            && (!rule.unconfined || command.unconfined)
            && rule.command.as_deref().is_none_or(appears)
    };
    for_tool(rules, tool).any(|rule| {
        names_only_a_tool(rule) && !rule.network && !rule.unconfined
            || claims.iter().any(|claim| {
                claim.command().map_or_else(
                    || names_path(rule, claim) || reaches_place(rule, claim),
                    |command| denies_command(rule, command),
                )
            })
    })
}

fn starts_with(words: &[String], prefix: &str) -> bool {
    shlex::split(prefix).is_some_and(|prefix| !prefix.is_empty() && words.starts_with(&prefix))
}

/// The words of each command in a list or pipeline; `None` when the line can do more than run
/// them, by substitution, redirection to a file, a subshell or a comment that hides a quote.
fn simple_commands(line: &str) -> Option<Vec<Vec<String>>> {
    let (mut parts, mut part, mut quote) = (Vec::new(), String::new(), None);
    let mut rest = line;
    while let Some(c) = rest.chars().next() {
        let harmless = [" 2>&1", " 2>/dev/null", " >/dev/null"]
            .iter()
            .filter(|_| quote.is_none())
            .find_map(|text| rest.strip_prefix(text));
        if let Some(after) =
            harmless.filter(|after| after.is_empty() || after.starts_with([' ', ';', '|', '&', '\n']))
        {
            rest = after;
            continue;
        }
        rest = &rest[c.len_utf8()..];
        match (quote, c) {
            (Some(open), _) if open == c => quote = None,
            (Some('\''), _) => {}
            (_, '\\') => {
                let escaped = rest.chars().next().filter(|escaped| *escaped != '\n')?;
                rest = &rest[escaped.len_utf8()..];
                part.extend([c, escaped]);
                continue;
            }
            (_, '`') | (None, '<' | '>' | '(' | ')' | '#') => return None,
            (_, '$') if rest.starts_with(['(', '{', '[', '\'']) => return None,
            (None, '\'' | '"') => quote = Some(c),
            (None, ';' | '&' | '|' | '\n') => {
                parts.push(std::mem::take(&mut part));
                continue;
            }
            _ => {}
        }
        part.push(c);
    }
    parts.push(part);
    parts.iter().filter(|part| !part.trim().is_empty()).map(|part| shlex::split(part)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(line: &str, network: bool) -> Claim {
        Claim::Run(Command { line: line.into(), read_only: false, network, unconfined: false })
    }

    fn allows(rules: &[Rule], tool: &str, claim: Claim) -> bool {
        allow(rules, tool, std::slice::from_ref(&claim), Some(&claim))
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
    fn a_denied_command_is_found_anywhere_in_the_line() {
        let rules = commands(&["git push"]);
        for line in ["git push", "true && git  push -f", "echo $(git push)", "env git 'push'"] {
            assert!(deny(&rules, "shell", &[run(line, false)]), "{line}");
        }
        assert!(!deny(&rules, "shell", &[run("git pushd", false), Claim::Write("a".into())]));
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
            assert!(allow(&with_host, "sync", &claims, Some(claim)));
            assert!(!allows(&with_host, "sync", claim.clone()));
        }
    }
}
