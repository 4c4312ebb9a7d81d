//! The ways in besides `/v1/check`, each driven by a program or a client that others wrote.

mod forward_auth;
mod proxies;
mod rate_limit_service;

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;

use crate::support::Weir;

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(path)
}

/// A program that `make test` installs under `.tools`.
fn tool(path: &str) -> Command {
    Command::new(in_repository(".tools").join(path))
}

/// Puts the client in a tier of its own, with this contract and limit, and returns a key for it.
async fn key_for(weir: &Weir, client: &str, contract: &str, limit: serde_json::Value) -> String {
    let tier = json!({"contract": contract, "limits": [limit], "reason": "a test"});
    weir.put(&format!("/v1/tiers/{client}"), tier).await.ok();
    weir.put(&format!("/v1/clients/{client}"), json!({"tier": client, "reason": "a test"})).await.ok();
    weir.issue_key(client).await.1
}

fn per_minute(max: u64) -> serde_json::Value {
    json!({"name": "minute", "meter": "calls", "window": "rolling", "seconds": 60, "max": max})
}
