use std::collections::BTreeSet;

use serde_json::Value;

use super::{in_repository, output_of, tool};
use crate::support::Weir;

fn references(value: &Value) -> Vec<&str> {
    match value {
        Value::Object(fields) => fields.values().flat_map(references).chain(value["$ref"].as_str()).collect(),
        Value::Array(items) => items.iter().flat_map(references).collect(),
        _ => Vec::new(),
    }
}

#[tokio::test]
async fn the_description_is_whole() {
    let weir = Weir::start().await;
    let api = weir.with_token("").get("/openapi.json").await.ok();
    assert_eq!(api["servers"][0]["url"], weir.url);
    let missing = BTreeSet::from_iter(references(&api).into_iter().filter(|it| api.pointer(&it[1..]).is_none()));
    assert!(missing.is_empty(), "add these to the shared schemas in api/openapi.rs: {missing:?}");

    let mut ids = BTreeSet::new();
    for (path, methods) in api["paths"].as_object().unwrap() {
        for operation in methods.as_object().unwrap().values() {
            assert!(ids.insert(operation["operationId"].as_str().unwrap()), "{path} has another operation's id");
            assert!(operation["summary"].is_string() && operation["responses"]["4XX"].is_object(), "{path}");
        }
    }
}

#[tokio::test]
async fn schemathesis_finds_no_fault() {
    let weir = Weir::start().await;
    let folder = tempfile::TempDir::new().unwrap();
    let mut command = tool("venv/bin/schemathesis");
    command.arg("--config-file").arg(in_repository("server/tests/doors/schemathesis.toml"));
    command.args(["run", &format!("{}/openapi.json", weir.url)]).current_dir(&folder);
    super::aim_at(&mut command, &weir);
    println!("{}", output_of(command).await);
}
