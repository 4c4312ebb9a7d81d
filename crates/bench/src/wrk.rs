//! HTTP load from wrk.

use std::cell::Cell;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;
use tempfile::TempDir;

use crate::race::{CONNECTIONS, Run};

/// Requests to send in turn, in a shuffled order. Each run takes up where the last one stopped.
pub struct Script {
    port: u16,
    folder: TempDir,
    sent: Cell<u64>,
}

impl Script {
    pub fn new(port: u16, requests: impl Iterator<Item = String>) -> Result<Self> {
        let mut requests: Vec<String> = requests.collect();
        fastrand::Rng::with_seed(1).shuffle(&mut requests);
        let folder = TempDir::new()?;
        std::fs::write(folder.path().join("requests"), requests.join("\0"))?;
        std::fs::write(folder.path().join("cycle.lua"), include_str!("cycle.lua"))?;
        Ok(Self { port, folder, sent: Cell::new(0) })
    }

    pub fn posting(port: u16, path: &str, headers: &str, bodies: impl Iterator<Item = Value>) -> Result<Self> {
        let head = format!("POST {path} HTTP/1.1\r\nhost: 127.0.0.1\r\ncontent-type: application/json\r\n{headers}");
        let request = |body: String| format!("{head}content-length: {}\r\n\r\n{body}", body.len());
        Self::new(port, bodies.map(|body| request(body.to_string())))
    }

    pub async fn run(&self, seconds: u64) -> Result<Run> {
        let mut wrk = Command::new("wrk");
        wrk.args(["-t1", &format!("-c{CONNECTIONS}"), &format!("-d{seconds}s"), "--timeout", "10s", "-s", "cycle.lua"]);
        wrk.args([&format!("http://127.0.0.1:{}", self.port), "--", "requests", &self.sent.get().to_string()]);
        wrk.current_dir(self.folder.path());
        let output = tokio::task::spawn_blocking(move || wrk.output()).await?.context("wrk is needed")?;
        let text = String::from_utf8_lossy(&output.stdout);
        let run: Run = serde_json::from_str(text.lines().last().unwrap_or_default())
            .with_context(|| format!("wrk said: {text}"))?;
        self.sent.set(self.sent.get() + run.answered);
        Ok(run)
    }
}
