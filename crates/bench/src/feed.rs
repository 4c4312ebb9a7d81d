//! The enforcement feed: a whole snapshot, and how soon a change reaches a waiting backend.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use reqwest::Method;
use serde_json::json;

use crate::weir::Weir;

pub async fn measure(weir: &Weir) -> Result<()> {
    let started = Instant::now();
    let before = weir.process.resident_bytes()?;
    let mut cursor = String::new();
    let mut pages = 0;
    let mut grown = 0f64;
    loop {
        let page = weir.get(&format!("/v1/enforcement?since={cursor}")).await?;
        cursor = page["cursor"].as_str().context("no cursor")?.into();
        pages += 1;
        grown = grown.max(weir.process.resident_bytes()? - before);
        if page["more"] != true {
            break;
        }
    }
    let seconds = started.elapsed().as_secs_f64();
    println!("The feed's snapshot: {pages} pages in {seconds:.1} s, and the server grew by {:.0} MB", grown / 1e6);

    let mut slowest = Duration::ZERO;
    for number in 0..20 {
        let path = format!("/v1/enforcement?wait=30&since={cursor}");
        let asked = Instant::now();
        let change = async {
            // The poll gets a head start, so that it is really waiting.
            tokio::time::sleep(Duration::from_millis(50)).await;
            let changed = asked.elapsed();
            weir.call(Method::PATCH, "/v1/clients/client-1", json!({"suspended": number % 2 == 0}))
                .await
                .map(|_| changed)
        };
        let (page, changed) = tokio::try_join!(weir.get(&path), change)?;
        slowest = slowest.max(asked.elapsed() - changed);
        cursor = page["cursor"].as_str().context("no cursor")?.into();
    }
    println!("From sending a change to a waiting backend hearing of it, slowest of 20: {} ms", slowest.as_millis());
    Ok(())
}
