//! Encrypts the secrets that the server must send to other services, and so cannot store as hashes.

use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use base64::{Engine, prelude::BASE64_STANDARD};
use hmac::{Hmac, KeyInit, Mac};

use crate::{model::Result, server::OrInternal};

/// Marks a value as encrypted. Format 1 stored secrets without it, as plain text.
const PREFIX: &str = "aes256gcm:";

/// A secret as it is stored: [`PREFIX`], then the Base64 of the nonce, the ciphertext and the tag.
#[derive(Clone, Debug)]
pub struct Encrypted(pub(super) String);

impl Encrypted {
    /// Returns the value if it is still plain text from format 1.
    pub(super) fn get_unencrypted(&self) -> Option<&str> {
        (!self.0.starts_with(PREFIX)).then_some(&self.0)
    }
}

/// AES-256-GCM under a key that is derived from the operator's secret key.
pub struct Cipher {
    key: RandomizedNonceKey,
    /// Identifies the secret key without revealing it.
    pub(super) fingerprint: String,
}

impl Cipher {
    /// Derives the encryption key and the fingerprint from `secret_key`.
    pub fn new(secret_key: &str) -> anyhow::Result<Self> {
        let hmac = Hmac::<sha2::Sha256>::new_from_slice(secret_key.as_bytes())?;
        let derive = |purpose: &str| hmac.clone().chain_update(purpose).finalize().into_bytes();
        let key = RandomizedNonceKey::new(&AES_256_GCM, &derive("taskwatch encryption"))?;
        Ok(Self { key, fingerprint: hex::encode(derive("taskwatch fingerprint")) })
    }

    /// Encrypts `plaintext` with a random nonce.
    pub fn encrypt(&self, plaintext: &str) -> Result<Encrypted> {
        let mut bytes = plaintext.as_bytes().to_vec();
        let nonce = self.key.seal_in_place_append_tag(Aad::empty(), &mut bytes).or_internal()?;
        Ok(Encrypted(format!("{PREFIX}{}", BASE64_STANDARD.encode([&nonce.as_ref()[..], &bytes].concat()))))
    }

    /// Decrypts `value`. Returns `None` if it was encrypted under another key, or was altered.
    pub fn decrypt(&self, value: &Encrypted) -> Option<String> {
        let mut bytes = BASE64_STANDARD.decode(value.0.strip_prefix(PREFIX)?).ok()?;
        let (nonce, ciphertext) = bytes.split_first_chunk_mut::<NONCE_LEN>()?;
        let plaintext = self.key.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::empty(), ciphertext).ok()?;
        String::from_utf8(plaintext.to_vec()).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_key_decrypts_an_unaltered_value() {
        let cipher = Cipher::new("first").unwrap();
        let value = cipher.encrypt("sk-secret").unwrap();
        assert_eq!(Cipher::new("first").unwrap().decrypt(&value).as_deref(), Some("sk-secret"));
        assert_eq!(Cipher::new("second").unwrap().decrypt(&value), None);
        let mut bytes = BASE64_STANDARD.decode(&value.0[PREFIX.len()..]).unwrap();
        bytes[NONCE_LEN] ^= 1;
        assert_eq!(cipher.decrypt(&Encrypted(format!("{PREFIX}{}", BASE64_STANDARD.encode(bytes)))), None);
    }

    #[test]
    fn equal_secrets_have_different_ciphertexts() {
        let cipher = Cipher::new("key").unwrap();
        assert_ne!(cipher.encrypt("same").unwrap().0, cipher.encrypt("same").unwrap().0);
    }
}
