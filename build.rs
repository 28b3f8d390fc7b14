//! With the `bundle` feature, embeds the style sheet, the public files and, in a release build, the wasm bundle.
//!
//! Cargo shares one run of this script between `cargo check` and `cargo build`, so no debug build compiles the wasm.
//! A debug server runs this executable at startup instead, as `build-script-build OUT_DIR [--erase-components]`.

#[cfg(feature = "bundle")]
mod build {
    pub mod assets;
    pub mod bindings;
    pub mod script;
    pub mod wasm;
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    cfg_select! {
        feature = "bundle" => build::script::run(),
        _ => {
            println!("cargo::rerun-if-changed=build.rs");
            Ok(())
        }
    }
}
