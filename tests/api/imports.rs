//! Checks that each module imports only from the layers below it.

use std::{fs, path::Path};

use regex::Regex;

/// From the highest layer to the lowest. Modules on one line may not import each other either.
const LAYERS: &[&[&str]] = &[
    &["cli"],
    &["web", "worker", "sandbox"],
    &["app", "mount"],
    &["views"],
    &["hooks", "components"],
    &["api"],
    &["server::http", "server::jobs"],
    &["server::llm"],
    &["server::board"],
    &["server::tools"],
    &["server::task_transaction", "server::cache", "server::approval_policy"],
    &["server::workspace"],
    &["server::sandbox"],
    &["server::store"],
    &["server::text", "client", "transport", "agent_prompt", "webmcp"],
    &["model"],
];
/// Names that `server` re-exports from a layer.
const REEXPORTS: [(&str, &str); 1] = [("server::Board", "server::board")];

/// Returns the index in [`LAYERS`] and the name of the layer that `path` is in.
fn find_layer(path: &str) -> Option<(usize, &'static str)> {
    let path = REEXPORTS.iter().find(|(name, _)| *name == path).map_or(path, |(_, module)| module);
    let contains_path =
        |module: &&&str| path.strip_prefix(**module).is_some_and(|rest| rest.is_empty() || rest.starts_with("::"));
    LAYERS.iter().enumerate().find_map(|(index, modules)| Some((index, *modules.iter().find(contains_path)?)))
}

/// Returns every `crate::` and `super::` path in `source`, relative to the crate root, with `use` groups expanded.
fn list_paths(module: &[&str], source: &str) -> Vec<String> {
    let source = Regex::new(r"//.*|(?s:#\[cfg\(test\)\].*)|pub\(in [\w:]+\)").unwrap().replace_all(source, "");
    let token_pattern = Regex::new(r"\w+|::|\S").unwrap();
    let mut paths = Vec::new();
    for start in Regex::new(r"[^\w:](crate|super)::").unwrap().find_iter(&source) {
        let mut path = module.to_vec();
        let mut group_lengths = Vec::new();
        for token in token_pattern.find_iter(&source[start.start() + 1..]).map(|token| token.as_str()) {
            match token {
                "::" | "*" => {}
                "crate" => path.clear(),
                "super" => drop(path.pop()),
                "{" => group_lengths.push(path.len()),
                _ if token.starts_with(|c: char| c.is_alphabetic() || c == '_') => path.push(token),
                _ => {
                    paths.push(path.join("::"));
                    if token == "}" {
                        group_lengths.pop();
                    }
                    match group_lengths.last() {
                        Some(length) if matches!(token, "," | "}") => path.truncate(*length),
                        _ => break,
                    }
                }
            }
        }
    }
    paths
}

/// Returns the paths in `source` that `module` may not import.
fn find_violations(module: &[&str], source: &str) -> Vec<String> {
    let Some((own_index, own_layer)) = find_layer(&module.join("::")) else { return Vec::new() };
    let is_violation =
        |path: &String| find_layer(path).is_some_and(|(index, layer)| index <= own_index && layer != own_layer);
    list_paths(module, source).into_iter().filter(is_violation).collect()
}

fn check_directory(directory: &Path, module: &[&str], violations: &mut Vec<String>) {
    for entry in fs::read_dir(directory).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        let child = if name == "mod" { module.to_vec() } else { [module, &[name]].concat() };
        if path.is_dir() {
            check_directory(&path, &child, violations);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let found = find_violations(&child, &fs::read_to_string(&path).unwrap());
            violations.extend(found.iter().map(|import| format!("{} imports {import}", path.display())));
        }
    }
}

#[test]
fn imports_point_to_lower_layers() {
    let mut violations = Vec::new();
    check_directory(Path::new("src"), &[], &mut violations);
    assert_eq!(violations, Vec::<String>::new());
}

#[test]
fn an_import_from_a_higher_layer_is_reported() {
    let source = "\nuse crate::{model::Task, server::{store::Tx, board::Caller}};\nfn f(board: super::super::Board) {}";
    assert_eq!(find_violations(&["server", "tools", "files"], source), ["server::board::Caller", "server::Board"]);
}
