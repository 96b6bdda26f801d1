//! Finds a command's exit status in Codex's session transcript, since its hooks are not told.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::time::Duration;

use serde_json::Value;

/// The record is among the last, and holds the command's output up to three times.
const TAIL_BYTES: u64 = 8 << 20;
/// Codex writes the transcript in the background, so the record may come a moment after the hook.
const WAITS_MS: [u64; 2] = [20, 80];

/// The status of the call `id`; `None` when this version of Codex does not record it.
pub async fn exit_code(transcript: &Path, id: &str) -> Option<i32> {
    for wait in WAITS_MS {
        if let Some(code) = find(&tail(transcript)?, id) {
            return Some(code);
        }
        tokio::time::sleep(Duration::from_millis(wait)).await;
    }
    find(&tail(transcript)?, id)
}

fn tail(path: &Path) -> Option<String> {
    let size = path.metadata().ok().filter(|file| file.is_file())?.len();
    let mut file = File::open(path).ok()?;
    file.seek(SeekFrom::Start(size.saturating_sub(TAIL_BYTES))).ok()?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

fn find(lines: &str, id: &str) -> Option<i32> {
    lines.lines().rev().filter(|line| line.contains(id)).find_map(|line| {
        let record: Value = serde_json::from_str(line).ok()?;
        let event = &record["payload"];
        let ended = match event["type"].as_str()? {
            "item_completed" if event["item"]["id"] == id => &event["item"],
            "exec_command_end" if event["call_id"] == id => event,
            _ => return None,
        };
        i32::try_from(ended["exit_code"].as_i64()?).ok()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_status_comes_from_the_record_of_that_very_call() {
        let lines = r#"cut off"}
{"type":"event_msg","payload":{"type":"exec_command_end","call_id":"call_1","exit_code":3}}
{"type":"event_msg","payload":{"type":"item_completed","item":{"id":"call_12","exit_code":0}}}"#;
        assert_eq!(["call_1", "call_12", "call"].map(|id| find(lines, id)), [Some(3), Some(0), None]);
    }
}
