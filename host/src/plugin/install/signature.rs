//! Minisign signatures over a component's bytes, and the publisher's key.

use std::io::{self, Cursor};
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use minisign::{KeyPair, PublicKey, SecretKey, SignatureBox};

use super::InstallError;
use super::source::read_text;
use crate::system::{self, Home};

const SIGNATURE_BYTES: usize = 64;

/// A publisher's secret key.
pub struct SigningKey {
    secret: SecretKey,
    public: PublicKey,
}

impl SigningKey {
    /// The key in the vault, which is made at first use.
    pub fn own(home: &Home) -> Result<Self, InstallError> {
        let path = home.root.join("vault").join("signing.key");
        let _lock = home.lock("signing key")?;
        if !path.exists() {
            let made = KeyPair::generate_unencrypted_keypair()
                .and_then(|pair| pair.sk.to_box(Some("cofferdam signing key")));
            system::write_atomically(&path, &made.map_err(|cause| bad_key(&path, cause))?.to_bytes())?;
        }
        Self::read(&path, || Err(io::Error::other("it has a password; give it with `--key`")))
    }

    /// A minisign secret key. `password` is called only when the key has one.
    pub fn read(path: &Path, password: impl FnOnce() -> io::Result<String>) -> Result<Self, InstallError> {
        let text = read_text(path)?;
        // The crate's own reader wants a checksum that `minisign -G -W` does not write.
        let bytes = text.lines().nth(1).and_then(|line| STANDARD.decode(line.trim()).ok());
        let secret = bytes.and_then(|bytes| SecretKey::from_bytes(&bytes).ok());
        let mut secret = secret.ok_or_else(|| bad_key(path, "it is not a minisign secret key"))?;
        if secret.is_encrypted() {
            let password = password().map_err(|cause| bad_key(path, cause))?;
            secret =
                SecretKey::from_box(text.into(), Some(password)).map_err(|cause| bad_key(path, cause))?;
        }
        let public = PublicKey::from_secret_key(&secret).map_err(|cause| bad_key(path, cause))?;
        Ok(Self { secret, public })
    }

    /// As `minisign -P` takes it.
    pub fn public(&self) -> String {
        self.public.to_base64()
    }

    /// The text of a `.minisig` file, which states the public key in its trusted comment.
    pub(super) fn sign(&self, bytes: &[u8], what: &str) -> Result<String, InstallError> {
        let comment = format!("key:{}", self.public());
        minisign::sign(
            Some(&self.public),
            &self.secret,
            bytes,
            Some(&comment),
            Some("signature of a cofferdam plugin"),
        )
        .map(SignatureBox::into_string)
        .map_err(|cause| InstallError::Signature {
            what: what.into(),
            cause: format!("could not be made: {cause}"),
        })
    }
}

fn bad_key(path: &Path, cause: impl ToString) -> InstallError {
    InstallError::Key { what: path.display().to_string(), cause: cause.to_string() }
}

/// The public key that the user gave: the key itself, or the path of its `.pub` file.
pub fn public_key(given: &str) -> Result<String, InstallError> {
    let path = Path::new(given);
    let text = if path.is_file() { read_text(path)? } else { given.to_owned() };
    let key = stated_key(&text)
        .ok_or_else(|| bad_key(path, "it is neither a minisign public key nor a file with one"))?;
    Ok(key.to_base64())
}

fn stated_key(text: &str) -> Option<PublicKey> {
    let words = text.split(|c: char| c.is_whitespace() || c == ':' || c == '=');
    words.filter(|word| word.starts_with("RW")).find_map(|word| PublicKey::from_base64(word).ok())
}

/// Checks a component's signature and gives its signer. `expected` is the key that must have signed.
pub fn verify(
    what: &str,
    bytes: &[u8],
    signature: Option<&str>,
    expected: Option<&str>,
) -> Result<Option<String>, InstallError> {
    let bad = |cause: &str| InstallError::Signature { what: what.into(), cause: cause.into() };
    let text = match (signature, expected) {
        (Some(text), _) => text,
        (None, Some(expected)) => {
            return Err(InstallError::MissingSigner { what: what.into(), expected: expected.into() });
        }
        (None, None) => return Ok(None),
    };
    // The crate panics on a short last line.
    let last = text.lines().nth(3).and_then(|line| STANDARD.decode(line.trim()).ok());
    let whole = last.is_some_and(|last| last.len() == SIGNATURE_BYTES);
    let signature = SignatureBox::from_string(text).ok().filter(|_| whole);
    let signature = signature.ok_or_else(|| bad("is damaged, or not in minisign's format"))?;
    let stated = stated_key(text);
    let key = match expected {
        Some(expected) => {
            PublicKey::from_base64(expected).map_err(|cause| bad_key(Path::new(expected), cause))?
        }
        None => stated
            .clone()
            .ok_or_else(|| bad("does not state its public key; give the publisher's with `--key`"))?,
    };
    if key.keynum() != signature.keynum() && expected.is_some() {
        let found = stated
            .filter(|stated| *stated != key)
            .map_or_else(|| "another key".into(), |stated| stated.to_base64());
        return Err(InstallError::WrongSigner { what: what.into(), expected: key.to_base64(), found });
    }
    minisign::verify(&key, &signature, Cursor::new(bytes), true, false, true)
        .map_err(|_| bad("does not match: the bytes were changed after they were signed"))?;
    Ok(Some(key.to_base64()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key() -> SigningKey {
        let KeyPair { pk, sk } = KeyPair::generate_unencrypted_keypair().unwrap();
        SigningKey { secret: sk, public: pk }
    }

    #[test]
    fn stating_the_pinned_key_does_not_help_another_signer() {
        let (honest, other) = (key(), key());
        let forged = other.sign(b"bytes", "a").unwrap().replace(&other.public(), &honest.public());
        assert!(verify("a", b"bytes", Some(&forged), Some(&honest.public())).is_err());
        assert!(verify("a", b"bytes", Some(&forged), None).is_err());
    }

    #[test]
    fn a_signature_cut_anywhere_is_an_error() {
        let key = key();
        let text = key.sign(b"bytes", "a").unwrap();
        assert_eq!(
            verify("a", b"bytes", Some(&text.replace('\n', "\r\n")), None).unwrap(),
            Some(key.public())
        );
        for end in 0..text.trim_end().len() {
            assert!(verify("a", b"bytes", Some(&text[..end]), None).is_err(), "{end}");
        }
    }
}
