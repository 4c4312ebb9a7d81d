//! Remote mode's batches.

use futures_util::future::join_all;
use serde_json::json;
use weir_client::{Error, HoldRequest, Usd};

use super::relay::Relay;
use super::{acme, builder_at, check, daily, service, used};

#[tokio::test]
async fn concurrent_checks_share_requests_and_each_gets_its_own_answer() {
    let weir = service().await;
    let relay = Relay::to(&weir).await;
    let client = builder_at(&weir, &relay.url).await.remote().unwrap();
    let checks: Vec<_> = (0..1500).map(|number| check(json!({"client": format!("c{number}")}))).collect();
    let decisions = join_all(checks.iter().map(|check| client.check(check))).await;
    for (check, decision) in checks.iter().zip(decisions) {
        assert_eq!(decision.unwrap().client, check.client);
    }
    assert!(relay.requests() < 100, "{} requests", relay.requests());
}

#[tokio::test]
async fn a_bad_check_fails_alone_and_its_neighbours_are_charged_once() {
    let weir = service().await;
    weir.limit_client("acme", daily(100)).await;
    let client = builder_at(&weir, &weir.url).await.remote().unwrap();
    let mut checks = vec![acme(); 20];
    checks[3].client = Some("ip:1".into());
    checks[5].queries = Some(vec!["q".repeat(1 << 20)]);
    // Only Weir finds the fault in this one.
    checks[7].hold = Some(Box::new(HoldRequest { usd: Some(Usd(u64::MAX)), ..HoldRequest::default() }));
    // Each of these fits in a request, but together they would not.
    checks[10..14].iter_mut().for_each(|check| check.queries = Some(vec!["q".repeat(400_000)]));

    let results = join_all(checks.iter().map(|check| client.check(check))).await;
    let faults = results.iter().enumerate().filter_map(|(index, result)| match result {
        Err(Error::Invalid(why)) => Some((index, why.field.as_str())),
        _ => None,
    });
    assert_eq!(faults.collect::<Vec<_>>(), [(3, "client"), (5, "body"), (7, "hold.usd")]);
    assert_eq!(used(&weir, "day").await, 17);
}

#[tokio::test]
async fn a_bad_setting_is_named() {
    let builder = weir_client::Weir::builder;
    for (result, field) in [
        (builder("weir:3000", "token").remote(), "url"),
        (builder("http://127.0.0.1:1", " ").remote(), "token"),
        (builder("http://127.0.0.1:1", "token").buffer(0).remote(), "buffer"),
    ] {
        assert!(matches!(result, Err(Error::Invalid(why)) if why.field == field), "{field}");
    }
}
