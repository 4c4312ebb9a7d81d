//! One fleet node beside Limitador on the same Redis. Redis and PostgreSQL share the servers' core.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use reqwest::Method;
use serde_json::json;
use tempfile::TempDir;

use crate::Setup;
use crate::checks::by_client;
use crate::limitador::Limitador;
use crate::process::{Process, free_port, pinned};
use crate::race::{Contender, Load, race};
use crate::weir::Weir;

struct Postgres {
    folder: TempDir,
    port: u16,
}

impl Postgres {
    fn start() -> Result<Self> {
        let server = Self { folder: TempDir::new()?, port: free_port()? };
        std::fs::set_permissions(server.folder.path(), PermissionsExt::from_mode(0o777))?;
        let options = format!("-h 127.0.0.1 -k '' -p {}", server.port);
        ensure!(
            server
                .command("initdb")?
                .args(["-A", "trust", "-U", "weir", "--locale=C", "-E", "UTF8"])
                .status()?
                .success()
        );
        ensure!(server.command("pg_ctl")?.args(["start", "-l", "log", "-o", &options]).status()?.success());
        Ok(server)
    }

    fn url(&self, database: &str) -> String {
        format!("postgres://weir@127.0.0.1:{}/{database}", self.port)
    }

    fn command(&self, program: &str) -> Result<Command> {
        let versions = std::fs::read_dir("/usr/lib/postgresql").context("PostgreSQL is needed")?;
        let program = versions.flatten().map(|version| version.path().join("bin").join(program)).max();
        let mut command = pinned("env");
        // PostgreSQL will not run as root.
        if self.folder.path().metadata()?.uid() == 0 {
            command.args(["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]);
        }
        command.arg(program.context("PostgreSQL is needed")?).args(["-D", "data"]);
        command.current_dir(self.folder.path());
        Ok(command)
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        let _ = self.command("pg_ctl").map(|mut command| command.args(["stop", "-m", "immediate"]).status());
    }
}

pub async fn measure(setup: &Setup) -> Result<()> {
    let (postgres, port) = (Postgres::start()?, free_port()?);
    let mut command = pinned("redis-server");
    let redis = Process::start(command.args(["--bind", "127.0.0.1", "--save", "", "--port", &port.to_string()]), port)?;
    let redis_url = format!("redis://127.0.0.1:{port}");

    let limitador = Limitador::start(setup, &["redis", &redis_url])?;
    let (first, second) = (postgres.url("postgres"), postgres.url("template1"));
    let node = Weir::start_in(setup, TempDir::new()?, &[("WEIR_DATABASE_URL", &first), ("WEIR_REDIS_URL", &redis_url)])
        .await?;
    let alone = Weir::start_in(setup, TempDir::new()?, &[("WEIR_DATABASE_URL", &second)]).await?;
    let mut contenders = Vec::new();
    if let Some(limitador) = &limitador {
        contenders.push(Contender::other("Limitador, Redis", Load::Http(limitador.checks(setup.clients)?)));
    }
    contenders.extend([
        Contender::weir("Weir, PostgreSQL and Redis", &node, node.checks(by_client(setup.clients))?),
        Contender::weir("The same, one hot client", &node, node.checks(by_client(1))?),
        Contender::weir("Weir, PostgreSQL alone", &alone, alone.checks(by_client(setup.clients))?),
    ]);
    race(setup, &format!("Checks on one node of a fleet, {} clients", setup.clients), &contenders).await?;

    let postmaster = std::fs::read_to_string(postgres.folder.path().join("data/postmaster.pid"))?;
    let postmaster = postmaster.lines().next().context("PostgreSQL has ended")?;
    let backends = std::fs::read_to_string(format!("/proc/{postmaster}/task/{postmaster}/children"))?;
    println!("\n| Hanging for 3 s | Slowest answer ms | Whole again after ms |\n|---|---:|---:|");
    for (name, pids) in [("Redis", redis.id().to_string()), ("PostgreSQL", format!("{postmaster} {backends}"))] {
        let signal = |name| Command::new("sh").args(["-c", &format!("kill -{name} {pids}")]).status();
        signal("STOP")?;
        let slowest = slowest_answer(&node).await;
        signal("CONT")?;
        let resumed = Instant::now();
        while node.call(Method::POST, "/v1/check", json!({"client": "client-1"})).await.is_err() {
            ensure!(resumed.elapsed().as_secs() < 60, "the node did not recover");
        }
        println!("| {name} | {} | {} |", slowest?.as_millis(), resumed.elapsed().as_millis());
    }
    Ok(())
}

/// Of checks by known and new callers, and of events.
async fn slowest_answer(node: &Weir) -> Result<Duration> {
    let started = Instant::now();
    let caller = async |kind: usize| {
        let mut slowest = Duration::ZERO;
        while started.elapsed().as_secs() < 3 {
            let (path, body) = match kind {
                0 => ("/v1/check", json!({"client": "client-1"})),
                1 => ("/v1/check", json!({"client": format!("new-{}", fastrand::u64(..))})),
                2 => ("/v1/check", json!({"key": "a-key-that-no-node-has-heard-of", "ip": "203.0.113.7"})),
                _ => ("/v1/events", json!({"id": fastrand::u64(..).to_string(), "client": "client-1", "usd": 0})),
            };
            let asked = Instant::now();
            node.http.post(node.url(path)).bearer_auth(&node.token).json(&body).send().await?.bytes().await?;
            slowest = slowest.max(asked.elapsed());
        }
        anyhow::Ok(slowest)
    };
    Ok(try_join_all((0..4).map(caller)).await?.into_iter().max().unwrap_or_default())
}
