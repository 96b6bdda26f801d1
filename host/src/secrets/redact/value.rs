//! Whether a value is a real secret, and not a placeholder, a label or code.

use super::name::Name;

/// Keywords and type names that stand where a value could.
const CODE_WORDS: &[&str] = &[
    "null",
    "none",
    "nil",
    "true",
    "false",
    "undefined",
    "str",
    "string",
    "text",
    "bytes",
    "number",
    "boolean",
    "bool",
    "uint",
    "object",
    "unknown",
    "required",
    "optional",
    "hashed",
    "hidden",
    "password",
    "secret",
    "token",
    "base",
    "varchar",
    "pass",
    "passwd",
    "pwd",
    "passphrase",
    "key",
];

/// Long, with a digit, and changing between kinds of character more often than words do.
pub(super) fn looks_random(value: &[u8]) -> bool {
    let class = |byte: u8| match byte {
        b'a'..=b'z' => Some(0),
        b'A'..=b'Z' => Some(1),
        b'0'..=b'9' => Some(2),
        b'/' | b'+' => Some(3),
        _ => None,
    };
    let changes = value
        .windows(2)
        .filter_map(|pair| class(pair[0]).zip(class(pair[1])))
        .filter(|&(from, to)| from != to && (from, to) != (1, 0))
        .count();
    value.len() >= 16 && changes * 4 >= value.len() && value.iter().any(u8::is_ascii_digit)
}

/// Letters alone, with more capitals and fewer vowels than the words of a name have.
pub(super) fn looks_like_random_letters(value: &[u8]) -> bool {
    let count = |is: fn(&u8) -> bool| value.iter().filter(|byte| is(byte)).count();
    let (capitals, vowels) = (count(u8::is_ascii_uppercase), count(|byte| b"aeiou".contains(&(byte | 0x20))));
    value.len() >= 10
        && value.iter().all(u8::is_ascii_alphabetic)
        && (value.len().div_ceil(4)..value.len()).contains(&capitals)
        && vowels * 3 <= value.len()
}

/// Eight bytes or more, with letters and digits.
pub(super) fn looks_like_token(value: &[u8]) -> bool {
    value.len() >= 8 && value.iter().any(u8::is_ascii_digit) && value.iter().any(u8::is_ascii_alphabetic)
}

/// Letters, perhaps joined by `_` or `-`.
pub(super) fn is_word(value: &[u8]) -> bool {
    value.iter().all(|byte| byte.is_ascii_alphabetic() || b"_-".contains(byte))
}

/// Words and small numbers joined by `_` or `-`, as in `progress-1`.
pub(super) fn is_identifier(value: &[u8]) -> bool {
    let is_plain = |part: &[u8]| part.len() < 16 && is_word(part) || part.len() <= 2;
    value.split(|byte| b"_-".contains(byte)).all(is_plain)
}

/// A stand-in such as `my-client-secret` or `refresh-token`.
pub(super) fn describes_itself(value: &[u8]) -> bool {
    let mut words = value.split(|byte| b"_-".contains(byte));
    is_identifier(value)
        && words.any(|word| {
            ["secret", "token", "key"].iter().any(|own| word.eq_ignore_ascii_case(own.as_bytes()))
        })
}

/// A path, an address, a version, a selector or a date: what a name such as `resetPassword` points to.
pub(super) fn is_reference(value: &[u8]) -> bool {
    let starts = |list: &[&str]| list.iter().any(|start| value.starts_with(start.as_bytes()));
    let version = &value[value.iter().take_while(|byte| b"^~>=<v ".contains(byte)).count()..];
    let is_version = version.first().is_some_and(u8::is_ascii_digit)
        && version
            .iter()
            .take_while(|byte| byte.is_ascii_digit() || b".x*".contains(byte))
            .any(|byte| *byte == b'.')
        && version
            .iter()
            .all(|byte| byte.is_ascii_digit() || byte.is_ascii_lowercase() || b".-* <>=|".contains(byte));
    let is_dotted_name = value.contains(&b'.')
        && value.split(|byte| b".:/".contains(byte)).all(|part| part.len() > 1 && is_word(part));
    is_version
        || is_dotted_name
        || starts(&["http://", "https://", "urn:", "arn:", "file:", "env:", "vault:", "op://", "workspace:"])
        || starts(&["/", "./", "../", "~/"]) && !looks_random(value)
        || starts(&["#", "."]) && is_word(&value[1..])
}

/// Words for people, in any language: `Mot de passe`, `Passwort`, `密码`.
pub(super) fn is_label(value: &[u8]) -> bool {
    const WORDS_FOR_PASSWORD: &str = "passwort kennwort senha wachtwoord parola passord adgangskode salasana heslo \
        lozinka geslo clave contraseña contrasenya hasło şifre jelszó lösenord parolă slaptažodis lykilorð khẩu sandi laluan";
    let lower = String::from_utf8_lossy(value).to_lowercase();
    let words: Vec<_> = lower.split_whitespace().collect();
    let is_prose = !value.iter().any(|byte| byte.is_ascii_digit() || b"@#$^*+=".contains(byte));
    let is_sentence = value.last().is_some_and(|last| b".:?!".contains(last))
        || !value[0].is_ascii_lowercase() && words.len() > 3;
    words.len() > 1 && (lower.contains("pass") && is_prose || is_sentence && (is_prose || value.len() > 24))
        || is_prose && !value.is_ascii() && !value.iter().any(u8::is_ascii_alphabetic)
        || is_prose && WORDS_FOR_PASSWORD.split_ascii_whitespace().any(|word| words.contains(&word))
}

/// A template's slot, a variable's name or a row of stars.
pub(super) fn is_placeholder(value: &[u8]) -> bool {
    let is_capital = |byte: &u8| byte.is_ascii_uppercase() || byte.is_ascii_digit() || *byte == b'_';
    match value {
        [b'$', b'{' | b'(', ..]
        | [b'{', b'{', ..]
        | [b'#', b'{', ..]
        | [b'%', b'(', ..]
        | [b'$' | b'%', _] => true,
        [b'[', inside @ .., b']'] => is_word(inside.strip_suffix(b"]").unwrap_or(inside)),
        [b'{', .., b'}'] | [b'<', .., b'>'] | [b'%', .., b'%'] => true,
        [b'$', name @ ..] => is_word(name) || name.iter().all(is_capital),
        _ => {
            value.iter().all(|byte| b"*xX.-_?".contains(byte))
                || value.windows(2).any(|pair| pair == b"${")
                || is_word(value)
                    && value.split(|byte| b"_-".contains(byte)).any(|word| word.eq_ignore_ascii_case(b"your"))
                || (value.contains(&b'_') && value.iter().all(is_capital) && !looks_random(value))
        }
    }
}

/// A keyword, a type, or an identifier that itself names a secret, such as `db_password`.
pub(super) fn is_code_word(value: &[u8]) -> bool {
    let is_identifier = value.iter().all(|byte| byte.is_ascii_alphabetic() || b"_.".contains(byte));
    let is_compound = value.iter().any(|byte| !byte.is_ascii_lowercase());
    CODE_WORDS.iter().any(|word| value.eq_ignore_ascii_case(word.as_bytes()))
        || (is_identifier && is_compound && Name::of(value).is_some())
}

/// An unquoted value that reads as an expression, a path or a type.
pub(super) fn is_expression(value: &[u8]) -> bool {
    const TYPE_ENDINGS: [&str; 9] =
        ["String", "Str", "Array", "Buffer", "Bytes", "Key", "Type", "Hash", "Token"];
    let is_identifier = |part: &[u8]| {
        part.first().is_some_and(|first| !first.is_ascii_digit())
            && part.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_?!".contains(byte))
    };
    let digits = value.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    let stem = &value[..value.len() - digits];
    value.first().is_some_and(|first| b"&*!~/.-|>@#:".contains(first))
        || value.windows(2).any(|pair| pair == b"::" || pair == b"->")
        || value.iter().any(|byte| b"([{<".contains(byte))
        || (value.contains(&b'.') && value.split(|&byte| byte == b'.').all(is_identifier))
        || TYPE_ENDINGS.iter().any(|ending| stem.ends_with(ending.as_bytes()))
        || (digits <= 2 && is_code_word(stem))
}
