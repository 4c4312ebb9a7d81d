//! The command line, on small and large files.

use std::fmt::Write;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use reqwest::Method;
use serde_json::json;
use weir_engine::{Span, Time};

use crate::Setup;
use crate::checks::client_id;
use crate::process::pinned;
use crate::weir::{ADMIN_TOKEN, Weir};

pub async fn measure(setup: &Setup) -> Result<()> {
    println!(
        "\nCommands, with the server on the same core\n\n| | Seconds | Slowest check meanwhile, ms |\n|---|---:|---:|"
    );
    for rows in [1000, 10_000, 100_000] {
        let weir = Weir::start(setup).await?;
        let time = async |name: String, command: &str, text: String| {
            std::fs::write(weir.file("input"), text)?;
            let mut run = pinned(&setup.weir);
            run.arg(command).arg(weir.file("input")).env("WEIR_URL", weir.url("")).env("WEIR_TOKEN", ADMIN_TOKEN);
            let started = Instant::now();
            let mut child = run.spawn()?;
            let mut slowest = Duration::ZERO;
            while child.try_wait()?.is_none() {
                let asked = Instant::now();
                weir.call(Method::POST, "/v1/check", json!({"ip": "203.0.113.7"})).await?;
                slowest = slowest.max(asked.elapsed());
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
            ensure!(child.wait()?.success(), "{name} failed");
            println!("| {name} | {:.2} | {} |", started.elapsed().as_secs_f64(), slowest.as_millis());
            anyhow::Ok(())
        };
        time(format!("Import of {rows} rows, each with a key and a balance"), "import", clients(rows)?).await?;
        ensure!(weir.get("/v1/clients").await?["total"] == rows, "not every row was imported");
        time(format!("Replay of {} lines", 10 * rows), "replay", calls(10 * rows)?).await?;
    }
    Ok(())
}

pub fn clients(rows: usize) -> Result<String> {
    let mut text = "client,name,tier,key,month_calls\n".to_owned();
    for row in 0..rows {
        writeln!(text, "{},Company {row},pro,{:032x},{}", client_id(row), fastrand::u128(..), row % 900)?;
    }
    Ok(text)
}

/// Nine checks to each event, ten milliseconds apart.
fn calls(lines: usize) -> Result<String> {
    let mut text = String::new();
    for line in 0..lines {
        let at = Time(1_800_000_000_000) + Span::ms(10 * line as i64);
        let client = client_id(fastrand::usize(..10_000));
        match line % 10 {
            0 => writeln!(text, r#"{{"at":"{at}","event":{{"id":"e{line}","client":"{client}","usd":"0.002"}}}}"#)?,
            _ => {
                writeln!(text, r#"{{"at":"{at}","check":{{"client":"{client}","ip":"203.0.113.7","tool":"search"}}}}"#)?
            }
        }
    }
    Ok(text)
}
