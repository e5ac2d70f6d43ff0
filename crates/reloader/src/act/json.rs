//! Edits of an object's JSON that do not panic, as indexing does, on an unexpected shape.

use serde_json::{Value, json};

/// The value at `path`. Whatever on the way is missing or not an object becomes an empty object.
pub fn value_at<'a>(mut value: &'a mut Value, path: &[&str]) -> &'a mut Value {
    for &key in path {
        if !value.is_object() {
            *value = json!({});
        }
        value = &mut value[key];
    }
    value
}

/// Removes `keys` from the object at the JSON pointer, if there is one.
pub fn remove_keys(value: &mut Value, pointer: &str, keys: &[&str]) {
    if let Some(Value::Object(map)) = value.pointer_mut(pointer) {
        map.retain(|key, _| !keys.contains(&key.as_str()));
    }
}
