use serde_json::json;
use weir_engine::Span;

use super::{acme, allowed_across, assert_degraded, expecting_outages, limit_acme, on_redis, recovered, three_nodes};
use crate::support::{Flavour, Flow, Redis, Relay, Weir, eventually, free_port};

on_both_flavours!(
    flushed_keys_and_scripts_are_rebuilt_from_the_record,
    a_restart_is_ridden_out_and_events_are_still_taken,
    a_charge_that_redis_gets_after_its_503_is_not_made,
    a_failover_to_a_stale_replica_forgives_nothing,
);

/// Uses 48 calls and $4, and holds $3.
async fn use_some(nodes: &[Weir]) {
    limit_acme(nodes).await;
    assert_eq!(nodes[0].allowed(23, acme()).await, 23);
    nodes[1].check(json!({"client": "acme", "hold": {"usd": 3}})).await;
    assert_eq!(allowed_across(nodes, 8, &acme()).await, 24);
    nodes[2].report(json!({"id": "1", "client": "acme", "usd": 4})).await;
}

async fn assert_exactly_the_rest_is_left(nodes: &[Weir], spent: &str) {
    let budget = nodes[0].limit(acme(), "budget").await;
    assert_eq!((&budget["used"], &budget["held"]), (&json!(spent), &json!("3")));
    assert_eq!(allowed_across(nodes, 40, &acme()).await, 52);
}

async fn flushed_keys_and_scripts_are_rebuilt_from_the_record(flavour: Flavour) {
    let redis = Redis::start_as(flavour, free_port(), &[]);
    let nodes = three_nodes(&on_redis(redis.url()).await, |_| {}).await;
    use_some(&nodes).await;
    assert_eq!(redis.run(&["DBSIZE"]).trim(), "1");
    redis.run(&["FLUSHALL"]);
    redis.run(&["SCRIPT", "FLUSH"]);
    assert_exactly_the_rest_is_left(&nodes, "4").await;
}

async fn a_restart_is_ridden_out_and_events_are_still_taken(flavour: Flavour) {
    let redis = Redis::start_as(flavour, free_port(), &[]);
    let nodes = three_nodes(&on_redis(redis.url()).await, expecting_outages).await;
    use_some(&nodes).await;
    let port = redis.port;
    drop(redis);
    assert_degraded(&nodes[0]).await;
    assert_eq!(nodes[1].report(json!({"id": "2", "client": "acme", "usd": 1})).await["accepted"], 1);

    let _redis = Redis::start_as(flavour, port, &[]);
    recovered(&nodes).await;
    assert_exactly_the_rest_is_left(&nodes, "5").await;
    assert_eq!(nodes[2].allowed(1, json!({"ip": "203.0.113.7"})).await, 0, "degraded calls count afterwards");
}

#[tokio::test]
async fn a_hang_is_ridden_out_and_the_event_that_it_missed_is_made_good() {
    let relay = Relay::to(Redis::shared().port).await;
    let nodes = three_nodes(&on_redis(format!("redis://127.0.0.1:{}", relay.port)).await, expecting_outages).await;
    use_some(&nodes).await;
    relay.set(Flow::Held);
    assert_degraded(&nodes[0]).await;
    assert_eq!(nodes[0].report(json!({"id": "2", "client": "acme", "usd": 1})).await["accepted"], 1);

    relay.set(Flow::Open);
    recovered(&nodes).await;
    assert_exactly_the_rest_is_left(&nodes, "5").await;
}

async fn a_charge_that_redis_gets_after_its_503_is_not_made(flavour: Flavour) {
    let redis = Redis::start_as(flavour, free_port(), &[]);
    let relay = Relay::to(redis.port).await;
    let nodes = [Weir::with(on_redis(relay.url_for(&redis.url())).await, expecting_outages).await];
    limit_acme(&nodes).await;
    // The next call is then written with no read before it.
    assert_eq!(nodes[0].allowed(1, acme()).await, 1);
    relay.set(Flow::Held);
    assert_eq!(nodes[0].post("/v1/check", json!({"client": "acme", "units": 50})).await.status, 503);

    relay.set(Flow::Open);
    recovered(&nodes).await;
    assert!(redis.run(&["INFO", "errorstats"]).contains("errorstat_ERR"), "the write never came");
    assert_eq!(nodes[0].limit(acme(), "day").await["used"], 1);
}

#[tokio::test]
async fn a_charge_whose_answer_is_lost_is_on_no_bill_and_goes_at_a_pause() {
    let redis = Redis::start_as(Flavour::Valkey, free_port(), &[]);
    let relay = Relay::to(redis.port).await;
    let nodes = [Weir::with(on_redis(relay.url_for(&redis.url())).await, expecting_outages).await];
    let [node] = &nodes;
    limit_acme(&nodes).await;
    // The next call is then written with no read before it.
    assert_eq!(node.allowed(1, acme()).await, 1);
    relay.set(Flow::AnswersLost);
    assert_eq!(node.post("/v1/check", json!({"client": "acme", "units": 50})).await.status, 503);

    relay.set(Flow::Open);
    recovered(&nodes).await;
    assert_eq!(node.limit(acme(), "day").await["used"], 51);
    assert_eq!(node.get("/v1/usage?client=acme").await.ok()["total"]["calls"], 1);
    node.clock.advance(Span::seconds(31));
    assert_eq!(node.limit(acme(), "day").await["used"], 1);
}

async fn a_failover_to_a_stale_replica_forgives_nothing(flavour: Flavour) {
    let primary = Redis::start_as(flavour, free_port(), &["--repl-diskless-sync-delay", "0"]);
    let link = Relay::to(primary.port).await;
    let replica = Redis::start_as(flavour, free_port(), &["--replicaof", "127.0.0.1", &link.port.to_string()]);
    let nodes = three_nodes(&on_redis(format!("{},{}", replica.url(), primary.url())).await, expecting_outages).await;
    nodes[0].check(json!({"client": "acme", "units": 0})).await;
    eventually("the replica has the client's first state", async || {
        (replica.run(&["DBSIZE"]).trim() == "1").then_some(())
    })
    .await;

    link.set(Flow::Held);
    use_some(&nodes).await;
    drop(primary);
    replica.run(&["REPLICAOF", "NO", "ONE"]);
    recovered(&nodes).await;
    assert_exactly_the_rest_is_left(&nodes, "4").await;
}
