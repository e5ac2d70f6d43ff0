//! Turns a strategic merge patch into a JSON patch, for the kinds that take none.
//!
//! A plain merge patch would have to repeat whole containers, with the passwords in their `env`.

use serde_json::{Value as Json, json};

pub fn from_strategic(patch: &Json, object: &Json) -> Json {
    let mut operations = Vec::new();
    merge("", patch, object, &mut operations);
    operations.into()
}

fn merge(path: &str, patch: &Json, current: &Json, operations: &mut Vec<Json>) {
    match (patch, current) {
        _ if patch == current => {}
        (Json::Null, _) => operations.push(json!({"op": "remove", "path": path})),
        (Json::Object(changes), Json::Object(_)) => {
            for (key, change) in changes {
                let segment = key.replace('~', "~0").replace('/', "~1");
                merge(
                    &format!("{path}/{segment}"),
                    change,
                    &current[key],
                    operations,
                );
            }
        }
        (Json::Array(changes), Json::Array(items)) if changes.iter().all(Json::is_object) => {
            let key = if path.ends_with("/volumeMounts") {
                "mountPath"
            } else {
                "name"
            };
            for change in changes {
                match items.iter().position(|item| item[key] == change[key]) {
                    Some(index) => merge(
                        &format!("{path}/{index}"),
                        change,
                        &items[index],
                        operations,
                    ),
                    None => operations.push(add(&format!("{path}/-"), change)),
                }
            }
        }
        _ => operations.push(add(path, patch)),
    }
}

/// In a mapping, it also replaces.
fn add(path: &str, value: &Json) -> Json {
    json!({"op": "add", "path": path, "value": value})
}
