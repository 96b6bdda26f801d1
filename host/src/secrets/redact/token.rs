//! Finds tokens that have a well-known prefix, such as providers' API keys and JWTs.

use super::marker::{Kind, Span};
use super::run_end;
use super::value::{is_code_word, is_placeholder, looks_like_random_letters, looks_random};

/// How much of a token is examined before it is accepted, which keeps the scan linear.
const EXAMINED: usize = 64;
const MAX_PREFIX: usize = "AGE-SECRET-KEY-".len();

/// What follows a prefix.
#[derive(Clone, Copy)]
enum Body {
    /// Letters and digits.
    Plain,
    /// Capitals and digits, of exactly the stated length.
    Capitals,
    /// Letters, digits, `-` and `_`, unlike the words of an identifier.
    Dashed,
    /// As `Dashed`, and dots too.
    Dotted,
    /// A chat webhook's path.
    Path,
    /// As `Dashed`, after the number of a Telegram bot.
    Bot,
    /// An option's value. It needs a digit or random letters, which tell it from the words of a help text.
    Argument,
    /// The `user:password` of `curl`.
    Login,
    /// The password that `mysql` takes with no space before it.
    Attached,
    /// Any credential, if it looks random.
    Random,
    /// Three dotted parts.
    Jwt,
}

impl Body {
    fn accepts(self, byte: u8) -> bool {
        byte.is_ascii_alphanumeric()
            || match self {
                Body::Plain | Body::Capitals => false,
                Body::Dashed | Body::Bot | Body::Jwt => matches!(byte, b'-' | b'_'),
                Body::Dotted => matches!(byte, b'-' | b'_' | b'.'),
                Body::Path => matches!(byte, b'/' | b'-' | b'_'),
                Body::Argument | Body::Login | Body::Attached => b"-_.~+/=!@#$%^*:".contains(&byte),
                Body::Random => b"-_.~+/=".contains(&byte),
            }
    }
}

/// Prefix (three bytes or more), body, the body's least length, and kind.
const RULES: &[(&str, Body, usize, Kind)] = &[
    ("sk-", Body::Dashed, 20, Kind::ApiKey),
    ("sk_live_", Body::Plain, 16, Kind::ApiKey),
    ("sk_test_", Body::Plain, 16, Kind::ApiKey),
    ("rk_live_", Body::Plain, 16, Kind::ApiKey),
    ("whsec_", Body::Plain, 24, Kind::ApiKey),
    ("gsk_", Body::Plain, 32, Kind::ApiKey),
    ("xai-", Body::Plain, 32, Kind::ApiKey),
    ("pplx-", Body::Plain, 32, Kind::ApiKey),
    ("AIza", Body::Dashed, 30, Kind::ApiKey),
    ("GOCSPX-", Body::Dashed, 20, Kind::ApiKey),
    ("AKIA", Body::Capitals, 16, Kind::ApiKey),
    ("ASIA", Body::Capitals, 16, Kind::ApiKey),
    ("SG.", Body::Dotted, 60, Kind::ApiKey),
    ("ghp_", Body::Plain, 20, Kind::Token),
    ("gho_", Body::Plain, 20, Kind::Token),
    ("ghu_", Body::Plain, 20, Kind::Token),
    ("ghs_", Body::Plain, 20, Kind::Token),
    ("ghr_", Body::Plain, 20, Kind::Token),
    ("github_pat_", Body::Dashed, 22, Kind::Token),
    ("glpat-", Body::Dashed, 20, Kind::Token),
    ("xoxb-", Body::Dashed, 16, Kind::Token),
    ("xoxp-", Body::Dashed, 16, Kind::Token),
    ("xoxa-", Body::Dashed, 16, Kind::Token),
    ("xoxr-", Body::Dashed, 16, Kind::Token),
    ("xoxs-", Body::Dashed, 16, Kind::Token),
    ("xapp-", Body::Dashed, 24, Kind::Token),
    ("hooks.slack.com/services/", Body::Path, 32, Kind::Token),
    ("discord.com/api/webhooks/", Body::Path, 48, Kind::Token),
    (":AA", Body::Bot, 32, Kind::Token),
    ("\"auth\": \"", Body::Random, 16, Kind::Token),
    ("--password ", Body::Argument, 4, Kind::Password),
    (" -u ", Body::Login, 4, Kind::Password),
    ("--user ", Body::Login, 4, Kind::Password),
    (" -p", Body::Attached, 4, Kind::Password),
    ("hf_", Body::Plain, 30, Kind::Token),
    ("npm_", Body::Plain, 32, Kind::Token),
    ("pypi-AgE", Body::Dashed, 40, Kind::Token),
    ("dckr_pat_", Body::Dashed, 20, Kind::Token),
    ("dop_v1_", Body::Plain, 40, Kind::Token),
    ("shpat_", Body::Plain, 32, Kind::Token),
    ("sbp_", Body::Plain, 32, Kind::Token),
    ("sb_secret_", Body::Dashed, 20, Kind::ApiKey),
    ("lin_api_", Body::Plain, 32, Kind::ApiKey),
    ("lin_oauth_", Body::Plain, 32, Kind::Token),
    ("tskey-", Body::Dashed, 20, Kind::ApiKey),
    ("sntrys_", Body::Dashed, 32, Kind::Token),
    ("sntryu_", Body::Plain, 32, Kind::Token),
    ("dp.pt.", Body::Plain, 32, Kind::Token),
    ("glsa_", Body::Dashed, 32, Kind::Token),
    ("glrt-", Body::Dashed, 20, Kind::Token),
    ("nfp_", Body::Plain, 32, Kind::Token),
    ("pscale_", Body::Dashed, 32, Kind::Token),
    ("PMAK-", Body::Dashed, 32, Kind::ApiKey),
    ("ATATT3", Body::Dashed, 40, Kind::Token),
    ("figd_", Body::Dashed, 32, Kind::Token),
    ("ntn_", Body::Plain, 40, Kind::Token),
    ("hvs.", Body::Dashed, 24, Kind::Token),
    ("ya29.", Body::Dotted, 24, Kind::Token),
    ("AGE-SECRET-KEY-", Body::Plain, 40, Kind::PrivateKey),
    ("Bearer ", Body::Random, 16, Kind::Token),
    ("eyJ", Body::Jwt, 8, Kind::Jwt),
];

/// For each of three bytes in a row, the set of rules whose prefix has that byte there.
type RuleSets = [[u64; 256]; 3];

/// The sets for the first three bytes of each prefix, and for the three after its first.
static SETS: [RuleSets; 2] = [rule_sets(0), rule_sets(1)];
static EITHER: RuleSets = {
    let (mut sets, second) = (rule_sets(0), rule_sets(1));
    let mut index = 0;
    while index < 3 * 256 {
        sets[index / 256][index % 256] |= second[index / 256][index % 256];
        index += 1;
    }
    sets
};

const fn rule_sets(skipped: usize) -> RuleSets {
    let (mut sets, mut index) = ([[0; 256]; 3], 0);
    while index < RULES.len() * 3 * 256 {
        let (rule, place, byte) = (index / 768, index / 256 % 3, index % 256);
        let prefix = RULES[rule].0.as_bytes();
        if place + skipped >= prefix.len() || prefix[place + skipped] == byte as u8 {
            sets[place][byte] |= 1 << rule;
        }
        index += 1;
    }
    sets
}

fn matching(sets: &RuleSets, three: &[u8]) -> u64 {
    sets[0][usize::from(three[0])] & sets[1][usize::from(three[1])] & sets[2][usize::from(three[2])]
}

/// Calls `found` with each offset at which a prefix may start, in order, and the set of rules that may match
/// there. For speed it steps two bytes at a time: each step covers an even offset and the odd one before it.
fn for_each_start(bytes: &[u8], mut found: impl FnMut(usize, u64)) {
    let mut at = 0;
    while let Some(three) = bytes.get(at..at + 3) {
        if matching(&EITHER, three) != 0 {
            if at > 0 {
                found(at - 1, matching(&SETS[1], three) & SETS[0][0][usize::from(bytes[at - 1])]);
            }
            found(at, matching(&SETS[0], three));
        }
        at += 2;
    }
}

pub(super) fn scan(bytes: &[u8], spans: &mut Vec<Span>) {
    let mut done = 0;
    let mut jwt_done = 0;
    for_each_start(bytes, |at, mut rules| {
        while rules != 0 && at >= done {
            let (prefix, body, least, kind) = RULES[rules.trailing_zeros() as usize];
            rules &= rules - 1;
            let is_in_place = bytes[at..].starts_with(prefix.as_bytes())
                && match body {
                    Body::Bot => at >= 8 && bytes[at - 8..at].iter().all(u8::is_ascii_digit),
                    Body::Login => follows(bytes, at, &["curl"]),
                    Body::Attached => {
                        follows(bytes, at, &["mysql", "mariadb"]) && follows(bytes, at, &[" -u", " --user"])
                    }
                    // A short prefix also ends ordinary words, as in `task-`.
                    _ => prefix.len() >= 4 || starts_word(bytes, at),
                };
            if !is_in_place {
                continue;
            }
            let mut start = at + prefix.len();
            if matches!(body, Body::Login) {
                let near = &bytes[..bytes.len().min(start + EXAMINED)];
                start = run_end(near, start, |byte| byte.is_ascii_graphic() && byte != b':') + 1;
                if bytes.get(start - 1) != Some(&b':') {
                    continue;
                }
            }
            let end = match body {
                Body::Jwt if at < jwt_done => None,
                Body::Jwt => {
                    jwt_done = run_end(bytes, start, |byte| body.accepts(byte));
                    jwt_end(bytes, jwt_done).filter(|_| jwt_done - start >= least)
                }
                _ => body_end(bytes, start, body, least),
            };
            if let Some(end) = end {
                let is_label =
                    !matches!(body, Body::Plain | Body::Capitals | Body::Dashed | Body::Dotted | Body::Jwt);
                spans.push(Span::new(if is_label { start..end } else { at..end }, kind));
                // The end of this token may be the prefix of one that follows with no gap.
                done = end.saturating_sub(MAX_PREFIX).max(start);
            }
        }
    });
}

/// Whether one of the `words` is shortly before `at`, in the same command.
fn follows(bytes: &[u8], at: usize, words: &[&str]) -> bool {
    let line = bytes[at.saturating_sub(4 * EXAMINED)..at]
        .rsplit(|byte| b"\n;|".contains(byte))
        .next()
        .unwrap_or_default();
    words.iter().any(|word| memchr::memmem::find(line, word.as_bytes()).is_some())
}

fn starts_word(bytes: &[u8], at: usize) -> bool {
    match &bytes[..at] {
        [] | [.., b'\\', b'n' | b'r' | b't'] => true,
        [.., b'%', high, low] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => true,
        [.., before] => !before.is_ascii_alphanumeric(),
    }
}

fn body_end(bytes: &[u8], start: usize, body: Body, least: usize) -> Option<usize> {
    let near = &bytes[..bytes.len().min(start + EXAMINED)];
    let seen = &near[start..run_end(near, start, |byte| body.accepts(byte))];
    let accepted = seen.len() >= least
        && match body {
            Body::Capitals => seen.len() == least && !seen.iter().any(u8::is_ascii_lowercase),
            Body::Dashed | Body::Dotted | Body::Bot => !is_words(seen),
            Body::Argument => {
                !b"-$".contains(&seen[0])
                    && (seen.iter().any(u8::is_ascii_digit) || looks_like_random_letters(seen))
            }
            Body::Login | Body::Attached => {
                let is_ports = seen.contains(&b':') && !seen.iter().any(u8::is_ascii_alphabetic);
                !is_placeholder(seen) && !is_code_word(seen) && !is_ports
            }
            Body::Random => looks_random(seen),
            Body::Plain | Body::Path | Body::Jwt => true,
        };
    accepted.then(|| run_end(bytes, start, |byte| body.accepts(byte)))
}

/// Short lower-case words, as in the class name `sk-fading-circle-item-12`.
fn is_words(body: &[u8]) -> bool {
    body.split(|byte| !byte.is_ascii_alphanumeric())
        .all(|word| word.len() <= 3 || (word.len() < 16 && word.iter().all(u8::is_ascii_lowercase)))
}

fn jwt_end(bytes: &[u8], header_end: usize) -> Option<usize> {
    let part_end = |dot: usize| {
        (bytes.get(dot) == Some(&b'.')).then(|| run_end(bytes, dot + 1, |byte| Body::Jwt.accepts(byte)))
    };
    part_end(part_end(header_end).filter(|end| end - header_end > 2)?)
}
