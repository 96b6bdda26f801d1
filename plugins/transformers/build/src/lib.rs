//! Shortens the output of compilers, tests, linters and installers. Only known noise is cut.

mod diagnostic;
mod noise;
mod pytest;
mod report;
#[cfg(test)]
mod tests;

use cofferdam_sdk::{Origin, Plan, Transformer};
use transformer_lines::{Draft, fits, is_diff, is_pass, is_progress, programs, split, texts};

use report::Detail;

const BUILDERS: &[&str] = &[
    "cargo", "rustc", "pytest", "jest", "vitest", "mocha", "tsc", "eslint", "gcc", "g++", "cc", "clang",
    "clang++", "make", "cmake", "ninja", "go", "javac", "mvn", "mvnw", "gradle", "gradlew", "ruff", "mypy",
    "flake8", "pylint", "pip", "pip3", "npm", "pnpm", "yarn", "apt", "apt-get", "dotnet",
];

struct Build;

impl Transformer for Build {
    fn rank(sample: &str, origin: &Origin) -> u8 {
        if is_diff(sample) {
            return 0;
        }
        let lines = texts(&split(sample), origin);
        let noise = lines.iter().filter(|line| is_pass(line) || is_progress(line)).count();
        let diagnostics: usize = diagnostic::find(&lines, &[]).iter().map(|found| found.lines.len()).sum();
        let known = noise + diagnostics;
        let builder = programs(origin).iter().any(|program| BUILDERS.contains(program));
        // `cargo run` and `npm start` print logs, so the command alone is not enough.
        match (known * 4 >= lines.len() && known > 0, builder) {
            (true, true) => 255,
            (true, false) => 210,
            _ if builder || known >= 3 || sample.contains("= FAILURES =") => 120,
            _ => 0,
        }
    }

    fn plan(text: &str, origin: &Origin, budget: usize) -> Option<Plan> {
        let lines = split(text);
        let last = lines.iter().rposition(|line| !line.trim().is_empty())?;
        let mut base = Draft::new(&lines).keeping_critical(origin);
        base.show(0..lines.len());
        let texts = texts(&lines, origin);
        noise::cut(&texts, &mut base);
        base.show(last..lines.len());
        let failures = pytest::shorten(&texts, &mut base);
        let diagnostics = diagnostic::find(&texts, &failures);
        let draft = |detail: Detail| {
            let mut draft = base.clone();
            report::write(&diagnostics, &texts, detail, &mut draft);
            draft.cut_repeated_blocks();
            draft
        };
        let mut plans = [Detail::Full, Detail::Headlines, Detail::Counts]
            .into_iter()
            .map(|detail| draft(detail).finish());
        let plan = plans.find(|plan| fits(plan, &lines, budget))?;
        fits(&plan, &lines, budget.min(text.len())).then_some(plan)
    }
}

cofferdam_sdk::transformer!(Build);
