//! Logging configuration.

use std::io::IsTerminal;

use anyhow::Context;
use tracing_subscriber::{
    filter::{LevelFilter, Targets},
    fmt,
    prelude::*,
};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// Installs the global subscriber, which writes to stderr in `format` at the level in `TASKWATCH_LOG`.
pub fn init(format: Format) -> anyhow::Result<()> {
    let level = std::env::var("TASKWATCH_LOG").ok().filter(|level| !level.trim().is_empty());
    let level: LevelFilter =
        level.as_deref().unwrap_or("warn").trim().parse().context("TASKWATCH_LOG must be off, error, warn or info")?;
    // Below `warn`, libraries log URLs and headers. These two also quote outside servers, whose replies can hold a key.
    let filter = Targets::new()
        .with_default(level.min(LevelFilter::WARN))
        .with_target("taskwatch", level)
        .with_targets(["genai", "rmcp"].map(|library| (library, LevelFilter::OFF)));
    let layer = fmt::layer().with_writer(std::io::stderr);
    let layer = match format {
        Format::Text => layer.with_ansi(std::io::stderr().is_terminal()).boxed(),
        Format::Json => layer.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry().with(layer).with(filter).init();
    Ok(())
}
