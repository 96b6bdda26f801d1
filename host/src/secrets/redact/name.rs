//! Classifies the name in an assignment, such as `DB_PASSWORD`, by how likely its value is to be a secret.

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
    /// An HTTP header with `name=value` pairs.
    Cookie,
    /// A secret only in the query of a signed URL.
    Signature,
}

/// Name suffixes, in lower case and without `_` or `-`. The first match decides.
const ENDINGS: &[(&str, Option<Name>)] = &[
    ("password", Some(Name::Password)),
    ("passwd", Some(Name::Password)),
    ("passphrase", Some(Name::Password)),
    ("pwd", Some(Name::Password)),
    ("secret", Some(Name::Key)),
    ("apikey", Some(Name::Key)),
    ("accesskey", Some(Name::Key)),
    ("secretkey", Some(Name::Key)),
    ("privatekey", Some(Name::Key)),
    ("accountkey", Some(Name::Key)),
    ("signingkey", Some(Name::Key)),
    ("encryptionkey", Some(Name::Key)),
    ("masterkey", Some(Name::Key)),
    ("secretkeybase", Some(Name::Key)),
    ("clientkeydata", Some(Name::Key)),
    ("accesstoken", Some(Name::Key)),
    ("refreshtoken", Some(Name::Key)),
    ("authtoken", Some(Name::Key)),
    ("apitoken", Some(Name::Key)),
    // Pagination tokens are not redacted: the model needs them to ask for the next page.
    ("pagetoken", None),
    ("nexttoken", None),
    // .NET names each assembly with one.
    ("publickeytoken", None),
    ("continuationtoken", None),
    ("token", Some(Name::Token)),
    ("authorization", Some(Name::Authorization)),
    ("cookie", Some(Name::Cookie)),
    ("signature", Some(Name::Signature)),
];

/// Names such as `resetPassword` are of an action or a message. Their value must look like a credential.
const ACTIONS: [&str; 14] = [
    "reset", "forgot", "change", "show", "hide", "enter", "invalid", "wrong", "missing", "use", "is", "has",
    "get", "on",
];

pub(super) fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-')
}

impl Name {
    /// Whether a name that ends with these two bytes can be a secret's. It spares most of the work of [`Self::of`].
    pub fn may_end_with(last_two: [u8; 2]) -> bool {
        matches!(
            &last_two.map(|byte| byte | 0x20),
            b"rd"
                | b"wd"
                | b"se"
                | b"et"
                | b"ey"
                | b"ta"
                | b"en"
                | b"on"
                | b"ie"
                | b"re"
                | b"ig"
                | b"ss"
                | b"me"
        )
    }

    pub fn of(name: &[u8]) -> Option<Name> {
        if !Self::may_end_with(*name.last_chunk()?) {
            return None;
        }
        let mut buffer = [0; 20];
        let mut start = buffer.len();
        for byte in name.iter().rev().filter(|byte| !matches!(byte, b'_' | b'-')).take(buffer.len()) {
            start -= 1;
            buffer[start] = byte.to_ascii_lowercase();
        }
        let ends_with = |ending: &[u8]| {
            ending.last_chunk::<3>() == buffer.last_chunk() && buffer[start..].ends_with(ending)
        };
        let found = match ENDINGS.iter().find(|(ending, _)| ends_with(ending.as_bytes())) {
            Some(&(_, found)) => found?,
            None if name == b"sig" => Name::Signature,
            None => name.ends_with(b"_PASS").then_some(Name::Password)?,
        };
        Some(if matches!(found, Name::Password | Name::Key) && is_action(name) { Name::Token } else { found })
    }
}

fn is_action(name: &[u8]) -> bool {
    ACTIONS.iter().any(|action| {
        name.split_at_checked(action.len()).is_some_and(|(start, rest)| {
            let starts_word = |next: &u8| {
                matches!(next, b'_' | b'-') || next.is_ascii_uppercase() && start[1].is_ascii_lowercase()
            };
            start.eq_ignore_ascii_case(action.as_bytes()) && rest.first().is_some_and(starts_word)
        })
    })
}
