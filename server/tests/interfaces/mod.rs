//! The ways in besides `/v1/check`, each driven by a program or a client that others wrote.

mod alert_rules;
mod cloud_events;
mod fastapi;
mod forward_auth;
mod mcp;
mod metrics_and_logs;
mod openapi;
mod proxies;
mod rate_limit_service;

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Api, Weir};

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(path)
}

/// A program that `make test` installs under `.tools`.
fn tool(path: &str) -> Command {
    Command::new(in_repository(".tools").join(path))
}

/// Tells a program where Weir is, and to go there directly.
fn aim_at<'a>(command: &'a mut Command, weir: &Api) -> &'a mut Command {
    command.envs([("WEIR_URL", &*weir.url), ("WEIR_TOKEN", &weir.token), ("no_proxy", "127.0.0.1")])
}

/// What a program printed. It must succeed.
async fn output_of(mut command: Command) -> String {
    let run = move || command.output().unwrap_or_else(|why| panic!("{command:?} (`make test` installs it): {why}"));
    let output = tokio::task::spawn_blocking(run).await.unwrap();
    let printed = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(output.status.success(), "{printed}{}", String::from_utf8_lossy(&output.stderr));
    printed
}

/// Runs a script in this folder, which prints JSON.
async fn run_python(weir: &Api, script: &str) -> Value {
    let mut python = tool("venv/bin/python");
    aim_at(&mut python, weir).arg(in_repository("server/tests/interfaces").join(script));
    serde_json::from_str(&output_of(python).await).unwrap()
}

/// Puts the client in a tier of its own, with this contract and limit, and returns a key for it.
async fn key_for(weir: &Weir, client: &str, contract: &str, limit: Value) -> String {
    let tier = json!({"contract": contract, "limits": [limit], "reason": "a test"});
    weir.put(&format!("/v1/tiers/{client}"), tier).await.ok();
    weir.put(&format!("/v1/clients/{client}"), json!({"tier": client, "reason": "a test"})).await.ok();
    weir.issue_key(client).await.1
}

fn per_minute(max: u64) -> Value {
    json!({"name": "minute", "meter": "calls", "window": "rolling", "seconds": 60, "max": max})
}
