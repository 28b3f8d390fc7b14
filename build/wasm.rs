//! Compiles the library for the browser with a nested Cargo.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
};

use super::script::Result;

const TARGET: &str = "wasm32-unknown-unknown";

#[derive(Clone, Copy, PartialEq)]
pub enum Profile {
    Debug,
    Release,
}

/// Compiles the `app` and `hydrate` features, and returns the path of the wasm module.
///
/// `erases_components` must equal the server's `cfg(erase_components)`, which changes the hydration markers.
pub fn compile(output_directory: &Path, profile: Profile, erases_components: bool) -> Result<PathBuf> {
    require_target()?;
    // The outer Cargo holds the lock on its own build directory. This one is beside it, so it outlives `OUT_DIR`.
    let build_directory = output_directory.ancestors().find(|directory| directory.ends_with("build"));
    let target_directory = build_directory.unwrap_or(output_directory).with_file_name("wasm");
    let (profile_name, profile_directory) = match profile {
        Profile::Debug => ("dev", "debug"),
        Profile::Release => ("wasm-release", "wasm-release"),
    };
    let mut cargo = Command::new(env!("CARGO"));
    // Read at run time, because checkouts that share a target directory also share this compiled script.
    cargo.current_dir(env::var("CARGO_MANIFEST_DIR")?);
    cargo.args(["rustc", "--locked", "--lib", "--crate-type", "cdylib"]);
    cargo.args(["--no-default-features", "--features", "app,hydrate", "--target", TARGET, "--profile", profile_name]);
    cargo.args(["--", "--cfg", "split", "-C", "link-arg=--emit-relocs"]);
    cargo.env("CARGO_TARGET_DIR", &target_directory).env("CARGO_BUILD_BUILD_DIR", &target_directory);
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_FEATURE_") || text.starts_with("CARGO_CFG_") || text == "RUSTC_WORKSPACE_WRAPPER" {
            cargo.env_remove(&name);
        }
    }
    // The outer build's other flags are for the host.
    cargo.env("CARGO_ENCODED_RUSTFLAGS", if erases_components { "--cfg=erase_components" } else { "" });
    if !cargo.status()?.success() {
        return Err("the wasm bundle did not compile; Cargo's errors are on stderr".into());
    }
    Ok(target_directory.join(TARGET).join(profile_directory).join("taskwatch.wasm"))
}

/// Fails with the command that installs [`TARGET`], if its standard library is missing.
fn require_target() -> Result<()> {
    let output = Command::new(env::var("RUSTC")?).args(["--print", "target-libdir", "--target", TARGET]).output()?;
    if !Path::new(String::from_utf8(output.stdout)?.trim()).exists() {
        return Err(format!("the wasm bundle needs the {TARGET} target: run `rustup target add {TARGET}`").into());
    }
    Ok(())
}
