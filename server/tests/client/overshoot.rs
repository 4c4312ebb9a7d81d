//! How far several local replicas go past one limit, on the real clock. docs/rust.md has the figures.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use weir_client::Weir;

use super::{check, daily, ready};
use crate::support::{Backend, Process, Stores};

const REPLICAS: u64 = 4;
/// Each replica is offered one call in this time.
const PACE: Duration = Duration::from_millis(10);
const CALLS_EACH: u64 = 300;

/// Returns how many calls were allowed, having made sure that Weir was told of every one, and in how long.
async fn offer(weir: &Process, client: &str, limits: Value) -> (u64, Duration) {
    weir.limit_client(client, limits).await;
    let replicas = join_all((0..REPLICAS).map(|_| ready(Weir::builder(&weir.url, &weir.token)))).await;
    let (call, started) = (check(json!({"client": client})), std::time::Instant::now());
    let (mut pace, mut allowed) = (tokio::time::interval(PACE), 0);
    for _ in 0..CALLS_EACH {
        pace.tick().await;
        allowed += replicas.iter().filter(|replica| replica.check_now(&call).unwrap().allowed).count() as u64;
    }
    let took = started.elapsed();
    join_all(replicas.iter().map(|replica| replica.shutdown())).await.into_iter().for_each(Result::unwrap);
    assert_eq!(weir.get(&format!("/v1/usage?client={client}")).await.ok()["total"]["calls"], allowed);
    (allowed, took)
}

#[tokio::test]
async fn replicas_report_every_call_and_multiply_a_rate_by_no_more_than_their_number() {
    let stores = Stores::new(Backend::Sqlite).await;
    let weir = Process::serve(&stores);
    let bucket = json!([{"name": "second", "meter": "calls", "window": "bucket", "seconds": 1, "max": 20}]);
    // These run out at different moments between two reports.
    let quotas = join_all([410, 450, 490].map(async |max| (max, offer(&weir, &format!("q{max}"), daily(max)).await.0)));
    let (quotas, (rate, took)) = tokio::join!(quotas, offer(&weir, "rate", bucket));

    for (max, allowed) in quotas {
        println!("a quota of {max}: {allowed} allowed");
        assert!(allowed >= max);
    }
    let one_bucket = 20 + (took.as_millis() as u64).div_ceil(50);
    println!("a bucket of 20 a second, which would admit {one_bucket}: {rate} allowed");
    assert!(rate <= REPLICAS * one_bucket);
}
