//! The wasm bundle of a debug build, which is read from disk so that `cargo check` and `cargo test` never compile it.

use std::{collections::BTreeMap, env, fs, path::PathBuf, process::Command, sync::OnceLock};

use anyhow::{Context, ensure};

/// Written by `build/script.rs`, which deletes it whenever a source file changes.
const BUNDLE_DIRECTORY: &str = concat!(env!("OUT_DIR"), "/wasm-bundle");

static CHUNKS: OnceLock<BTreeMap<String, Vec<String>>> = OnceLock::new();

/// Returns the directory in which cargo-leptos keeps its own bundle, if it started this server.
pub fn get_cargo_leptos_directory() -> Option<PathBuf> {
    Some(PathBuf::from(env::var_os("LEPTOS_SITE_ROOT")?).join("pkg"))
}

/// Builds the bundle by running the build script, unless it is current or cargo-leptos provides it.
pub fn prepare() -> anyhow::Result<()> {
    if get_cargo_leptos_directory().is_some() {
        return Ok(());
    }
    let status = Command::new(env!("TASKWATCH_BUILD_SCRIPT"))
        .arg(env!("OUT_DIR"))
        .args(cfg!(erase_components).then_some("--erase-components"))
        // As Cargo sets it. Through rustup's proxy, a dependency's `rust-toolchain.toml` would choose the compiler.
        .env("RUSTC", env!("TASKWATCH_RUSTC"))
        .env("CARGO_MANIFEST_DIR", env!("CARGO_MANIFEST_DIR"))
        .status()
        .context("a debug binary needs the target directory that it was built in; install a release build")?;
    ensure!(status.success(), "cannot build the wasm bundle");
    let chunks = serde_json::from_slice(&fs::read(format!("{BUNDLE_DIRECTORY}/chunks.json"))?)?;
    CHUNKS.get_or_init(|| chunks);
    Ok(())
}

/// Returns the file stems that the chunk `name` needs. There are none before [`prepare`], or under cargo-leptos.
pub fn get_chunk_files(name: &str) -> Vec<&'static str> {
    CHUNKS.get().and_then(|chunks| chunks.get(name)).into_iter().flatten().map(String::as_str).collect()
}

/// Reads the bundle's file `name`. Returns `None` if there is no such file.
pub async fn read_file(name: &str) -> Option<Vec<u8>> {
    let name = std::path::Path::new(name).file_name()?;
    let path = match get_cargo_leptos_directory() {
        Some(directory) if name == "taskwatch_bg.wasm" => directory.join("taskwatch.wasm"),
        Some(directory) => directory.join(name),
        None => PathBuf::from(BUNDLE_DIRECTORY).join(name),
    };
    tokio::fs::read(path).await.ok()
}
