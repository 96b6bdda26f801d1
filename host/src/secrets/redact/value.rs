//! Heuristics for assignments: whether a name suggests a secret, and whether a value is a real secret and not
//! a placeholder or code.

/// What a name says of its value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Name {
    /// Any literal is a secret.
    Password,
    /// A literal of some length is a secret.
    Key,
    /// The value must look like a credential, because "token" also appears in code such as lexers.
    Token,
    /// An HTTP header: a scheme, then the credential.
    Authorization,
}

/// Name suffixes, in lower case and without `_` or `-`. The first match decides.
const ENDINGS: &[(&str, Option<Name>)] = &[
    ("password", Some(Name::Password)),
    ("passwd", Some(Name::Password)),
    ("passphrase", Some(Name::Password)),
    ("secret", Some(Name::Key)),
    ("apikey", Some(Name::Key)),
    ("accesskey", Some(Name::Key)),
    ("secretkey", Some(Name::Key)),
    ("privatekey", Some(Name::Key)),
    ("accountkey", Some(Name::Key)),
    ("signingkey", Some(Name::Key)),
    ("encryptionkey", Some(Name::Key)),
    ("secretkeybase", Some(Name::Key)),
    ("clientkeydata", Some(Name::Key)),
    ("accesstoken", Some(Name::Key)),
    ("refreshtoken", Some(Name::Key)),
    ("authtoken", Some(Name::Key)),
    ("apitoken", Some(Name::Key)),
    // Pagination tokens are not redacted: the model needs them to ask for the next page.
    ("pagetoken", None),
    ("nexttoken", None),
    ("continuationtoken", None),
    ("token", Some(Name::Token)),
    ("authorization", Some(Name::Authorization)),
];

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
];

impl Name {
    pub fn of(name: &[u8]) -> Option<Name> {
        if !matches!(name.last()?.to_ascii_lowercase(), b'a' | b'd' | b'e' | b'n' | b's' | b't' | b'y') {
            return None;
        }
        let mut buffer = [0; 20];
        let mut start = buffer.len();
        for byte in name.iter().rev().filter(|byte| !matches!(byte, b'_' | b'-')).take(buffer.len()) {
            start -= 1;
            buffer[start] = byte.to_ascii_lowercase();
        }
        match ENDINGS.iter().find(|(ending, _)| buffer[start..].ends_with(ending.as_bytes())) {
            Some(&(_, found)) => found,
            None => (name.ends_with(b"_PASS") || name.ends_with(b"_PWD")).then_some(Name::Password),
        }
    }
}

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

/// Eight bytes or more, with letters and digits.
pub(super) fn looks_like_token(value: &[u8]) -> bool {
    value.len() >= 8 && value.iter().any(u8::is_ascii_digit) && value.iter().any(u8::is_ascii_alphabetic)
}

/// A template's slot, a variable's name or a row of stars.
pub(super) fn is_placeholder(value: &[u8]) -> bool {
    let is_word = |byte: &u8| byte.is_ascii_alphabetic() || *byte == b'_';
    let is_capital = |byte: &u8| byte.is_ascii_uppercase() || byte.is_ascii_digit() || *byte == b'_';
    match value {
        [b'$', b'{' | b'(', ..]
        | [b'{', b'{', ..]
        | [b'#', b'{', ..]
        | [b'%', b'(', ..]
        | [b'$' | b'%', _] => true,
        [b'{', .., b'}'] | [b'<', .., b'>'] | [b'%', .., b'%'] => true,
        [b'$', name @ ..] => name.iter().all(is_word) || name.iter().all(is_capital),
        _ => {
            value.iter().all(|byte| b"*xX.-_?".contains(byte))
                || value.windows(2).any(|pair| pair == b"${")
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
