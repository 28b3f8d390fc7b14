//! Turns the compiled wasm module into the files that a browser loads.

use std::{collections::BTreeMap, fs, path::Path};

use super::{script::Result, wasm::Profile};

const LOADER: &str = "./loader.js";

pub struct Bundle {
    /// The contents of the script and of each wasm module, by file name.
    pub files: BTreeMap<String, Vec<u8>>,
    /// The file stems that each lazily loaded chunk needs, by chunk name.
    pub chunks: BTreeMap<String, Vec<String>>,
}

/// Splits the module at `module_path` into chunks and runs wasm-bindgen. Intermediate files go in `scratch_directory`.
pub fn generate_bundle(module_path: &Path, scratch_directory: &Path, profile: Profile) -> Result<Bundle> {
    let input = fs::read(module_path)?;
    let main_path = scratch_directory.join("taskwatch.wasm");
    let mut options = wasm_split_cli_support::Options::new(&input);
    options.output_dir = scratch_directory;
    options.main_out_path = &main_path;
    options.link_name = LOADER;
    let split = wasm_split_cli_support::transform(options)?;
    wasm_bindgen_cli_support::Bindgen::new()
        .input_path(&main_path)
        .web(true)?
        .keep_lld_exports(true)
        .demangle(false)
        .remove_producers_section(true)
        .generate(scratch_directory)?;

    let mut bundle = Bundle { files: BTreeMap::new(), chunks: BTreeMap::from_iter(split.prefetch_map) };
    let mut script = join_scripts(scratch_directory, bundle.chunks.keys())?;
    let mut dropped_any = false;
    for path in [scratch_directory.join("taskwatch_bg.wasm")].into_iter().chain(split.split_modules) {
        // Emitting the module again also drops the linker's padding.
        let mut module =
            walrus::ModuleConfig::new().generate_name_section(profile == Profile::Debug).parse_file(&path)?;
        dropped_any |= drop_async_hydration(&mut module);
        shorten_imports(&mut module, &mut script)?;
        bundle.files.insert(path.file_name().unwrap_or_default().to_string_lossy().into(), module.emit_wasm());
    }
    if !dropped_any {
        return Err("no symbol matched in drop_async_hydration; check Leptos's names and rustc's mangling".into());
    }
    bundle.files.insert("taskwatch.js".into(), script.into());
    Ok(bundle)
}

/// Concatenates the chunk loader and wasm-bindgen's script from `directory`, without comments.
///
/// The two import each other. As one module, they can be instantiated once for each `<taskwatch-task>`.
fn join_scripts<'a>(directory: &Path, chunk_names: impl Iterator<Item = &'a String>) -> Result<String> {
    let loader = fs::read_to_string(directory.join(LOADER))?;
    let bindings = fs::read_to_string(directory.join("taskwatch.js"))?;
    if !bindings.lines().any(|line| line.starts_with("import * as ") && line.contains(LOADER)) {
        return Err(format!("wasm-bindgen's script has no `import * as` line for {LOADER}").into());
    }
    let load_functions: Vec<_> = chunk_names.map(|name| format!("__wasm_split_load_{name}")).collect();
    let inline_import = |line: &str| match line.strip_prefix("import ").map(|rest| rest.strip_prefix("* as ")) {
        None => line.to_string(),
        Some(None) => String::new(),
        Some(Some(rest)) => {
            format!("const {} = {{ {} }};", rest.split(' ').next().unwrap_or_default(), load_functions.join(", "))
        }
    };
    let is_code = |line: &&str| !["//", "/**", "* ", "*/"].iter().any(|start| line.starts_with(start));
    let lines = loader.lines().chain(bindings.lines()).map(str::trim).filter(is_code);
    Ok(lines.map(inline_import).collect::<Vec<_>>().join("\n"))
}

/// Replaces the body of each erased view's `hydrate_async` with a trap, and returns `true` if there was any.
///
/// Only `hydrate_lazy` would call them, and the app does not use it.
fn drop_async_hydration(module: &mut walrus::Module) -> bool {
    // The optimizer merges equal functions under one name. These two equal no other: one holds its own source
    // location, and the other points to it. That is not true of the closures that they call.
    const FUNCTION_AND_FUTURE_PREFIXES: [&str; 2] = ["_RINvNvX", "_RNCINvNvX"];
    let is_unused = |symbol: &str| {
        FUNCTION_AND_FUTURE_PREFIXES.iter().any(|prefix| symbol.starts_with(prefix))
            && symbol.contains("8into_any13hydrate_async")
    };
    let mut found_any = false;
    for function in module.funcs.iter_mut() {
        if function.name.as_deref().is_some_and(is_unused)
            && let walrus::FunctionKind::Local(code) = &mut function.kind
        {
            let mut body = code.builder_mut().func_body();
            body.instrs_mut().clear();
            body.unreachable();
            found_any = true;
        }
    }
    walrus::passes::gc::run(module);
    found_any
}

/// Renames wasm-bindgen's imports to `f0`, `f1`, … in `module` and `script`, because their hashes do not compress.
fn shorten_imports(module: &mut walrus::Module, script: &mut String) -> Result<()> {
    for (index, import) in module.imports.iter_mut().filter(|import| import.name.starts_with("__wbg_")).enumerate() {
        let hashed_name = std::mem::replace(&mut import.name, format!("f{index}"));
        if !script.contains(&hashed_name) {
            return Err(format!("wasm-bindgen's script does not define the import {hashed_name}").into());
        }
        *script = script.replace(&hashed_name, &import.name);
    }
    Ok(())
}
