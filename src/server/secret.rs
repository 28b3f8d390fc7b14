//! Generates tokens and hashes passwords. Only hashes are stored.

use std::sync::LazyLock;

use argon2::{
    Argon2,
    password_hash::{PasswordHasher, PasswordVerifier, phc::PasswordHash},
};
use sha2::{Digest, Sha256};
use tokio::sync::Semaphore;
use unicode_normalization::UnicodeNormalization;

use super::concurrency_limit::ConcurrencyLimit;
use crate::{model::Result, server::OrInternal};

/// Returns a token with 192 random bits.
pub fn generate_token() -> Result<String> {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes).or_internal()?;
    Ok(format!("tw_{}", hex::encode(bytes)))
}

pub fn sha256(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

pub async fn hash_password(password: &str) -> Result<String> {
    with_argon2(password, |argon2, password| argon2.hash_password(password).map(|hash| hash.to_string()))
        .await?
        .or_internal()
}

/// Returns `true` if `password` matches `hash`. With `None` it takes as long, so that timing reveals no account.
pub async fn verify_password(password: &str, hash: Option<&str>) -> Result<bool> {
    let Some(hash) = hash else { return hash_password(password).await.map(|_| false) };
    let hash = PasswordHash::new(hash).or_internal()?;
    with_argon2(password, move |argon2, password| argon2.verify_password(password, &hash).is_ok()).await
}

/// Runs `work` on the normalized `password` in a blocking thread, with bounded concurrency.
async fn with_argon2<T: Send + 'static>(
    password: &str,
    work: impl FnOnce(Argon2, &[u8]) -> T + Send + 'static,
) -> Result<T> {
    // Each hash takes 19 MiB.
    static HASH_PERMITS: Semaphore = Semaphore::const_new(2);
    static WAITING: LazyLock<ConcurrencyLimit> = LazyLock::new(|| ConcurrencyLimit::new("password checks", 256));
    let _waiting_permit = WAITING.try_acquire()?;
    let permit = HASH_PERMITS.acquire().await.or_internal()?;
    // Keyboards produce different Unicode forms of accented letters.
    let password: String = password.nfkc().collect();
    let hash = move || {
        let _permit = permit;
        work(Argon2::default(), password.as_bytes())
    };
    tokio::task::spawn_blocking(hash).await.or_internal()
}
