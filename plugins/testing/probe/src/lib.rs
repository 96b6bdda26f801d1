//! A tool that claims what it is told and then tries what it is told, for the host's containment tests.
//!
//! Each step prints one line, `ok DETAIL` or `err MESSAGE`, and a failed step does not stop the rest.

mod claims;
mod files;
mod limits;
mod network;
mod services;
mod wasi_files;

use cofferdam_sdk::{Claim, Output, Result, Tool};
use schemars::JsonSchema;
use serde::Deserialize;

cofferdam_sdk::tools!(Probe);

/// Make claims, then try steps.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Probe {
    #[serde(default)]
    claims: Vec<String>,
    #[serde(default)]
    steps: Vec<Vec<String>>,
}

impl Tool for Probe {
    const NAME: &'static str = "probe";

    fn claims(&self) -> Result<Vec<Claim>> {
        self.claims.iter().map(|claim| claims::parse(claim)).collect()
    }

    fn call(self) -> Result<Output> {
        let mut text = String::new();
        for step in &self.steps {
            let step: Vec<_> = step.iter().map(String::as_str).collect();
            let outcome = files::step(&step)
                .or_else(|| wasi_files::step(&step))
                .or_else(|| network::step(&step))
                .or_else(|| services::step(&step))
                .or_else(|| limits::step(&step))
                .ok_or_else(|| format!("unknown step, or wrong arguments: {step:?}"))?;
            text += &report(outcome);
        }
        Ok(Output::text(text))
    }
}

fn report(outcome: Result<String>) -> String {
    let line = match outcome {
        Ok(detail) => format!("ok {detail}"),
        Err(error) => format!("err {error}"),
    };
    line.trim_end().replace('\n', "\\n") + "\n"
}

fn number(text: &str) -> Result<u64> {
    text.parse().map_err(|_| format!("`{text}` is not a number").into())
}

fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// The detail of a step that has nothing to tell.
fn done<T>(_: T) -> String {
    String::new()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_outcome_is_one_line() {
        assert_eq!(report(Ok("a\nb\n".into())), "ok a\\nb\n");
        assert_eq!(report(Ok(String::new())), "ok\n");
        assert_eq!(report(Err("refused".into())), "err refused\n");
    }
}
