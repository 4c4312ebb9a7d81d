//! The gateway's JSON reader, beside serde_json.
#![no_main]

#[path = "../../../crates/gateway/src/json/mod.rs"]
#[allow(dead_code, reason = "the gateway, which is not compiled here, uses the rest")]
mod json;

use json::{Document, Edits, Json};
use serde_json::Value;

fn rebuilt(json: Json) -> Value {
    if json.is_object() {
        return json.members().map(|(name, value)| (name.text().unwrap(), rebuilt(value))).collect();
    }
    if json.is_array() {
        return json.items().map(rebuilt).collect();
    }
    serde_json::from_str(json.raw()).unwrap()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let document = Document::parse(bytes);
    let Ok(mut expected) = serde_json::from_slice::<Value>(bytes) else { return };
    let document = document.unwrap();
    let root = document.root();
    assert_eq!(rebuilt(root), expected);

    // An edit changes its one field, as the upstream will read it.
    let mut edits = Edits::default();
    if root.is_object() && edits.set(root, "max_tokens", "7").is_ok() {
        let mut edited = bytes.to_vec();
        edits.apply(&mut edited);
        expected["max_tokens"] = 7.into();
        assert_eq!(serde_json::from_slice::<Value>(&edited).unwrap(), expected);
    }
});
