//! Parses git's config files, as `git-config(1)` describes them.

use std::collections::HashSet;
use std::iter::Peekable;
use std::str::Chars;

/// Settings that cannot make git run a program. A `*` stands for any subsection or name.
const HARMLESS: &str = "core.repositoryformatversion core.filemode core.bare core.logallrefupdates \
    core.ignorecase core.precomposeunicode core.symlinks core.autocrlf core.eol core.safecrlf core.quotepath \
    core.sparsecheckout core.sparsecheckoutcone user.name user.email branch.* remote.*.url remote.*.pushurl \
    remote.*.fetch remote.*.tagopt remote.*.promisor remote.*.partialclonefilter \
    submodule.active submodule.*.url submodule.*.active extensions.objectformat extensions.refstorage \
    init.defaultbranch pull.rebase pull.ff push.default push.autosetupremote commit.gpgsign tag.gpgsign gc.auto \
    maintenance.auto lfs.repositoryformatversion advice.* color.*";

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Setting {
    /// As in `remote.origin.url`. All but the subsection is in lower case.
    pub key: String,
    pub value: String,
}

impl Setting {
    fn is_harmless(&self) -> bool {
        HARMLESS.split_ascii_whitespace().any(|pattern| match pattern.split_once('*') {
            Some((start, end)) => self.key.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
            None => self.key == pattern,
        })
    }

    /// Whether it says where `git push` sends.
    fn is_destination(&self) -> bool {
        self.key.ends_with("url") || self.key.ends_with("remote")
    }

    pub(super) fn is_include(&self) -> bool {
        self.key == "include.path" || self.key.starts_with("includeif.") && self.key.ends_with(".path")
    }
}

/// Whether git runs the same programs with the config `after` as with `before`, and pushes to the same places.
pub fn is_harmless_change(before: &[u8], after: &[u8]) -> bool {
    // Git ends a key at a NUL.
    if after.contains(&0) {
        return false;
    }
    let (before, after) = (parse_config(before), parse_config(after));
    let risky = |settings: &[Setting]| -> Vec<_> {
        settings.iter().filter(|setting| !setting.is_harmless()).cloned().collect()
    };
    let old_settings: HashSet<&Setting> = before.iter().collect();
    let new_settings: HashSet<&Setting> = after.iter().collect();
    let old_keys: HashSet<&str> = before.iter().map(|old| old.key.as_str()).collect();
    let old_remotes: HashSet<&str> =
        before.iter().filter(|old| old.key.ends_with(".remote")).map(|old| old.value.as_str()).collect();
    let redirects = |new: &Setting| {
        let overrides = new.key.contains(".push") || old_keys.contains(new.key.as_str());
        let is_usual = ["origin", "."].contains(&&*new.value) || old_remotes.contains(new.value.as_str());
        let leads_elsewhere = new.key.ends_with(".remote") && !is_usual && !before.is_empty();
        new.is_destination() && (overrides || leads_elsewhere) && !old_settings.contains(new)
    };
    // Otherwise a remote could be removed, and added again with another address.
    let is_dropped =
        |old: &Setting| old.key.starts_with("remote.") && old.is_destination() && !new_settings.contains(old);
    risky(&before) == risky(&after) && !after.iter().any(redirects) && !before.iter().any(is_dropped)
}

/// The settings of one file, in order. Text that git would refuse gives a setting with an empty key.
pub fn parse_config(bytes: &[u8]) -> Vec<Setting> {
    let text = String::from_utf8_lossy(bytes).replace("\r\n", "\n");
    let mut rest = text.trim_start_matches('\u{feff}').chars().peekable();
    let (mut section, mut settings) = (String::new(), Vec::new());
    while let Some(first) = rest.next() {
        match first {
            '#' | ';' => drop(rest.find(|c| *c == '\n')),
            '[' => section = header(&mut rest),
            _ if first.is_ascii_whitespace() => {}
            _ if first.is_ascii_alphabetic() => {
                let name = std::iter::from_fn(|| rest.next_if(|c| c.is_ascii_alphanumeric() || *c == '-'));
                let name = String::from_iter([first].into_iter().chain(name)).to_ascii_lowercase();
                while rest.next_if(|c| matches!(c, ' ' | '\t')).is_some() {}
                let value = if rest.next_if_eq(&'=').is_some() { value(&mut rest) } else { "true".into() };
                settings.push(Setting { key: format!("{section}.{name}"), value });
            }
            _ => settings.push(Setting { key: String::new(), value: value(&mut rest) }),
        }
    }
    settings
}

/// Reads `section]` or `section "subsection"]`.
fn header(rest: &mut Peekable<Chars>) -> String {
    let (mut name, mut is_quoted) = (String::new(), false);
    while let Some(c) = rest.next() {
        match (is_quoted, c) {
            (false, ']') | (_, '\n') => break,
            (false, '"') => {
                is_quoted = true;
                name.push('.');
            }
            (false, ' ' | '\t') => {}
            (false, _) => name.push(c.to_ascii_lowercase()),
            (true, '"') => is_quoted = false,
            (true, '\\') => name.extend(rest.next()),
            (true, _) => name.push(c),
        }
    }
    name
}

fn value(rest: &mut Peekable<Chars>) -> String {
    let (mut value, mut spaces, mut is_quoted) = (String::new(), String::new(), false);
    while let Some(c) = rest.next().filter(|c| *c != '\n') {
        if !is_quoted && matches!(c, '#' | ';') {
            rest.find(|c| *c == '\n');
            break;
        }
        if !is_quoted && c.is_ascii_whitespace() {
            if !value.is_empty() {
                spaces.push(c);
            }
            continue;
        }
        value.push_str(&std::mem::take(&mut spaces));
        match c {
            '"' => is_quoted = !is_quoted,
            '\\' => match rest.next() {
                None | Some('\n') => {}
                Some('n') => value.push('\n'),
                Some('t') => value.push('\t'),
                Some('b') => value.push('\u{8}'),
                Some(other) => value.push(other),
            },
            _ => value.push(c),
        }
    }
    value
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_are_those_that_git_reads() {
        let text = "\u{feff}# a comment \\\n[Core] hooksPath = \"my \\\"hooks\" ; why\r\n\tbare\n\
            [remote \"A]\\\"b\"]\nurl = one\\\n two # three \\\n[user]name=x\n[branch.Main]\nremote=a\\tb";
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        let mut git = std::process::Command::new("git");
        let listed = git.args(["config", "--list", "--file"]).arg(file.path()).output().unwrap().stdout;
        let listed = String::from_utf8(listed).unwrap().replace("bare\n", "bare=true\n");
        let parsed = parse_config(text.as_bytes());
        let parsed: String = parsed.iter().map(|Setting { key, value }| format!("{key}={value}\n")).collect();
        assert_eq!(parsed, listed);
    }

    #[test]
    fn a_new_remote_is_harmless_and_a_new_address_is_not() {
        let before = "[core]pager=less\n[remote \"origin\"]url=a\n[branch \"main\"]remote=origin\n";
        let harmless = |after: String| is_harmless_change(before.as_bytes(), after.as_bytes());
        assert!(
            harmless(format!("{before}[remote \"fork\"]url=b")) && harmless(before.replace("main", "trunk"))
        );
        for added in [
            "[remote \"origin\"]pushurl=b",
            "[remote \"origin\"]mirror",
            "[branch \"b\"]remote=b",
            "[remote \"a.b\0\"]url=c",
        ] {
            assert!(!harmless(format!("{before}{added}")), "{added}");
        }
        for (old, new) in [("url=a", "url=b"), ("url=a", ""), ("=origin", "=b"), ("less", "sh")] {
            assert!(!harmless(before.replace(old, new)), "{old}");
        }
    }

    #[test]
    fn a_config_with_many_settings_is_compared_in_linear_time() {
        let remote = |number: usize| format!("[remote \"r{number}\"]url=a\n");
        let before = (0..40_000).map(remote).collect::<Vec<_>>().concat();
        assert!(is_harmless_change(before.as_bytes(), format!("{before}[user]name=x").as_bytes()));
    }

    #[test]
    fn only_known_settings_are_harmless() {
        let harmless = |text: &str| parse_config(text.as_bytes()).iter().all(Setting::is_harmless);
        assert!(harmless("[remote \"origin\"]\nurl = x\n[branch \"main\"]\nmerge = y"));
        for text in ["[core]fsmonitor=x", "[remote \"a.url\"]uploadpack=x", "[include]path=x", "?"] {
            assert!(!harmless(text), "{text}");
        }
    }
}
