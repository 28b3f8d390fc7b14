//! Checks that `docs/strings.json` lists exactly the translatable UI strings.

use std::{collections::BTreeSet, fs, path::Path};

use taskwatch::types::BoardColumn;

/// Scans all of `src` for string literals that are passed to a translation function.
#[test]
fn strings_json_lists_every_translatable_string() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let call = regex::Regex::new(r#"\b(?:tr|tr_format|tr_with_name|tr_with_view)\(\s*("(?:[^"\\]|\\.)*")"#).unwrap();
    let mut used = BTreeSet::from(BoardColumn::ALL.map(|column| column.label().to_string()));
    for path in ignore::Walk::new(root.join("src")).map(|entry| entry.unwrap().into_path()) {
        if path.extension().is_some_and(|extension| extension == "rs") {
            let source = fs::read_to_string(path).unwrap();
            used.extend(call.captures_iter(&source).map(|found| serde_json::from_str::<String>(&found[1]).unwrap()));
        }
    }
    let listed: BTreeSet<String> = serde_json::from_slice(&fs::read(root.join("docs/strings.json")).unwrap()).unwrap();
    assert_eq!(used.symmetric_difference(&listed).collect::<Vec<_>>(), [""; 0], "update docs/strings.json");
}
