//! The server's configuration.

use std::{path::PathBuf, sync::Arc};

use axum::http::request::Parts;
use futures::{FutureExt, future::BoxFuture};
use url::Url;

use crate::model::limits;

pub const DATABASE_FILE: &str = "taskwatch.db";
pub const DEFAULT_LEASE_SECONDS: u32 = 300;
pub const DEFAULT_QUEUE_LENGTH: usize = 1024;

type SignIn = Arc<dyn Fn(Parts) -> BoxFuture<'static, Option<User>> + Send + Sync>;

/// A user that your app has authenticated. It maps to the actor with `subject_type` "user" and this `external_key`.
#[derive(Clone, Debug)]
pub struct User {
    /// Your app's stable id for the user.
    pub key: String,
    /// The display name.
    pub name: String,
}

/// How a board is stored and reached. Start from [`Config::in_folder`].
#[derive(Clone)]
pub struct Config {
    /// `sqlite:` or `postgres:`.
    pub database_url: String,
    /// Where file contents are kept: `file:///directory`, or `s3://bucket/prefix` with the `AWS_*` variables.
    pub storage_url: Url,
    /// Where people reach the server, with the prefix that it is mounted under.
    pub public_url: Url,
    /// The lease of an agent that sets no `lease_seconds`.
    pub lease_seconds: u32,
    /// The largest file that may be stored.
    pub max_file_bytes: u64,
    /// How many reads, and how many writes, may wait for the database before more get a 503.
    pub queue_length: usize,
    /// Enables the WebSocket. With `false`, pages only poll.
    pub push: bool,
    /// A backend key that is not stored.
    pub admin_key: Option<String>,
    /// The other origins, such as `https://app.example.com`, whose pages may use embed tokens.
    pub embed_origins: Vec<String>,
    /// Encrypts stored provider keys, MCP servers and webhooks. By default `TASKWATCH_SECRET_KEY`. With `None`, the key
    /// is the file `secret.key` in the data directory, which the first start creates.
    pub secret_key: Option<String>,
    /// The proxies whose `X-Forwarded-For` is trusted, in addition to loopback.
    pub trusted_proxies: Vec<ipnet::IpNet>,
    /// The `taskwatch` executable, which converts documents and queries tables in a process with limits on time and
    /// memory. By default it is found on `PATH`. Without it, such files cannot be read, and the error says so.
    pub sandbox_program: PathBuf,
    pub(crate) data_directory: PathBuf,
    pub(crate) sign_in: Option<SignIn>,
}

impl Config {
    /// Returns a configuration that keeps SQLite and the files in the directory `data`.
    pub fn in_folder(data: &std::path::Path, public_url: Url) -> Self {
        let file = data.join(DATABASE_FILE);
        let file = percent_encoding::utf8_percent_encode(&file.to_string_lossy(), percent_encoding::NON_ALPHANUMERIC)
            .to_string();
        let blobs = std::path::absolute(data.join("blobs")).ok().and_then(|path| Url::from_file_path(path).ok());
        Self {
            database_url: format!("sqlite:{file}"),
            storage_url: blobs.expect("the working directory exists, and the path is absolute"),
            queue_length: DEFAULT_QUEUE_LENGTH,
            public_url,
            lease_seconds: DEFAULT_LEASE_SECONDS,
            max_file_bytes: limits::DEFAULT_MAX_FILE_BYTES,
            push: true,
            admin_key: None,
            embed_origins: Vec::new(),
            secret_key: std::env::var("TASKWATCH_SECRET_KEY").ok().filter(|key| !key.trim().is_empty()),
            trusted_proxies: Vec::new(),
            sandbox_program: "taskwatch".into(),
            data_directory: data.into(),
            sign_in: None,
        }
    }

    /// Authenticates requests that have no key with `find_user`. An open socket calls it again every 10 s.
    pub fn sign_in_with<F>(self, find_user: impl Fn(Parts) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Option<User>> + Send + 'static,
    {
        Self { sign_in: Some(Arc::new(move |request| find_user(request).boxed())), ..self }
    }

    pub(crate) fn get_secret_key_path(&self) -> PathBuf {
        self.data_directory.join("secret.key")
    }

    /// Returns the variable's name or the file's path, whichever supplies the secret key.
    pub(crate) fn describe_secret_key_source(&self) -> String {
        match self.secret_key {
            Some(_) => "TASKWATCH_SECRET_KEY".into(),
            None => self.get_secret_key_path().display().to_string(),
        }
    }

    /// Returns `true` if the database is the SQLite file in the data directory.
    pub(crate) fn has_default_database(&self) -> bool {
        self.database_url == Self::in_folder(&self.data_directory, self.public_url.clone()).database_url
    }

    /// Returns `true` if both the database and the files are in the data directory, and so are copied together.
    pub(crate) fn is_self_contained(&self) -> bool {
        self.has_default_database()
            && self.storage_url == Self::in_folder(&self.data_directory, self.public_url.clone()).storage_url
    }

    /// Returns the public URL without a trailing slash.
    pub fn origin(&self) -> &str {
        self.public_url.as_str().trim_end_matches('/')
    }
}
