//! Secrets are put together at run time, so that no scanner takes this file for a leak.

use std::sync::Arc;

use super::*;

fn random(length: usize) -> String {
    "q7Zr2Lx9Vb4Nm8Kd".chars().cycle().take(length).collect()
}

fn github_token() -> String {
    ["gh", "p_", &random(36)].concat()
}

fn private_key() -> String {
    let label = ["RSA PRIVATE", " KEY-----"].concat();
    format!("-----BEGIN {label}\n{0}\n{0}\nq7Zr2A==\n-----END {label}\n", random(64))
}

/// Tags differ from key to key.
fn untagged(text: &str) -> String {
    regex::Regex::new(r"#[0-9a-f]{6}\]").unwrap().replace_all(text, "]").into_owned()
}

fn streamed(redactor: &Redactor, text: &str, mut size: impl FnMut() -> usize) -> String {
    let mut stream = RedactStream::new(Arc::new(redactor.clone()));
    let mut out = Redacted::default();
    let mut rest = text;
    while !rest.is_empty() {
        let (chunk, after) = rest.split_at(rest.ceil_char_boundary(size().min(rest.len())));
        out.push(&stream.push(chunk));
        rest = after;
    }
    out.push(&stream.finish());
    out.into_string()
}

#[test]
fn tokens_are_found_by_their_prefix() {
    let tokens = [
        github_token(),
        ["s", "k-ant-api03-", &random(80)].concat(),
        ["AK", "IA", &random(16).to_uppercase()].concat(),
        ["xo", "xb-1234567890-", &random(24)].concat(),
        ["ey", "J", &random(20), ".", &random(30), ".", &random(40)].concat(),
    ];
    for token in tokens {
        let redacted = Redactor::default().redact(&format!("é ({token}) é"));
        assert!(redacted.starts_with("é ([REDACTED:") && redacted.ends_with("]) é"), "{redacted}");
        assert_eq!(count_markers(redacted.as_bytes()), 1);
    }
}

#[test]
fn values_are_found_by_what_precedes_them() {
    let secret = ["hunter", "2x9"].concat();
    for form in [
        r#"{"password": "…"}"#,
        r#"{\"api_key\":\"…\"}"#,
        "postgres://u:…@h/db",
        "  password: …\r\n",
        "export DB_PASSWORD=…",
        "password = …",
        "mysql --password … shop",
        "client_secret = '…'",
        "GET /?access_token=…&page=2",
        "Server=h;Password=…;",
        "curl -H 'Authorization: Bearer …' h",
        r#"{"Authorization": "Basic …"}"#,
        r#"password: str = "…""#,
        r#"const API_TOKEN: &str = "…";"#,
        "define('DB_PASSWORD', '…');",
        "Server=h;Uid=sa;Pwd=…;",
        "- name: DB_PASSWORD\n  value: …\n",
        "<password>…</password>",
        "curl -s -u admin:… https://h",
        "mysql -uroot -p… shop",
    ] {
        let redacted = Redactor::default().redact(&form.replace('…', &secret));
        let (before, after) = form.split_once('…').unwrap();
        let middle = redacted.strip_prefix(before).and_then(|rest| rest.strip_suffix(after)).unwrap();
        assert_eq!(marker::leading(middle.as_bytes()), Some(middle.len()), "{redacted}");
    }
}

#[test]
fn chat_and_registry_credentials_are_found() {
    for form in
        ["https://discord.com/api/webhooks/1234567890123456/a-…", "/bot123456789:AA…/getMe", r#""auth": "…""#]
    {
        let redacted = Redactor::default().redact(&form.replace('…', &random(40)));
        assert!(!redacted.contains("q7Zr") && count_markers(redacted.as_bytes()) == 1, "{redacted}");
    }
}

#[test]
fn generated_password_without_a_digit_is_found() {
    for form in ["login --password=… x", "login --password … x", "db_password: …", "host=db password=… x"]
    {
        assert!(!Redactor::default().redact(&form.replace('…', "qZrLxVbNmKdT")).contains("qZr"), "{form}");
    }
}

#[test]
fn passphrase_or_accented_password_is_no_label() {
    for password in ["Circle of Life", "sésame", "correct horse battery", "my pass 4711"] {
        assert!(!Redactor::default().redact(&format!("password = '{password}'")).contains(password));
    }
}

#[test]
fn cookies_signatures_and_newer_tokens_are_found() {
    for form in [
        "Set-Cookie: sessionid=…; Path=/; HttpOnly",
        "Cookie: theme=dark; sid=…",
        "https://b.example.com/a.zip?X-Amz-Expires=900&X-Amz-Signature=…&x=1",
        "redis://default:ab/…@cache:6379",
        "key sb_secret_… set",
        "key lin_api_… set",
        "key tskey-auth-… set",
    ] {
        let redacted = Redactor::default().redact(&form.replace('…', &random(40)));
        assert!(!redacted.contains("q7Zr") && count_markers(redacted.as_bytes()) == 1, "{redacted}");
        assert!(redacted.ends_with(form.split_once('…').unwrap().1), "{redacted}");
    }
}

#[test]
fn marker_depends_on_the_secret_and_the_key_alone() {
    let tag = |key: u8, line: &str| {
        let redacted = Redactor::default().with_tag_key(TagKey::new(move || vec![key; 32])).redact(line);
        redacted.split_once('#').unwrap().1[..6].to_owned()
    };
    assert_eq!(tag(1, "password = 'tulip42'"), tag(1, "postgres://u:tulip42@h"));
    assert_ne!(tag(1, "password = 'tulip42'"), tag(1, "password = 'tulip43'"));
    assert_ne!(tag(1, "password = 'tulip42'"), tag(2, "password = 'tulip42'"));
}

#[test]
fn unmasking_gives_back_only_the_secrets_of_the_file() {
    let (redactor, file) = (Redactor::default(), format!("password = 'tulip42'\n{}", private_key()));
    assert_eq!(redactor.unmask(&redactor.redact(&file), &file).0, file);
    let other = redactor.redact("password = 'daisy43'");
    assert_eq!(redactor.unmask(&other, &file).0, other.as_str());
}

#[test]
fn ordinary_code_stays_whole() {
    for line in [
        "    password: String,",
        "    password: str",
        "    secret: Uint8Array",
        "    password: Option<String>",
        "    password: hashedPassword",
        "token = next(it)",
        "    token = tokens2",
        r#"password = os.environ["X"]"#,
        "connect(password=password, token=self.oauth2_token)",
        "TOKEN=${TOKEN}",
        r#"api_key: "${{ secrets.KEY }}""#,
        "Authorization: Bearer $TOKEN",
        "postgres://u:${PASSWORD}@h:5432/db",
        r#"print("password: " + shown + "!")"#,
        r#"if password == "abc": kind = on ? "password" : "email""#,
        r#"{"token": "identifier", "password": "Enter your password"}"#,
        "max_tokens=100",
        r#""pbkdf2-password": "1.2.1""#,
        r#""password": "Mot de passe""#,
        "resetPassword: '/reset'",
        "docker run -u www:data -p8080:80 mysql; find . -name mysql -print; curl -u me:$PASS h",
        "    password: userInputText",
        "password: 'Contraseña', password: 'Пароль', password: 'This field is required'",
        "redis://[[user]:[password]]@host TOKEN=paste_your_token_here",
        r#"token: "https://example.com/oauth/access_token""#,
        "<password>${env.PASSWORD}</password>",
        "Set-Cookie: theme=dark; Path=/",
        "https://example.com:8080/users/@name",
        "  --password string   or --password $PASS2",
        "commit 3f786850e387550fdab836ed7e6dc881de23001b",
        "id: 123e4567-e89b-12d3-a456-426614174000",
        "task-runner-for-2024-Reports sk-fading-circle-item-number-12",
        "if pem.starts_with(\"-----BEGIN PRIVATE KEY-----\") {\n    parse(pem)\n}",
    ] {
        assert_eq!(Redactor::default().redact(line).as_str(), line);
    }
}

#[test]
fn private_key_with_headers_is_found_when_joined_into_one_line() {
    let key = private_key().replacen('\n', "\nProc-Type: 4,ENCRYPTED\nVersion: 2\n\n", 1);
    let body = key.lines().nth(4).unwrap();
    for text in [key.clone(), key.replace('\n', " ")] {
        let redacted = Redactor::default().redact(&text);
        assert!(!redacted.contains(body) && !redacted.contains("q7Zr2A"), "{redacted}");
        assert!(redacted.contains("Proc-Type: 4,ENCRYPTED"));
        assert_eq!(Redactor::default().redact(&redacted), redacted);
    }
}

#[test]
fn key_that_another_marker_exposes_goes_at_once_however_it_arrives() {
    // The password takes the dashes that would have ended the key.
    let label = ["-----BEGIN PRIVATE", " KEY-----"].concat();
    let text = format!("{label} {} DB_PASSWORD=hunter2-----B {}\n", random(40), "A".repeat(40));
    let redactor = Redactor::default();
    let redacted = redactor.redact(&text);
    assert!(!redacted.contains("AAAA"), "{redacted}");
    assert_eq!(redactor.redact(&redacted), redacted);
    assert_eq!(streamed(&redactor, &text, || 1), redacted.as_str());
}

#[test]
fn line_before_does_not_change_how_a_name_is_read() {
    let (redactor, text) =
        (Redactor::default(), format!("7\n{}-password\":x;password\":\"tulip42\",\"a b", "3".repeat(62)));
    assert_eq!(streamed(&redactor, &text, || 1), redactor.redact(&text).as_str());
}

#[test]
fn line_goes_whole_when_each_marker_exposes_one_more_secret() {
    // Each `?` makes the next name read as the branch of a condition, until it is redacted.
    let text = format!("a\r\nx {}\r\nb", "DB_PASSWORD=hunter2? '".repeat(12));
    assert_eq!(untagged(&Redactor::default().redact(&text)), "a\r\n[REDACTED:secret]\r\nb");
}

#[test]
fn only_a_real_percent_escape_starts_a_word() {
    let redact = |before: &str| Redactor::default().redact(&format!("{before}sk-{}", random(30)));
    assert_eq!(untagged(&redact("a%3D")), "a%3D[REDACTED:api-key]");
    assert!(!redact("50%\na").contains("REDACTED"));
}

#[test]
fn private_key_keeps_its_lines_however_it_is_printed() {
    let key = private_key();
    let numbered: String = key.lines().enumerate().map(|(n, line)| format!("id:{n}:{line}\n")).collect();
    for text in [key.replace('\n', "\r\n"), key.replace('\n', "\\n"), key.replace('\n', " "), numbered, key] {
        let redacted = Redactor::default().redact(&format!("{text}done"));
        assert!(!redacted.contains("q7Zr") && redacted.ends_with("done"), "{redacted}");
        assert_eq!(redacted.matches('\n').count(), text.matches('\n').count());
    }
}

#[test]
fn colour_codes_do_not_hide_a_secret() {
    let token = github_token();
    let text = format!("\x1b[1m{}\x1b[31m\x1b[K{}\x1b[0m ok", &token[..9], &token[9..]);
    assert_eq!(untagged(&Redactor::default().redact(&text)), "\x1b[1m[REDACTED:token]\x1b[0m ok");
}

#[test]
fn known_values_and_user_patterns_are_redacted_but_markers_are_not() {
    let redactor = Redactor::new(["REDACTED".to_owned()], &["^id-[0-9]+$".to_owned()]).unwrap();
    let redacted =
        redactor.with_secrets(["blue\"moon".to_owned()]).redact("id-42\r\nblue\\\"moon [REDACTED:jwt]");
    assert_eq!(untagged(&redacted), "[REDACTED:pattern]\r\n[REDACTED:secret] [REDACTED:jwt]");
    assert_eq!(count_markers(b"[REDACTED:other] [REDACTED] [REDACTED:jwt]"), 1);
}

#[test]
fn known_value_is_found_in_base64_at_any_place_and_its_marker_maps_back() {
    use base64::Engine;
    use base64::engine::general_purpose::{STANDARD, URL_SAFE};

    // The shortest value that is looked for. The two alphabets differ for each of its forms.
    let value = "blue???>moon";
    let redactor = Redactor::default().with_secrets([value.to_owned(), "short-value".to_owned()]);
    for engine in [STANDARD, URL_SAFE] {
        for (before, after) in [("", ""), ("a", "\n"), ("ab", "cd"), ("user:", "")] {
            for indent in 0..8 {
                let text = " ".repeat(indent) + &engine.encode([before, value, after].concat());
                let redacted = redactor.redact(&text);
                assert_eq!(count_markers(redacted.as_bytes()), 1, "{text}");
                assert!(untagged(&redacted).len() + 15 <= text.len() + "[REDACTED:secret]".len(), "{text}");
                assert_eq!(redactor.unmask(&redacted, &text).0, text);
            }
        }
        for other in ["blue???>mood", "short-value"] {
            let text = engine.encode(other);
            assert_eq!(redactor.redact(&text).as_str(), text);
        }
    }
}

#[test]
fn invalid_pattern_is_named() {
    assert!(Redactor::new([], &["a(".to_owned()]).unwrap_err().to_string().contains("`a(`"));
}

#[test]
fn json_stays_valid() {
    let text =
        serde_json::json!({"password": "a\"b\\c", "pin": 98_761_234, "pem": private_key(), "n": [1.5, null]});
    let redacted = Redactor::default().with_secrets(["98761234".to_owned()]).redact_json(&text.to_string());
    let value: serde_json::Value = serde_json::from_str(&untagged(&redacted)).unwrap();
    assert_eq!(value["password"], "[REDACTED:password]");
    assert_eq!(value["pin"], "[REDACTED:secret]");
    assert_eq!(value["n"], text["n"]);
    assert!(!redacted.contains("q7Zr"));
}

#[test]
fn env_files_give_their_secrets_and_not_their_settings() {
    let text = format!(
        "\u{feff}PORT=3000\r\nDEBUG=true\nNODE_ENV=production\n\nexport DB_PASS='blue moon' # note\n\
         URL=postgres://u:{}@h/db\nOTHER={}\nSIGNING_KEY=\"first line\nsecond line\"\n",
        "swordfish",
        random(20)
    );
    assert_eq!(env_file_secrets(&text), ["blue moon", "swordfish", &random(20), "first line\nsecond line"]);
}

#[test]
fn only_secret_named_variables_are_secrets() {
    let variables = [
        ("PWD", "/srv/shop"),
        ("MY_API_KEY", "swordfish"),
        ("MAX_TOKENS", "1000000"),
        ("SSH_KEY", "/srv/id"),
    ];
    assert_eq!(
        env_secrets(variables.into_iter().map(|(name, value)| (name.into(), value.into()))),
        ["swordfish"]
    );
}

#[test]
fn redaction_is_idempotent_keeps_lines_and_ignores_chunk_ends() {
    let (token, key) = (github_token(), private_key());
    let parts: &[&str] = &[
        &token,
        &key,
        "blue-moon",
        "password",
        "TOKEN",
        "=",
        ": ",
        "\"",
        "\\",
        "\n",
        " ",
        "é",
        "\x1b[1m",
        "x9y8",
        "://",
        "@",
    ];
    let redactor = Redactor::default().with_secrets(["blue-moon".to_owned()]);
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..1000 {
        let text: String = (0..rng.usize(..24)).map(|_| parts[rng.usize(..parts.len())]).collect();
        let redacted = redactor.redact(&text);
        assert!(!redacted.contains(&token) && !redacted.contains("blue-moon"), "{text:?}");
        assert_eq!(redactor.redact(&redacted), redacted, "{text:?}");
        assert_eq!(redacted.matches('\n').count(), text.matches('\n').count(), "{text:?}");
        assert_eq!(streamed(&redactor, &text, || rng.usize(1..20)), redacted.as_str(), "{text:?}");
    }
}

#[test]
fn secrets_in_a_line_longer_than_the_stream_holds_are_found() {
    let text =
        format!("{{\"password\": \"{}\", \"note\": \"é {}\"}},", random(9), github_token()).repeat(8000);
    let redacted = streamed(&Redactor::default(), &text, || 4099);
    assert_eq!(count_markers(redacted.as_bytes()), 16_000);
    assert!(!redacted.contains("q7Zr"));
}

#[test]
fn known_value_is_found_right_after_a_broken_escape_code() {
    let redactor = Redactor::default().with_secrets(["blue-moon-4711".to_owned()]);
    assert_eq!(untagged(&redactor.redact("x \x1b[blue-moon-4711\n")), "x \x1b[[REDACTED:secret]\n");
}
