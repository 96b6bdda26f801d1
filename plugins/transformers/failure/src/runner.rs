//! Knows the marks that CI runners write between the steps of a job.

use std::ops::Range;

use transformer_lines::starts_with_any;

/// Only this many failed steps are looked at: the first, and the last ones.
const MAX_STEPS: usize = 6;

/// Words that only a runner writes: GitHub Actions, Azure Pipelines, Jenkins, GitLab, Travis and CircleCI.
const SIGNS: &[&str] = &[
    "##[group]",
    "##[error]",
    "##[section]",
    "Current runner version: ",
    "[Pipeline] ",
    "Building in workspace ",
    "Building remotely on ",
    "Finished: FAILURE",
    "Running with gitlab-runner",
    "section_start:",
    "travis_fold:",
    "Exited with code ",
];
const STEP_STARTS: &[&str] =
    &["##[group]Run ", "##[section]Starting: ", "[Pipeline] { (", "section_start:", "travis_time:start"];
const FAILURE_MARKS: &[&str] = &[
    "##[error]",
    "Error: Process completed with exit code",
    "ERROR: Job failed",
    "ERROR: script returned exit code",
    "Exited with code ",
    "🚨 Error: ",
];
const CLEAN_UP_STARTS: &[&str] =
    &["Post job cleanup.", "Cleaning up orphan processes", "Running after_script"];

pub fn is_runner_log(sample: &str) -> bool {
    sample.starts_with("Started by ") || SIGNS.iter().any(|sign| sample.contains(sign))
}

pub fn names_job(text: &str) -> bool {
    text.starts_with("Complete job name: ")
}

pub fn starts_step(text: &str) -> bool {
    starts_with_any(text, STEP_STARTS)
}

/// Whether the line is the first that follows a step.
pub fn ends_step(text: &str) -> bool {
    starts_step(text) || starts_with_any(text, CLEAN_UP_STARTS)
}

/// Whether a runner says that a step failed.
fn marks_failure(text: &str) -> bool {
    starts_with_any(text, FAILURE_MARKS)
        || text.starts_with("Build step ") && text.contains(" marked build as failure")
        || text.starts_with("Failed in branch ")
        || text.starts_with("The command ")
            && text.contains(" exited with ")
            && !text.contains(" exited with 0")
}

/// The lines of each step that failed, up to its last failure mark. With no mark, that is the whole log up to
/// the runner's clean-up. `texts` are the lines without their prefixes.
pub fn failed_steps(texts: &[&str]) -> Vec<Range<usize>> {
    let mut steps: Vec<Range<usize>> = Vec::new();
    let mut start = 0;
    for (index, text) in texts.iter().enumerate() {
        if starts_step(text) {
            start = index;
        } else if marks_failure(text) {
            // Only GitHub and Azure mark a failure inside its step. The others do so when the job ends.
            let start = if text.starts_with("##") { start } else { 0 };
            while steps.pop_if(|step| step.start >= start).is_some() {}
            steps.push(start..index + 1);
        }
    }
    if steps.is_empty() {
        let clean_up = texts.iter().position(|text| starts_with_any(text, CLEAN_UP_STARTS));
        steps.push(0..clean_up.filter(|&index| index > texts.len() / 2).unwrap_or(texts.len()));
    }
    if steps.len() > MAX_STEPS {
        steps.drain(1..=steps.len() - MAX_STEPS);
    }
    steps
}
