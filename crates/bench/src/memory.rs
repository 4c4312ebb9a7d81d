//! Memory for each active client, and how the server holds up under ten minutes of load.

use anyhow::{Result, ensure};

use crate::Setup;
use crate::checks::by_client;
use crate::limitador::Limitador;
use crate::process::Process;
use crate::race::CONNECTIONS;
use crate::weir::Weir;
use crate::wrk::Script;

const CLIENTS: usize = 300_000;
const MINUTES: u64 = 10;

pub async fn per_client(setup: &Setup) -> Result<()> {
    println!("\nResident memory for each of {CLIENTS} active clients\n\n| | Bytes |\n|---|---:|");
    if let Some(limitador) = Limitador::start(setup, Limitador::IN_MEMORY)? {
        let before = limitador.process.resident_bytes()?;
        reach_everyone(&limitador.checks(CLIENTS)?).await?;
        println!("| Limitador, memory | {:.0} |", grown(&limitador.process, before)?);
    }
    let weir = Weir::start(setup).await?;
    let before = weir.process.resident_bytes()?;
    reach_everyone(&weir.checks(by_client(CLIENTS))?).await?;
    // Reading history folds the journal, so what that leaves in memory is in the figure.
    weir.counted("calls").await?;
    println!("| Weir | {:.0} |", grown(&weir.process, before)?);
    Ok(())
}

async fn reach_everyone(script: &Script) -> Result<()> {
    let mut answered = 0;
    while answered < CLIENTS as u64 {
        answered += script.run(1).await?.answered;
    }
    Ok(())
}

fn grown(process: &Process, before: f64) -> Result<f64> {
    Ok((process.resident_bytes()? - before) / CLIENTS as f64)
}

pub async fn sustained(setup: &Setup) -> Result<()> {
    let weir = Weir::start(setup).await?;
    let script = weir.checks(by_client(setup.clients))?;
    let megabytes = |name| weir.file(name).metadata().map_or(0.0, |file| file.len() as f64 / 1e6);
    println!("\nSustained checks, {} clients\n", setup.clients);
    println!(
        "| Minute | Checks/s | p99 ms | Peak memory MB | Database MB | Its logs MB |\n|---:|---:|---:|---:|---:|---:|"
    );
    let mut answered = 0;
    for minute in 1..=MINUTES {
        let run = script.run(60).await?;
        ensure!(run.failed == 0, "{} requests failed", run.failed);
        answered += run.answered;
        let rate = run.answered as f64 / run.seconds;
        let memory = weir.process.peak_bytes()? / 1e6;
        let database = megabytes("weir.db");
        let log = megabytes("weir.db-wal") + megabytes("weir.db-checks");
        println!("| {minute} | {rate:.0} | {:.2} | {memory:.0} | {database:.0} | {log:.0} |", run.p99_ms);
    }
    let counted = weir.counted("calls").await?;
    ensure!(
        (answered..=answered + MINUTES * CONNECTIONS as u64).contains(&counted),
        "{answered} answered, {counted} counted"
    );
    println!("\n{answered} checks were answered, and all of them counted.");
    if let Some(limitador) = Limitador::start(setup, Limitador::IN_MEMORY)? {
        let run = limitador.checks(setup.clients)?.run(60).await?;
        println!(
            "One minute of Limitador in memory: {:.0}/s, p99 {:.2} ms",
            run.answered as f64 / run.seconds,
            run.p99_ms
        );
    }
    Ok(())
}
