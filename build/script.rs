//! Decides when the wasm bundle is built: now in a release build, and at the server's startup in a debug build.

use std::{
    env,
    fs::{self, File},
    path::{Path, PathBuf},
};

use super::{assets, bindings, wasm};

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Everything that the embedded files depend on. The nested Cargo decides what must be recompiled.
const INPUTS: [&str; 5] = ["Cargo.toml", "Cargo.lock", "public", "src", "style"];
/// Under `OUT_DIR`. `src/web/debug_wasm.rs` reads it.
const DEBUG_BUNDLE_DIRECTORY: &str = "wasm-bundle";

/// Runs as Cargo's build script when there are no arguments, and otherwise writes the debug bundle.
pub fn run() -> Result<()> {
    let mut arguments = env::args_os().skip(1);
    match arguments.next() {
        Some(output_directory) => write_debug_bundle(output_directory.as_ref(), arguments.next().is_some()),
        None => run_for_cargo().or_else(|error| {
            println!("cargo::error={error}");
            Ok(())
        }),
    }
}

fn run_for_cargo() -> Result<()> {
    for path in INPUTS {
        println!("cargo::rerun-if-changed={path}");
    }
    let output_directory = PathBuf::from(env::var("OUT_DIR")?);
    if env::var("PROFILE")? == "release" {
        println!("cargo::rustc-cfg=embedded_wasm");
        let erases_components = env::var_os("CARGO_CFG_ERASE_COMPONENTS").is_some();
        let bundle = build_bundle(&output_directory, wasm::Profile::Release, erases_components)?;
        return assets::embed(Some(bundle), &output_directory);
    }
    println!("cargo::rustc-env=TASKWATCH_BUILD_SCRIPT={}", env::current_exe()?.display());
    println!("cargo::rustc-env=TASKWATCH_RUSTC={}", env::var("RUSTC")?);
    let stale_bundle = output_directory.join(DEBUG_BUNDLE_DIRECTORY);
    if stale_bundle.exists() {
        fs::remove_dir_all(stale_bundle)?;
    }
    assets::embed(None, &output_directory)
}

fn build_bundle(output_directory: &Path, profile: wasm::Profile, erases_components: bool) -> Result<bindings::Bundle> {
    let module_path = wasm::compile(output_directory, profile, erases_components)?;
    bindings::generate_bundle(&module_path, &output_directory.join("bindings"), profile)
}

/// Writes the bundle's files and `chunks.json` to [`DEBUG_BUNDLE_DIRECTORY`], unless that directory exists.
///
/// Servers that start together wait on a file lock, and the directory appears only when it is complete.
fn write_debug_bundle(output_directory: &Path, erases_components: bool) -> Result<()> {
    let bundle_directory = output_directory.join(DEBUG_BUNDLE_DIRECTORY);
    let lock = File::create(bundle_directory.with_extension("lock"))?;
    lock.lock()?;
    if bundle_directory.exists() {
        return Ok(());
    }
    let bundle = build_bundle(output_directory, wasm::Profile::Debug, erases_components)?;
    let staging_directory = bundle_directory.with_extension("partial");
    fs::create_dir_all(&staging_directory)?;
    for (name, bytes) in &bundle.files {
        fs::write(staging_directory.join(name), bytes)?;
    }
    // The `Debug` form of a map of ASCII identifiers is JSON.
    fs::write(staging_directory.join("chunks.json"), format!("{:?}", bundle.chunks))?;
    Ok(fs::rename(staging_directory, bundle_directory)?)
}
