//! The *scope* of a transformer: the outputs that its `shape:` grants let it see and shorten.

use std::fmt;
use std::str::FromStr;

use super::ShellLine;

/// The outputs that one `shape:` grant names.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum OutputScope {
    /// `shape:*`
    All,
    /// `shape:tool:NAME`
    Tool(String),
    /// `shape:WORDS`: the commands that start with these words.
    Command(Vec<String>),
}

impl OutputScope {
    /// The commands that start with these words, as a route in the config gives them.
    pub fn command(words: &str) -> Self {
        Self::Command(words.split_whitespace().map(str::to_owned).collect())
    }

    fn includes(&self, tool: &str, command: Option<&[String]>) -> bool {
        match self {
            Self::All => true,
            Self::Tool(name) => name == tool,
            Self::Command(words) => command.is_some_and(|command| command.starts_with(words)),
        }
    }

    /// The outputs in plain words.
    pub fn describe(&self) -> String {
        match self {
            Self::All => "every output".into(),
            Self::Tool(name) => format!("the output of the tool `{name}`"),
            Self::Command(words) => format!("the output of commands that start with `{}`", words.join(" ")),
        }
    }
}

impl FromStr for OutputScope {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        if text == "*" {
            return Ok(Self::All);
        }
        if let Some(name) = text.strip_prefix("tool:") {
            let is_name =
                !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
            return if is_name { Ok(Self::Tool(name.into())) } else { Err("it needs the name of a tool") };
        }
        if text.is_empty() {
            return Err("it needs the first words of a command, `tool:NAME` or `*`");
        }
        if text.contains(|c: char| "*?;&|()<>`$\"'\\".contains(c) || c.is_control() && !c.is_whitespace()) {
            return Err("give only the first words of one command, with no wildcard, quote or operator");
        }
        Ok(Self::command(text))
    }
}

impl fmt::Display for OutputScope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => f.write_str("*"),
            Self::Tool(name) => write!(f, "tool:{name}"),
            Self::Command(words) => f.write_str(&words.join(" ")),
        }
    }
}

/// What printed an output, in the form that scopes are matched against.
#[derive(Debug)]
pub struct OutputSource<'a> {
    tool: &'a str,
    /// The words of each command that can print.
    commands: Vec<Vec<String>>,
    /// Nothing but `commands` printed. False when the line has a substitution, a subshell or the like.
    is_known: bool,
}

impl<'a> OutputSource<'a> {
    /// `line` is the shell line, if the whole output is that line's.
    pub fn new(tool: &'a str, line: Option<&str>) -> Self {
        let line = ShellLine::split(line.unwrap_or_default());
        let commands: Vec<_> = line.printing_commands().map(<[String]>::to_vec).collect();
        Self { tool, is_known: line.is_simple && !commands.is_empty(), commands }
    }

    /// Whether every part that prints is in one of the scopes.
    pub fn is_within<'s>(&self, scopes: impl Iterator<Item = &'s OutputScope> + Clone) -> bool {
        let is_covered = |command| scopes.clone().any(|scope| scope.includes(self.tool, command));
        is_covered(None) || self.is_known && self.commands.iter().all(|command| is_covered(Some(command)))
    }

    /// Whether any part that prints is in the scope.
    pub fn overlaps(&self, scope: &OutputScope) -> bool {
        scope.includes(self.tool, None)
            || self.commands.iter().any(|command| scope.includes(self.tool, Some(command)))
    }

    /// Whether the first part that prints is in the scope.
    pub fn starts_in(&self, scope: &OutputScope) -> bool {
        scope.includes(self.tool, self.commands.first().map(Vec::as_slice))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_within(scopes: &[&str], tool: &str, line: Option<&str>) -> bool {
        let scopes: Vec<OutputScope> = scopes.iter().map(|scope| scope.parse().unwrap()).collect();
        OutputSource::new(tool, line).is_within(scopes.iter())
    }

    #[test]
    fn parts_that_print_nothing_of_their_own_need_no_scope() {
        for line in [
            "terraform plan",
            "TF_LOG=1 terraform  'plan' -out x 2>&1",
            "set -euo pipefail; cd infra && export A=1 && terraform plan || true",
            "terraform plan | tail -n 50",
            "terraform plan |& head -20 | cat",
            "terraform plan && make plan",
        ] {
            assert!(is_within(&["terraform plan", "make plan"], "shell", Some(line)), "{line}");
        }
    }

    #[test]
    fn any_other_part_that_can_print_takes_the_output_out_of_scope() {
        for line in [
            "terraform apply",
            "terraform planner",
            "./terraform plan",
            "./a=b/run terraform plan",
            "echo terraform plan",
            "cd infra",
            "terraform plan; cat notes",
            "terraform plan\ncat notes",
            "terraform plan & cat notes",
            "cat notes | terraform plan",
            "terraform plan | tail notes",
            "terraform plan | tail -n 5 7",
            "terraform plan | cat - notes",
            "terraform plan || head -5",
            "terraform plan | tail <notes",
            "terraform plan $(cat notes >&2)",
            "terraform plan \"`cat notes`\"",
            "terraform plan && export",
            "terraform plan && set",
            "terraform plan && cd -",
            "terraform plan && . ./notes",
        ] {
            assert!(!is_within(&["terraform plan"], "shell", Some(line)), "{line}");
        }
        assert!(!is_within(&["terraform plan"], "search", None));
    }

    #[test]
    fn tool_scope_and_full_scope_cover_any_line() {
        assert!(is_within(&["tool:shell"], "shell", Some("a $(b)")) && is_within(&["*"], "search", None));
        assert!(!is_within(&["tool:fetch"], "shell", Some("fetch")) && !is_within(&[], "shell", Some("a")));
    }
}
