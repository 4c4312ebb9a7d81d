//! Deciding in process: `weir-client` in local mode, beside the governor crate.

use std::hint::black_box;
use std::num::NonZeroU32;
use std::time::Instant;

use anyhow::{Result, ensure};
use governor::{Quota, RateLimiter};
use weir_engine::Check;

use crate::Setup;
use crate::checks::client_id;
use crate::race::median;
use crate::weir::Weir;

const DECISIONS: usize = 2_000_000;

pub async fn measure(setup: &Setup) -> Result<()> {
    println!(
        "\nDecisions in process, in ns\n\n| Clients | weir-client, three limits | governor, one limit |\n|---:|---:|---:|"
    );
    for clients in [1, setup.clients, 10 * setup.clients] {
        let server = Weir::start(setup).await?;
        let local = weir_client::Weir::builder(server.url(""), &server.token).buffer(4 * clients + 1000).local()?;
        local.ready().await;
        let governor = RateLimiter::keyed(Quota::per_second(NonZeroU32::new(1_000_000_000).expect("not zero")));
        let mut ids: Vec<String> = (0..clients).map(client_id).collect();
        fastrand::shuffle(&mut ids);
        let checks: Vec<Check> = ids.iter().map(|id| Check { client: Some(id.into()), ..Check::default() }).collect();

        let time = |decide: &dyn Fn(usize) -> bool| {
            let started = Instant::now();
            ensure!((0..clients).cycle().take(DECISIONS).all(|index| black_box(decide(index))), "a call was refused");
            Ok(started.elapsed().as_nanos() as f64 / DECISIONS as f64)
        };
        let mut ours = Vec::new();
        let mut theirs = Vec::new();
        for _ in 0..setup.runs {
            ours.push(time(&|index| local.check_now(&checks[index]).is_ok_and(|decision| decision.allowed))?);
            theirs.push(time(&|index| governor.check_key(&ids[index]).is_ok())?);
            local.flush().await?;
        }
        ensure!(server.counted("calls").await? == (setup.runs * DECISIONS) as u64, "not every decision was reported");
        println!("| {clients} | {:.0} | {:.0} |", median(ours), median(theirs));
    }
    Ok(())
}
