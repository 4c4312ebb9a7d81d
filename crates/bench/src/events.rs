//! Events in batches of 1,000: deduplicated, synced and counted.

use std::cell::Cell;
use std::fmt::Write;
use std::time::Instant;

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use serde_json::Value;

use crate::Setup;
use crate::race::median;
use crate::weir::Weir;

const BATCH: u64 = 1000;
const SENDERS: usize = 8;
const REMEMBERED: [u64; 3] = [0, 10_000_000, 30_000_000];
/// The table says how many ids there were time for.
const MOST_FILLING_SECONDS: u64 = 150;

/// How a sender makes its ids.
#[derive(Clone, Copy, Debug)]
enum Ids {
    /// As counters, ULIDs and UUIDv7 are.
    Ordered,
    /// As UUIDv4 is: the worst case for an index.
    Random,
}

struct Sender<'a> {
    weir: &'a Weir,
    ids: Ids,
    clients: u64,
    sent: Cell<u64>,
}

pub async fn measure(setup: &Setup) -> Result<()> {
    println!(
        "\nEvents in batches of {BATCH}\n\n| Ids | Remembered | Events/s | Peak memory MB |\n|---|---:|---:|---:|"
    );
    for ids in [Ids::Ordered, Ids::Random] {
        let weir = Weir::start(setup).await?;
        let sender = Sender { weir: &weir, ids, clients: setup.clients as u64, sent: Cell::new(0) };
        // Order makes no difference to the store, so only the harder kind goes all the way.
        for remembered in REMEMBERED.into_iter().take(if matches!(ids, Ids::Ordered) { 1 } else { 3 }) {
            let filling = Instant::now();
            sender
                .send_while(|| sender.sent.get() < remembered && filling.elapsed().as_secs() < MOST_FILLING_SECONDS)
                .await?;
            let (before, mut rates) = (sender.sent.get(), Vec::new());
            for _ in 0..setup.runs {
                let (started, before) = (Instant::now(), sender.sent.get());
                sender.send_while(|| started.elapsed().as_secs() < setup.seconds).await?;
                rates.push((sender.sent.get() - before) as f64 / started.elapsed().as_secs_f64());
            }
            ensure!(weir.counted("calls").await? == sender.sent.get(), "not every accepted event was counted");
            let (sent, megabytes) = (sender.sent.get(), weir.process.peak_bytes()? / 1e6);
            println!("| {ids:?} | {before} to {sent} | {:.0} | {megabytes:.0} |", median(rates));
        }
    }
    Ok(())
}

impl Sender<'_> {
    async fn send_while(&self, go_on: impl Fn() -> bool) -> Result<()> {
        let send = async |_| {
            while go_on() {
                let request = self.weir.http.post(self.weir.url("/v1/events")).bearer_auth(&self.weir.token);
                let receipt: Value = request
                    .header("content-type", "application/x-ndjson")
                    .body(self.batch()?)
                    .send()
                    .await?
                    .json()
                    .await?;
                ensure!(receipt["accepted"] == BATCH, "{receipt}");
            }
            Ok(())
        };
        try_join_all((0..SENDERS).map(send)).await.map(drop)
    }

    fn batch(&self) -> Result<String> {
        let first = self.sent.replace(self.sent.get() + BATCH);
        let mut lines = String::new();
        for number in first..first + BATCH {
            let id = match self.ids {
                Ids::Ordered => u128::from(number),
                Ids::Random => fastrand::u128(..),
            };
            let client = fastrand::u64(..self.clients);
            writeln!(
                lines,
                r#"{{"id":"{id:036x}","client":"client-{client}","tool":"search","calls":1,"usd":"0.0012"}}"#
            )?;
        }
        Ok(lines)
    }
}
