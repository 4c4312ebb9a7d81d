//! How far limits and the record can be out while a store is.

use std::slice::from_ref;

use serde_json::{Value, json};
use weir_control::Actor;
use weir_engine::{Check, Span};

use super::{acme, expecting_outages, on_redis, recovered, three_nodes};
use crate::support::{Backend, Flow, Postgres, Redis, Relay, Stores, Weir, eventually, free_port};

/// A rate limit that nothing leaves while a test runs.
fn hourly(max: u64) -> Value {
    json!([{"name": "hour", "meter": "calls", "window": "rolling", "seconds": 3600, "max": max}])
}

/// Three nodes that allow `acme` 30 calls an hour, and have lost Redis. None polls by itself.
async fn without_redis() -> [Weir; 3] {
    let redis = Redis::start(free_port(), &[]);
    let nodes = three_nodes(&on_redis(redis.url()).await, expecting_outages).await;
    nodes[0].limit_client("acme", hourly(30)).await;
    poll(&nodes).await;
    drop(redis);
    nodes
}

/// Has each node commit its calls, and then read the others'.
async fn poll(nodes: &[Weir]) {
    for node in nodes {
        node.control.meter().fold().await.unwrap();
    }
    for node in nodes {
        node.control.meter().hear_other_nodes().await.unwrap();
    }
}

#[tokio::test]
async fn without_redis_a_node_counts_every_call_that_it_has_read_from_the_journal() {
    let nodes = without_redis().await;
    for (node, allowed) in nodes.iter().cycle().zip([12, 12, 6, 0]) {
        assert_eq!(node.allowed(12, acme()).await, allowed);
        poll(&nodes).await;
    }

    let caller = json!({"ip": "203.0.113.7"});
    assert_eq!(nodes[0].check(caller).await["degraded"], true);
    assert_eq!(nodes[0].post("/v1/check", json!({"ip": "203.0.113.7", "hold": {"usd": 1}})).await.status, 503);
}

#[tokio::test]
async fn without_redis_each_node_can_admit_what_was_left_at_its_last_poll_and_no_more() {
    let nodes = without_redis().await;
    assert_eq!(nodes[0].allowed(20, acme()).await, 20);
    poll(&nodes).await;
    for node in &nodes {
        assert_eq!(node.allowed(30, acme()).await, 10);
    }
    poll(&nodes).await;
    for node in &nodes {
        assert_eq!(node.allowed(30, acme()).await, 0);
    }
    assert_eq!(nodes[0].get("/v1/usage?client=acme").await.ok()["total"]["calls"], 50);
}

#[tokio::test]
async fn without_redis_a_bucket_pays_back_what_it_admitted_too_much() {
    let nodes = without_redis().await;
    let caller = json!({"ip": "203.0.113.7"});
    for node in &nodes {
        assert_eq!(node.allowed(20, caller.clone()).await, 10);
    }
    poll(&nodes).await;
    // It refills by 10 a second, and is 20 in debt.
    for allowed in [0, 0, 10] {
        nodes[0].clock.advance(Span::SECOND);
        assert_eq!(nodes[0].allowed(20, caller.clone()).await, allowed);
    }
}

#[tokio::test]
async fn without_postgres_16_mib_of_calls_wait_to_be_recorded_and_later_ones_count_until_a_pause() {
    const CAP: usize = 16 << 20;
    let mut stores = Stores::new(Backend::Fleet).await;
    let relay = Relay::to(Postgres::shared().port).await;
    stores.database_url = relay.url_for(&stores.database_url);
    let node = Weir::with(stores, expecting_outages).await;
    let meter = node.control.meter();
    // Long names fill the queue with fewer calls.
    let client = "c".repeat(64);
    let call = json!({"client": client, "user": "u".repeat(256), "tool": "t".repeat(256)});
    let thousand: Vec<Check> = (0..1000).map(|_| serde_json::from_value(call.clone()).unwrap()).collect();
    let allow_a_thousand = async || {
        let decisions = node.control.metering.check_all(&Actor::system(), &thousand).await.unwrap();
        assert!(decisions.iter().all(|decision| decision.allowed && decision.degraded));
    };
    node.limit_client(&client, hourly(1_000_000)).await;
    node.check(call.clone()).await;
    meter.fold().await.unwrap();

    relay.set(Flow::Held);
    node.check(call.clone()).await;
    eventually("the node gives up waiting", async || (!meter.vitals().database_is_up).then_some(())).await;
    let mut recorded: u64 = 2;
    while meter.vitals().queued_check_bytes < CAP {
        assert!(recorded < 100_000, "the queue stopped growing short of its cap");
        allow_a_thousand().await;
        recorded += 1000;
    }
    let full = meter.vitals().queued_check_bytes;
    allow_a_thousand().await;
    assert_eq!(meter.vitals().queued_check_bytes, full);

    relay.set(Flow::Open);
    let has_them_all = async || (node.get("/v1/usage").await.json["total"]["calls"] == recorded).then_some(());
    eventually("the calls that waited are recorded", has_them_all).await;
    recovered(from_ref(&node)).await;
    let used = async || node.limit(json!({"client": client}), "hour").await["used"].take();
    assert_eq!(used().await, recorded + 1000);

    node.clock.advance(Span::seconds(31));
    node.check(call.clone()).await;
    assert_eq!(used().await, recorded + 1);
}
