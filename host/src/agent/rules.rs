//! Standing allow and deny rules, as pure decisions.

use crate::access::{Claim, Command, HostPattern};
use crate::config::Rule;

fn for_tool<'a>(rules: &'a [Rule], tool: &'a str) -> impl Iterator<Item = &'a Rule> + Clone {
    rules.iter().filter(move |rule| rule.tool.as_ref().is_none_or(|named| named == tool))
}

fn names_only_a_tool(rule: &Rule) -> bool {
    rule.tool.is_some() && rule.path.is_none() && rule.command.is_none() && rule.host.is_none()
}

/// Whether a rule's path or host is the claim's. A folder stands for everything below it.
fn names_place(rule: &Rule, claim: &Claim) -> bool {
    let path = |glob: &str, path: &str| {
        let glob = globset::GlobBuilder::new(glob.trim_start_matches("./").trim_end_matches('/'))
            .build()
            .map(|glob| glob.compile_matcher());
        glob.is_ok_and(|glob| std::path::Path::new(path).ancestors().any(|path| glob.is_match(path)))
    };
    let host = |rule: &str, host: &str| matches!((rule.parse::<HostPattern>(), host.parse()), (Ok(rule), Ok(host)) if rule.covers(&host));
    rule.path.as_deref().zip(claim.path()).is_some_and(|(glob, claimed)| path(glob, claimed))
        || rule.host.as_deref().zip(claim.host()).is_some_and(|(named, claimed)| host(named, claimed))
}

/// Whether the rules allow this claim of this tool; `None` stands for an MCP server's call.
pub fn allow(rules: &[Rule], tool: &str, claim: Option<&Claim>) -> bool {
    let mut rules = for_tool(rules, tool);
    let Some(command) = claim.and_then(Claim::command) else {
        return rules
            .any(|rule| names_only_a_tool(rule) || claim.is_some_and(|claim| names_place(rule, claim)));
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

/// Whether a claim is wide enough to include a rule's host, or to change a rule's path.
fn reaches_place(rule: &Rule, claim: &Claim) -> bool {
    match (claim, &rule.path, rule.host.as_deref().zip(claim.host())) {
        (Claim::WriteTree(tree), Some(glob), _) => {
            let fixed: std::path::PathBuf = glob
                .split('/')
                .take_while(|part| !part.contains(['*', '?', '[', '{']))
                .filter(|part| *part != ".")
                .collect();
            tree == "." || fixed.starts_with(tree) || std::path::Path::new(tree).starts_with(&fixed)
        }
        (_, _, Some((named, claimed))) => {
            matches!((named.parse::<HostPattern>(), claimed.parse()), (Ok(named), Ok(claimed)) if named.overlaps(&claimed))
        }
        _ => false,
    }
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
                    || names_place(rule, claim) || reaches_place(rule, claim),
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

    fn commands(prefixes: &[&str]) -> Vec<Rule> {
        prefixes.iter().map(|prefix| Rule { command: Some(prefix.to_string()), ..Rule::default() }).collect()
    }

    #[test]
    fn a_prefix_allows_that_command_and_nothing_beside_it() {
        let rules = commands(&["cargo test", "tail"]);
        for line in ["cargo test", "cargo  test -p 'a;b' 2>&1 | tail -5", "cargo test && cargo test x"] {
            assert!(allow(&rules, "shell", Some(&run(line, false))), "{line}");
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
            assert!(!allow(&rules, "shell", Some(&run(line, false))), "{line}");
        }
        assert!(!allow(&rules, "shell", Some(&run("cargo test", true))));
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
        assert!(allow(&rules, "write", Some(&Claim::Write("src/a/b.rs".into()))));
        assert!(!allow(&rules, "write", Some(&Claim::Write("src2/b.rs".into()))));
        assert!(!allow(&rules, "shell", Some(&run("ls src", false))));
        assert!(deny(&rules, "tidy", &[Claim::WriteTree(".".into())]));
        assert!(!deny(&rules, "tidy", &[Claim::WriteTree("docs".into())]));
    }
}
