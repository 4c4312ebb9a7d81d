//! A Weir server with default settings, and a tier of three limits.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;
use weir_control::uplift;
use weir_engine::uplift::ISSUER;
use weir_engine::values::github_id;
use weir_store::Tenancy;
use weir_testbed::free_port;

use crate::Setup;
use crate::process::{Process, pinned};
use crate::wrk::Script;

pub const ADMIN_TOKEN: &str = "the-benchmarks-own-admin-token-0123456789";
/// A maximum that no run reaches.
pub const PLENTY: u64 = 1_000_000_000;

pub struct Weir {
    pub process: Process,
    pub port: u16,
    /// A backend token.
    pub token: String,
    pub http: reqwest::Client,
    pub folder: TempDir,
    command: Command,
}

/// An exact rolling minute, a day and a month, answered with the three `x-ratelimit` headers.
pub fn three_limits(per_minute: u64) -> Value {
    json!({"contract": "bucket", "limits": [
        {"name": "minute", "meter": "calls", "window": "rolling", "seconds": 60, "max": per_minute},
        {"name": "day", "meter": "calls", "window": "day", "max": PLENTY},
        {"name": "month", "meter": "calls", "window": "month", "max": PLENTY}]})
}

impl Weir {
    pub async fn start(setup: &Setup) -> Result<Self> {
        Self::start_in(setup, TempDir::new()?, &[]).await
    }

    /// The earlier binary, if one was given.
    pub async fn start_baseline(setup: &Setup) -> Result<Option<Self>> {
        let Some(setup) = setup.for_baseline() else { return Ok(None) };
        Self::start(&setup).await.map(Some)
    }

    pub async fn start_in(setup: &Setup, folder: TempDir, settings: &[(&str, &str)]) -> Result<Self> {
        let port = free_port();
        let binary = setup.weir.canonicalize().with_context(|| format!("no binary at {}", setup.weir.display()))?;
        let mut command = pinned(binary);
        command.args(["serve", "--listen", &format!("127.0.0.1:{port}")]).current_dir(folder.path());
        command.env("WEIR_ADMIN_TOKEN", ADMIN_TOKEN).env("WEIR_LOG", "off").envs(settings.iter().copied());
        command.stdout(std::fs::File::create(folder.path().join("said"))?);
        let process = Process::start(&mut command, port)?;
        let http = reqwest::Client::builder().no_proxy().build()?;
        let mut weir = Self { process, port, token: String::new(), http, folder, command };
        let made = weir.call(Method::POST, "/v1/tokens", json!({"name": "load", "role": "backend"})).await?;
        weir.token = made["token"].as_str().context("no token")?.into();
        weir.set_limits(PLENTY).await?;
        Ok(weir)
    }

    /// Kills it, and returns once it answers again.
    pub async fn crash_and_restart(&mut self) -> Result<()> {
        self.process.kill();
        self.process = Process::start(&mut self.command, self.port)?;
        self.http = reqwest::Client::builder().no_proxy().build()?;
        self.get("/v1/settings").await?;
        Ok(())
    }

    /// Follows the set-up link, and returns the operator's cookie.
    pub async fn sign_in(&self) -> Result<String> {
        let said = std::fs::read_to_string(self.file("said"))?;
        let token =
            said.split_once("token=").and_then(|(_, rest)| rest.split_whitespace().next()).context("no set-up link")?;
        let setup = json!({"token": token, "name": "bench", "password": ADMIN_TOKEN});
        let request = self.http.post(self.url("/v1/setup")).header("sec-fetch-site", "same-origin");
        let response = request.json(&setup).send().await?.error_for_status()?;
        Ok(response.headers()["set-cookie"].to_str()?.split(';').next().unwrap_or_default().into())
    }

    /// Tokens as a GitHub sign-in would mint them, signed with the key in its database.
    pub async fn uplift_tokens(&self, count: usize) -> Result<Vec<String>> {
        let store = weir_store::open(&format!("sqlite://{}", self.file("weir.db").display()), Tenancy::Visitor).await?;
        let now = weir_control::Clock::default().now().0 / 1000;
        let mut tokens = Vec::new();
        for user in 0..count {
            let claims = json!({"iss": ISSUER, "sub": github_id(user as u64), "jti": format!("{user:x}"), "iat": now, "exp": now + 86_400});
            let token = uplift::sign(&mut *store.reader().await?, &serde_json::from_value(claims)?).await?;
            tokens.push(token.expose().into());
        }
        store.close().await;
        Ok(tokens)
    }

    /// Gives every kind of caller the three limits.
    pub async fn set_limits(&self, per_minute: u64) -> Result<()> {
        let tier = three_limits(per_minute);
        let policy =
            json!({"tiers": {"consumer": tier, "anonymous": tier, "read-uplift": tier}, "reason": "a benchmark"});
        self.call(Method::PATCH, "/v1/policy", policy).await?;
        Ok(())
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub async fn call(&self, method: Method, path: &str, body: Value) -> Result<Value> {
        let request = self.http.request(method, self.url(path)).bearer_auth(ADMIN_TOKEN);
        let response = if body.is_null() { request } else { request.json(&body) }.send().await?;
        let status = response.status();
        let text = response.text().await?;
        ensure!(status.is_success(), "{path}: {text}");
        Ok(serde_json::from_str(&text)?)
    }

    pub async fn get(&self, path: &str) -> Result<Value> {
        self.call(Method::GET, path, Value::Null).await
    }

    /// The `calls` or `refused` in its stored history.
    pub async fn counted(&self, figure: &str) -> Result<u64> {
        self.get("/v1/usage?step=day").await?["total"][figure].as_u64().context("no total")
    }

    /// Posts each of these bodies to `/v1/check`.
    pub fn checks(&self, bodies: impl Iterator<Item = Value>) -> Result<Script> {
        let headers = format!("authorization: Bearer {}\r\n", self.token);
        Script::posting(self.port, "/v1/check", &headers, bodies)
    }
}
