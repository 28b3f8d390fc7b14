//! Adapts tools' JSON schemas to what providers accept, and models' arguments to those schemas.

use serde_json::{Value, json};

use crate::model::JsonObject;

const COMBINATORS: [&str; 3] = ["allOf", "anyOf", "oneOf"];
/// Bounds the references that are followed, which may form a cycle.
const MAX_MERGED_SCHEMAS: usize = 200;

/// Returns `schema` as one object schema without top-level combinators, which Anthropic and OpenAI reject.
///
/// The result accepts more than `schema` does, so arguments must be validated against the original.
pub fn flatten_schema(schema: &Value) -> Value {
    let mut properties = JsonObject::new();
    let mut required = Vec::new();
    // Each subschema, with `true` if it applies to every call.
    let mut subschemas = vec![(schema, true)];
    for index in 0..MAX_MERGED_SCHEMAS {
        let Some(&(subschema, is_unconditional)) = subschemas.get(index) else { break };
        for (name, property) in subschema["properties"].as_object().into_iter().flatten() {
            let merged = properties.entry(name).or_insert_with(|| property.clone());
            if merged != property {
                *merged = json!({ "anyOf": [merged.take(), property] });
            }
        }
        for name in subschema["required"].as_array().into_iter().flatten() {
            if is_unconditional && !required.contains(name) {
                required.push(name.clone());
            }
        }
        subschemas.extend(resolve_reference(schema, subschema).map(|target| (target, is_unconditional)));
        for keyword in COMBINATORS {
            let branches = subschema[keyword].as_array().into_iter().flatten();
            subschemas.extend(branches.map(|branch| (branch, is_unconditional && keyword == "allOf")));
        }
    }

    let mut flattened = schema.as_object().cloned().unwrap_or_default();
    flattened.retain(|keyword, _| {
        !COMBINATORS.contains(&keyword.as_str())
            && !["$ref", "not", "enum", "const", "required"].contains(&keyword.as_str())
    });
    flattened.insert("type".into(), "object".into());
    flattened.insert("properties".into(), properties.into());
    if !required.is_empty() {
        flattened.insert("required".into(), required.into());
    }
    let mut flattened = flattened.into();
    add_missing_items(&mut flattened);
    flattened
}

/// Returns the part of `root` that the `$ref` of `schema` points to.
fn resolve_reference<'a>(root: &'a Value, schema: &Value) -> Option<&'a Value> {
    root.pointer(schema["$ref"].as_str()?.strip_prefix('#')?)
}

/// Gives each array schema an `items`, which OpenAI requires.
fn add_missing_items(schema: &mut Value) {
    let is_array = has_type(schema, "array");
    match schema {
        Value::Array(schemas) => schemas.iter_mut().for_each(add_missing_items),
        Value::Object(keywords) => {
            keywords.values_mut().for_each(add_missing_items);
            if is_array {
                keywords.entry("items").or_insert(json!({}));
            }
        }
        _ => {}
    }
}

fn has_type(schema: &Value, name: &str) -> bool {
    schema["type"] == name || schema["type"].as_array().is_some_and(|names| names.iter().any(|listed| listed == name))
}

/// Parses each string in `arguments` that holds JSON where `schema` allows no string. Small models quote such values.
pub fn parse_quoted_arguments(arguments: &mut Value, schema: &Value) {
    parse_quoted_values(arguments, vec![schema], schema);
}

/// Parses the quoted values in `value`, which should match one of `schemas`.
fn parse_quoted_values<'a>(value: &mut Value, mut schemas: Vec<&'a Value>, root: &'a Value) {
    for index in 0..MAX_MERGED_SCHEMAS {
        let Some(&schema) = schemas.get(index) else { break };
        schemas.extend(resolve_reference(root, schema));
        schemas.extend(COMBINATORS.iter().filter_map(|keyword| schema[keyword].as_array()).flatten());
    }
    let allows = |name| schemas.iter().any(|schema| has_type(schema, name));
    if let Some(text) = value.as_str().filter(|_| !allows("string"))
        && let Ok(parsed) = serde_json::from_str::<Value>(text)
        && match parsed {
            Value::Array(_) => allows("array"),
            Value::Object(_) => allows("object"),
            Value::Number(_) => allows("integer") || allows("number"),
            Value::Bool(_) => allows("boolean"),
            Value::Null | Value::String(_) => false,
        }
    {
        *value = parsed;
    }
    match value {
        Value::Array(items) => {
            let item_schemas: Vec<_> = schemas.iter().filter_map(|schema| schema.get("items")).collect();
            items.iter_mut().for_each(|item| parse_quoted_values(item, item_schemas.clone(), root));
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                let field_schemas = schemas.iter().filter_map(|schema| schema["properties"].get(name)).collect();
                parse_quoted_values(field, field_schemas, root);
            }
        }
        _ => {}
    }
}
