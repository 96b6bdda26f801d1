//! `--verbose`.

use serde_json::json;

use crate::support::model::{ModelServer, Step, Wire};
use crate::support::*;

#[test]
fn verbose_logs_each_step_on_stderr_with_no_secret_and_no_control_character() {
    let world = World::new();
    world.write(".env", "DB_PASSWORD=swordfish\n");
    let run = |flags: &[&str]| {
        let call = ("shell", json!({"command": "echo swordfish\n: '\u{1b}[2J\u{202e}'"}));
        let server = ModelServer::script(Wire::Chat, vec![Step::calls([call]), Step::say("done")]);
        let words = ["run", "go", "--yes"].iter().chain(flags).map(ToString::to_string);
        world.run(words.chain(server.args())).ok()
    };
    let (quiet, verbose) = (run(&[]), run(&["--verbose"]));
    assert_eq!(quiet.stdout, verbose.stdout);
    for event in
        ["opened the host", "asking the model", "echo [REDACTED:secret#", "ended: ok", "shaped the output"]
    {
        assert!(verbose.stderr.contains(event), "{event} in {}", verbose.stderr);
    }
    assert!(!verbose.stderr.contains("swordfish") && !verbose.stderr.contains(['\x1b', '\u{202e}']));
    assert!(!quiet.stderr.contains("opened the host"), "{}", quiet.stderr);
}
