//! A transformer that cuts the DEBUG lines from a log.

use cofferdam_sdk::{Origin, Plan, Transformer};

struct QuietLog;

impl Transformer for QuietLog {
    fn rank(sample: &str, _origin: &Origin) -> u8 {
        let debug = sample.lines().filter(|line| is_debug(line)).count();
        if debug * 2 > sample.lines().count() { 250 } else { 0 }
    }

    fn plan(text: &str, _origin: &Origin, _budget: usize) -> Option<Plan> {
        let mut plan = Plan::default();
        for (index, line) in text.lines().enumerate() {
            if !is_debug(line) {
                plan.keep(index);
            }
        }
        Some(plan)
    }
}

fn is_debug(line: &str) -> bool {
    line.contains(" DEBUG ")
}

cofferdam_sdk::transformer!(QuietLog);
