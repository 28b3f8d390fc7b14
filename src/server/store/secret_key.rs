//! Finds or creates the key that encrypts stored secrets, and verifies it against the database's fingerprint.

use std::{fs, io::Write, path::Path, sync::Arc};

use anyhow::{Context, bail, ensure};

use super::{
    cipher::{Cipher, Encrypted},
    engine::dialect::Dialect,
    providers::{McpServerRow, ProviderRow},
    webhooks::{DeliveryRow, WebhookRow},
};
use crate::{
    model::{JsonObject, WebhookFormat},
    server::{
        Config, secret,
        store::{Conn, Database, Record, permissions, providers, settings, sql},
    },
};

const MIN_KEY_CHARS: usize = 32;

/// Returns the cipher for `config.secret_key`, or else for the key file. Returns `None` if there is neither.
fn load_cipher(config: &Config) -> anyhow::Result<Option<Cipher>> {
    let path = config.get_secret_key_path();
    let key = match &config.secret_key {
        Some(key) => key.clone(),
        None if !path.exists() => return Ok(None),
        None => fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?,
    };
    ensure!(
        key.trim().len() >= MIN_KEY_CHARS,
        "{} needs at least {MIN_KEY_CHARS} characters; `openssl rand -hex 32` makes a key",
        config.describe_secret_key_source()
    );
    Cipher::new(key.trim()).map(Some)
}

/// Writes a random key to `path`, readable by its owner only, unless a concurrent server has done so.
fn create_key_file(path: &Path) -> anyhow::Result<()> {
    let directory = path.parent().context("the key file has no directory")?;
    permissions::create_directory(directory)?;
    let mut file = tempfile::NamedTempFile::new_in(directory)?;
    writeln!(file, "{}", secret::sha256(&secret::generate_token()?))?;
    file.as_file().sync_all()?;
    if let Err(failure) = file.persist_noclobber(path) {
        ensure!(failure.error.kind() == std::io::ErrorKind::AlreadyExists, failure.error);
    }
    #[cfg(unix)]
    fs::File::open(directory)?.sync_all()?;
    Ok(())
}

/// Returns the database's cipher, and encrypts any secrets that format 1 left as plain text.
///
/// The first start records the key's fingerprint. Later starts fail with another key, or with none.
pub async fn open_cipher(config: &Config, database: &Database) -> anyhow::Result<Cipher> {
    let path = config.get_secret_key_path();
    let has_fingerprint =
        settings::get(&mut *database.read().await?, settings::SECRET_KEY_FINGERPRINT).await?.is_some();
    if !has_fingerprint && load_cipher(config)?.is_none() {
        create_key_file(&path).with_context(|| {
            format!("cannot create {}; make its directory writable, or set TASKWATCH_SECRET_KEY", path.display())
        })?;
    }
    let Some(cipher) = load_cipher(config)? else {
        bail!(
            "this database's secrets are encrypted, but TASKWATCH_SECRET_KEY is not set and there is no {}; \
             set TASKWATCH_SECRET_KEY to the key of its first server, which is in that server's secret.key. \
             If it is lost, back the board up and restore it",
            path.display()
        );
    };
    let mut tx = database.write().await?;
    let fingerprint = settings::set_if_absent(tx.conn(), settings::SECRET_KEY_FINGERPRINT, &cipher.fingerprint).await?;
    ensure!(
        fingerprint == cipher.fingerprint,
        "the key in {} is not the one that encrypts this database's secrets; \
         set TASKWATCH_SECRET_KEY to the same key on every server",
        config.describe_secret_key_source()
    );
    let had_plaintext = encrypt_plaintext(tx.conn(), &cipher).await?;
    tx.commit().await?;
    if had_plaintext {
        let mut conn = database.read().await?;
        if Dialect::from_conn(&conn) == Dialect::Postgres {
            // An updated row's old version stays in the table's file until the table is rewritten.
            sqlx::raw_sql("VACUUM FULL providers, mcp_servers, webhooks, deliveries").execute(&mut *conn).await?;
        }
        drop(conn);
        database.purge_deleted_rows().await?;
    }
    Ok(cipher)
}

/// Encrypts every secret that is plain text, and returns `true` if there was any.
async fn encrypt_plaintext(conn: &mut Conn, cipher: &Cipher) -> anyhow::Result<bool> {
    let encrypt = |values: &mut [Option<&mut Encrypted>]| {
        let mut is_changed = false;
        for value in values.iter_mut().flatten() {
            if let Some(plaintext) = value.get_unencrypted() {
                **value = cipher.encrypt(plaintext)?;
                is_changed = true;
            }
        }
        anyhow::Ok(is_changed)
    };
    let mut updates = Vec::new();
    for mut provider in providers::list_all(conn).await? {
        updates.extend(encrypt(&mut [provider.api_key.as_mut()])?.then(|| provider.update_statement()));
    }
    for mut server in sql!(McpServerRow, "").fetch_all::<McpServerRow>(conn).await? {
        updates
            .extend(encrypt(&mut [Some(&mut server.url), server.token.as_mut()])?.then(|| server.update_statement()));
    }
    for mut webhook in sql!(WebhookRow, "").fetch_all::<WebhookRow>(conn).await? {
        if encrypt(&mut [Some(&mut webhook.url), Some(&mut webhook.secret)])? {
            updates.push(webhook.update_statement());
            if webhook.format == WebhookFormat::Ntfy {
                remove_ntfy_topics(conn, &webhook).await?;
            }
        }
    }
    let had_plaintext = !updates.is_empty();
    for update in updates {
        update.execute(conn).await?;
    }
    Ok(had_plaintext)
}

/// Removes the topic, which is the secret part of the URL, from the deliveries that format 1 stored for `webhook`.
async fn remove_ntfy_topics(conn: &mut Conn, webhook: &WebhookRow) -> anyhow::Result<()> {
    for mut delivery in sql!(DeliveryRow, "WHERE webhook_id = $1", webhook.id).fetch_all::<DeliveryRow>(conn).await? {
        let mut body: JsonObject = serde_json::from_str(&delivery.body)?;
        body.remove("topic");
        delivery.body = serde_json::to_string(&body)?;
        delivery.update(conn).await?;
    }
    Ok(())
}

/// Prepares a database that was just restored for the key in `config`, and lists the secrets that it cannot decrypt.
///
/// Without the backup's key, the fingerprint is removed, so that the next start may use a new key.
pub async fn prepare_restored_database(config: &Config) -> anyhow::Result<Vec<String>> {
    let database = Database::open(&config.database_url, config.queue_length, Arc::new(|_| ())).await?;
    let fingerprint = settings::get(&mut *database.read().await?, settings::SECRET_KEY_FINGERPRINT).await?;
    let cipher = match fingerprint {
        None => Some(open_cipher(config, &database).await?),
        Some(fingerprint) => load_cipher(config)?.filter(|cipher| cipher.fingerprint == fingerprint),
    };
    let mut tx = database.write().await?;
    if cipher.is_none() {
        settings::delete_by_prefix(tx.conn(), settings::SECRET_KEY_FINGERPRINT).await?;
    }
    let is_lost = |value: &Encrypted| cipher.as_ref().and_then(|cipher| cipher.decrypt(value)).is_none();
    let providers: Vec<ProviderRow> = providers::list_all(tx.conn()).await?;
    let servers: Vec<McpServerRow> = sql!(McpServerRow, "ORDER BY id").fetch_all(tx.conn()).await?;
    let webhooks: Vec<WebhookRow> = sql!(WebhookRow, "ORDER BY id").fetch_all(tx.conn()).await?;
    tx.commit().await?;
    database.purge_deleted_rows().await?;

    let providers = providers.iter().filter(|provider| provider.api_key.as_ref().is_some_and(is_lost));
    let servers = servers.iter().filter(|server| is_lost(&server.url));
    let webhooks = webhooks.iter().filter(|webhook| is_lost(&webhook.url));
    Ok(providers
        .map(|provider| format!("the API key of the provider {}", provider.name))
        .chain(servers.map(|server| format!("the URL and token of the MCP server {}", server.name)))
        .chain(webhooks.map(|webhook| format!("the {} webhook {}", webhook.format, webhook.id)))
        .collect())
}
