//! Runs contenders in turn, again and again, and reports their medians.

use anyhow::{Result, ensure};
use serde::Deserialize;

use crate::Setup;
use crate::grpc::Calls;
use crate::weir::Weir;
use crate::wrk::Script;

pub const CONNECTIONS: usize = 64;

#[derive(Clone, Copy, Deserialize)]
pub struct Run {
    pub answered: u64,
    pub failed: u64,
    pub seconds: f64,
    pub p99_ms: f64,
}

pub enum Load {
    Http(Script),
    Grpc(Box<Calls>),
}

pub struct Contender<'a> {
    pub name: &'a str,
    pub load: Load,
    /// The server whose history must show every answer, and in which figure.
    pub counted_by: Option<(&'a Weir, &'a str)>,
    pub decisions_per_request: u64,
}

impl<'a> Contender<'a> {
    pub fn weir(name: &'a str, weir: &'a Weir, script: Script) -> Self {
        Self { counted_by: Some((weir, "calls")), ..Self::other(name, Load::Http(script)) }
    }

    pub fn other(name: &'a str, load: Load) -> Self {
        Self { name, load, counted_by: None, decisions_per_request: 1 }
    }

    /// One run, in decisions. It fails unless what was answered was also counted.
    pub async fn run(&self, seconds: u64) -> Result<Run> {
        let counted = async || match self.counted_by {
            Some((weir, figure)) => weir.counted(figure).await.map(Some),
            None => Ok(None),
        };
        let before = counted().await?;
        let mut run = match &self.load {
            Load::Http(script) => script.run(seconds).await?,
            Load::Grpc(calls) => calls.run(seconds).await?,
        };
        ensure!(run.failed == 0, "{}: {} requests failed", self.name, run.failed);
        run.answered *= self.decisions_per_request;
        if let Some(counted) = counted().await?.zip(before).map(|(after, before)| after - before) {
            // Requests in flight when the load stops are counted but never seen answered.
            let in_flight = CONNECTIONS as u64 * self.decisions_per_request;
            let expected = run.answered..=run.answered + in_flight;
            ensure!(expected.contains(&counted), "{}: {} answered, but {counted} counted", self.name, run.answered);
        }
        Ok(run)
    }
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Prints a table, with each contender's rate as a multiple of the first one's.
pub async fn race(setup: &Setup, title: &str, contenders: &[Contender<'_>]) -> Result<()> {
    let mut runs = vec![Vec::new(); contenders.len()];
    for round in 0..=setup.runs {
        for (contender, runs) in contenders.iter().zip(&mut runs) {
            // The first round only warms up.
            let run = contender.run(if round == 0 { 2 } else { setup.seconds }).await?;
            runs.extend((round > 0).then_some(run));
        }
    }
    println!("\n{title}\n\n| | Decisions/s | Lowest to highest | p99 ms | Ratio |\n|---|---:|---:|---:|---:|");
    let rates = |runs: &[Run]| runs.iter().map(|run| run.answered as f64 / run.seconds).collect::<Vec<_>>();
    let first = median(rates(&runs[0]));
    for (contender, runs) in contenders.iter().zip(&runs) {
        let (rate, p99_ms) = (median(rates(runs)), median(runs.iter().map(|run| run.p99_ms).collect()));
        let (low, high) =
            rates(runs).into_iter().fold((f64::MAX, 0.0), |(low, high), rate| (rate.min(low), rate.max(high)));
        println!("| {} | {rate:.0} | {low:.0} to {high:.0} | {p99_ms:.2} | {:.2} |", contender.name, rate / first);
    }
    Ok(())
}
