//! Steps that use the environment, settings, state, processes, memory and the model.

use cofferdam_sdk::{Error, Result, memory, model, process, settings, state};
use wasip2::cli::environment::get_environment;

use crate::{done, lossy};

pub fn step(step: &[&str]) -> Option<Result<String>> {
    let or_unset = |value: Option<String>| value.ok_or_else(|| String::from("unset"));
    let outcome = match *step {
        ["env", name] => {
            or_unset(get_environment().into_iter().find(|(key, _)| key == name).map(|(_, value)| value))
        }
        ["setting", key] => or_unset(settings::get(key)),
        ["state-get", key] => state::get(key).and_then(|value| or_unset(value.as_deref().map(lossy))),
        ["state-set", key, value] => state::set(key, value.as_bytes()).map(done),
        ["run", line] => process::run(line, None).map(|finished| {
            let status = finished.exit_code.map_or_else(|| "timeout".into(), |code| code.to_string());
            format!("{status} {}", finished.output.head(1 << 16))
        }),
        ["recall", query] => memory::search(query, None, None)
            .map(|hits| hits.into_iter().map(|hit| hit.snippet).collect::<Vec<_>>().join(" | ")),
        ["model", prompt] => model::complete("Answer briefly.", prompt, 256),
        _ => return None,
    };
    Some(outcome.map_err(Error))
}
