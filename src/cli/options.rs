//! Command-line options that subcommands share, and their conversion to a `Config`.

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    path::PathBuf,
};

use anyhow::{Context, ensure};
use clap::Args;
use ipnet::IpNet;
use url::Url;

use crate::{
    model::limits,
    server::{Config, DATABASE_FILE, DEFAULT_LEASE_SECONDS, DEFAULT_QUEUE_LENGTH, permissions},
};

const MIN_ADMIN_KEY_CHARS: usize = 24;

#[derive(Args)]
#[allow(rustdoc::bare_urls, reason = "clap prints these comments as plain text")]
pub struct StorageOptions {
    /// The directory for the SQLite database and for files.
    #[arg(long, env = "TASKWATCH_DATA", default_value = "data", value_name = "DIR")]
    pub data: PathBuf,
    /// A sqlite: or postgres: URL, in place of the database in the data directory.
    #[arg(long, env = "TASKWATCH_DATABASE_URL", hide_env_values = true, value_name = "URL")]
    pub database_url: Option<String>,
    /// file:///DIRECTORY or s3://BUCKET/PREFIX, in place of the files in the data directory.
    /// S3 reads the AWS_* variables.
    #[arg(long, env = "TASKWATCH_STORAGE_URL", hide_env_values = true, value_name = "URL")]
    pub storage_url: Option<String>,
    /// The origin at which people reach the board, such as https://tasks.example.com.
    #[arg(long, env = "TASKWATCH_PUBLIC_URL", value_name = "URL")]
    pub public_url: Option<Url>,
}

#[derive(Args)]
pub struct ServeOptions {
    /// The address to listen on [default: 127.0.0.1:3000].
    #[arg(long, env = "TASKWATCH_LISTEN", value_name = "ADDR")]
    pub listen: Option<String>,
    #[command(flatten)]
    pub storage: StorageOptions,
    /// How long an agent may stay silent before its work is offered again.
    #[arg(long, env = "TASKWATCH_LEASE_SECONDS", default_value_t = DEFAULT_LEASE_SECONDS, value_name = "N",
          value_parser = clap::value_parser!(u32).range(1..=i64::from(limits::MAX_LEASE_SECONDS)))]
    pub lease_seconds: u32,
    /// The largest file that may be stored.
    #[arg(long, env = "TASKWATCH_MAX_FILE_BYTES", default_value_t = limits::DEFAULT_MAX_FILE_BYTES, value_name = "N")]
    pub max_file_bytes: u64,
    /// Leaves pages to polling alone, for a proxy that cannot carry WebSockets.
    #[arg(long, env = "TASKWATCH_NO_PUSH", value_parser = clap::builder::BoolishValueParser::new())]
    pub no_push: bool,
    /// Lets pages at this origin embed tasks. Repeat it, or separate origins by commas.
    #[arg(long, env = "TASKWATCH_EMBED_ORIGIN", value_name = "ORIGIN", value_delimiter = ',', value_parser = parse_origin)]
    pub embed_origin: Vec<String>,
    /// Trusts X-Forwarded-For from this address or CIDR network, as from loopback. Repeat it, or use commas.
    #[arg(long, env = "TASKWATCH_TRUSTED_PROXY", value_name = "NETWORK", value_delimiter = ',', value_parser = parse_network)]
    pub trusted_proxy: Vec<IpNet>,
    /// How many reads, how many writes and how many pages may wait their turn before more get a 503.
    #[arg(long, env = "TASKWATCH_QUEUE_LENGTH", default_value_t = DEFAULT_QUEUE_LENGTH, value_name = "N",
          value_parser = clap::builder::RangedU64ValueParser::<usize>::new().range(16..=1_000_000))]
    pub queue_length: usize,
    /// How long a client may stall, or keep a connection idle.
    #[arg(long, env = "TASKWATCH_CLIENT_TIMEOUT_SECONDS", default_value_t = 75, value_name = "N",
          value_parser = clap::value_parser!(u64).range(1..=86_400))]
    pub client_timeout_seconds: u64,
    /// A second address, which serves /metrics without a key.
    #[arg(long, env = "TASKWATCH_METRICS_LISTEN", value_name = "ADDR")]
    pub metrics_listen: Option<String>,
}

/// Returns the default listen address, from `Leptos.toml`.
pub fn get_default_address() -> anyhow::Result<SocketAddr> {
    Ok(crate::web::load_leptos_options()?.site_addr)
}

/// Parses a storage URL. It is not a clap parser, because clap's error would print the URL and any key in it.
pub fn parse_storage_url(text: &str) -> anyhow::Result<Url> {
    text.parse().context("the storage URL must start with file:/// or s3://")
}

/// Parses a CIDR network or a single IP address.
fn parse_network(text: &str) -> Result<IpNet, &'static str> {
    let network = text.trim().parse().or_else(|_| text.trim().parse::<IpAddr>().map(IpNet::from));
    network.map_err(|_| "must be an IP address or a network such as 10.0.0.0/8")
}

/// Parses and normalizes an HTTP or HTTPS origin. Rejects a path, query, credentials or wildcard.
fn parse_origin(text: &str) -> Result<String, &'static str> {
    let is_origin = |url: &Url| {
        matches!(url.scheme(), "http" | "https") && url.as_str() == url.origin().ascii_serialization() + "/"
    };
    let url = text.trim().parse().ok().filter(is_origin).filter(|_| !text.contains('*'));
    Ok(url
        .ok_or("must be an http or https origin without a path, such as https://app.example.com")?
        .origin()
        .ascii_serialization())
}

/// Returns the origin at which this machine reaches a server that listens on `address`.
pub fn format_local_origin(mut address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    format!("http://{address}")
}

impl StorageOptions {
    /// Builds a `Config`, creating the data directory if it is used. `address` determines the default public URL.
    pub fn to_config(&self, address: SocketAddr) -> anyhow::Result<Config> {
        let url = self.public_url.clone().map_or_else(|| format_local_origin(address).parse(), Ok)?;
        parse_origin(url.as_str()).map_err(|reason| anyhow::anyhow!("--public-url {reason}"))?;

        if self.database_url.is_none() || self.storage_url.is_none() {
            let is_backup = self.data.join(super::backup::MANIFEST_FILE).exists();
            ensure!(!is_backup, "{} is a backup; use `taskwatch restore` to make a board of it", self.data.display());
            permissions::create_directory(&self.data)?;
        }
        let mut config = Config::in_folder(&self.data, url);
        // On Linux, this path stays valid when an upgrade replaces the binary.
        config.sandbox_program =
            if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
        if let Some(database_url) = &self.database_url {
            config.database_url = database_url.trim().into();
        }
        if let Some(storage_url) = &self.storage_url {
            config.storage_url = parse_storage_url(storage_url)?;
        }
        Ok(config)
    }

    /// Builds the `Config` of an existing board. Fails, instead of creating one, if the data directory has no database.
    pub fn to_existing_config(&self) -> anyhow::Result<Config> {
        let has_board = self.database_url.is_some() || self.data.join(DATABASE_FILE).exists();
        ensure!(has_board, "there is no board in {}; pass the --data that the server uses", self.data.display());
        self.to_config(get_default_address()?)
    }
}

impl ServeOptions {
    /// Builds the `Config` of a server that listens on `address`.
    pub fn to_config(&self, address: SocketAddr) -> anyhow::Result<Config> {
        // An environment variable instead of a flag, because other users can read a process's arguments.
        let admin_key =
            std::env::var("TASKWATCH_ADMIN_KEY").ok().map(|key| key.trim().to_string()).filter(|key| !key.is_empty());
        // The minimum also applies on loopback, because a proxy may expose the server.
        ensure!(
            admin_key.as_ref().is_none_or(|key| key.len() >= MIN_ADMIN_KEY_CHARS),
            "TASKWATCH_ADMIN_KEY needs at least {MIN_ADMIN_KEY_CHARS} characters; `openssl rand -hex 24` makes a key"
        );
        Ok(Config {
            lease_seconds: self.lease_seconds,
            max_file_bytes: self.max_file_bytes,
            admin_key,
            queue_length: self.queue_length,
            push: !self.no_push,
            trusted_proxies: self.trusted_proxy.clone(),
            embed_origins: self.embed_origin.clone(),
            ..self.storage.to_config(address)?
        })
    }
}
