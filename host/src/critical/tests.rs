//! Lines that are critical, and look-alikes that are not.

use super::*;

#[test]
fn errors_failures_and_summaries_are_critical() {
    for line in [
        "error[E0425]: cannot find value `fee` in this scope",
        "src/a.c:46:14: error: expected ;",
        "src/a.ts(1,22): error TS2307: Cannot find module './rates'.",
        "  12:5  error  'x' is not defined  no-undef",
        "test books::keeps_cents ... FAILED\r\n",
        "--- FAIL: TestSum (0.00s)",
        "    ✕ renews a session (13 ms)",
        "thread 'main' panicked at src/main.rs:5:9:",
        "Traceback (most recent call last):",
        "E       assert 3 == 2",
        "KeyError: 7",
        "    TypeError: Cannot read properties of undefined",
        "Caused by: java.io.IOException: closed",
        "12:00:01 ERROR pool exhausted",
        "time=1 level=error msg=\"no route\"",
        r#"{"level": "error", "msg": "no route"}"#,
        r#"  "error": "timed out","#,
        "17.5,error,GET,/a,500",
        "::1 - - \"GET /a HTTP/1.1\" 503 -",
        "make: *** [all] Error 2",
        "sh: 1: frob: command not found",
        "test result: ok. 12 passed; 0 failed; 0 ignored",
        "===== 3 failed, 20 passed in 2.20s =====",
        "Found 65 errors.",
        "./main.go:5:2: undefined: foo",
        "undefined: foo",
        "E: Unable to locate package frob",
        "CMake Error at CMakeLists.txt:4 (find_package):",
        "dial tcp 127.0.0.1:5432: connect: connection refused",
        "connection refused",
        "sh: 1: frob: not found",
        "python3: can't open file 'x.py'",
        "ls: invalid option -- 'z'",
        "psql: relation \"users\" does not exist",
        "listen EPERM 0.0.0.0:3000",
        "Error response from daemon: no such image",
        "build\tRun tests\t2025-03-01T10:00:00.1234567Z E   assert 3 == 2",
        "api-1  | --- FAIL: TestSum (0.00s)",
    ] {
        assert!(Critical::default().is_critical(line), "{line}");
    }
}

#[test]
fn look_alikes_are_not_critical() {
    for line in [
        r#"{"level": "info", "error": null}"#,
        r#"    "severity": "error","#,
        r#"            "error": error,"#,
        "0 errors, 0 failed",
        "tests/a.py::test_error_x PASSED",
        "test parse::error ... ok",
        "    ✓ throws TypeError: when empty",
        "lib/error/failed-to-read.js",
        "ts,level,error,status",
        "    error: String,",
        "    except KeyError as error:",
        "src/a.rs:9:    bail!(\"failed to open\");",
        "    logger.log(logging.ERROR, text)",
        "+error: shown in a diff",
        "  18 | throw TypeError: x",
        "warning: build failed, waiting for other jobs",
        "12:00:01 WARN failed to connect",
        "    Handle 404 errors",
        "    cannot be empty",
        "    returns 404 when the user is not found",
        "  status: unknown state",
        "Error handling",
        "-- Looking for clock_gettime - not found",
        "    if (e.code === 'ENOENT') {",
        "2025-03-01T10:00:00.1234567Z   echo \"error: no\"",
        "",
    ] {
        assert!(!Critical::default().is_critical(line), "{line}");
    }
}

#[test]
fn repeats_share_a_signature() {
    let signature = |line| Critical::default().signature(line).unwrap();
    let first = signature("a.c:1:2: error: slot 7 at 0x1f is taken by 3fa9c2");
    assert_eq!(first, signature("lib/b.c:30:4: error: slot 120 at 0xffe0 is taken by 77b0de\n"));
    assert_ne!(first, signature("a.c:1:2: error: slot 7 at 0x1f is free"));
}

#[test]
fn message_drops_a_prefix_and_a_location() {
    assert_eq!(message("src/a.ts(1,22): error TS1: no\n"), "error TS1: no");
    assert_eq!(message("12:00:01 ERROR no"), "ERROR no");
    assert_eq!(message(r#"{"level":"error","error":"no route"}"#), "no route");
}

#[test]
fn user_patterns_add_critical_lines() {
    assert!(Critical::new(&["^OOPS$".to_owned()]).unwrap().is_critical("OOPS\n"));
    assert!(Critical::new(&["(".to_owned()]).is_err());
}
