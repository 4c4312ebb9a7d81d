use serde_json::json;

use super::{acme, allowed_across, assert_degraded, expecting_outages, limit_acme, recovered, three_nodes};
use crate::support::{Backend, Flow, Postgres, Relay, Stores, Weir, eventually};

/// Three nodes of a fleet, or one alone, that reach PostgreSQL through a relay.
async fn behind_a_relay(backend: Backend) -> (Vec<Weir>, Relay) {
    let (mut stores, port) = (Stores::new(backend).await, Postgres::shared().port);
    let relay = Relay::to(port).await;
    stores.database_url = stores.database_url.replace(&format!(":{port}/"), &format!(":{}/", relay.port));
    (start(stores).await, relay)
}

async fn start(stores: Stores) -> Vec<Weir> {
    let nodes = match stores.redis_url {
        Some(_) => three_nodes(&stores, expecting_outages).await.into(),
        None => vec![Weir::with(stores, expecting_outages).await],
    };
    limit_acme(&nodes).await;
    assert_eq!(nodes[0].allowed(40, acme()).await, 40);
    nodes[0].report(json!({"id": "1", "client": "acme", "usd": 4})).await;
    nodes
}

/// The event is sent again, as any sender does after a 503, and must then count once.
async fn assert_event_counts_once(nodes: &[Weir]) {
    let event = json!({"id": "2", "client": "acme", "usd": 1});
    let last = nodes.last().unwrap();
    eventually("the event is taken", async || {
        (last.post("/v1/events", event.clone()).await.status == 200).then_some(())
    })
    .await;
    assert_eq!(nodes[0].report(event).await["duplicates"], 1);
    assert_eq!(nodes[0].limit(acme(), "budget").await["used"], "5");
    assert_eq!(nodes[0].get("/v1/usage?client=acme").await.ok()["total"]["usd"], "5");
}

/// What history shows and what is still admitted add up to the limit.
async fn assert_counters_match_the_record(nodes: &[Weir]) {
    let recorded = nodes[0].get("/v1/usage?client=acme").await.ok()["total"]["calls"].as_u64().unwrap();
    // In a fleet, a call whose commit landed unheard stays charged.
    let most = if nodes[0].stores.redis_url.is_some() { 41 } else { 40 };
    assert!((40..=most).contains(&recorded), "{recorded} calls are recorded");
    assert_eq!(allowed_across(nodes, 64, &acme()).await as u64, 100 - recorded);
}

async fn ride_out(backend: Backend, outage: Flow) {
    let (nodes, relay) = behind_a_relay(backend).await;
    relay.set(outage);
    let event = nodes[0].post("/v1/events", json!({"id": "2", "client": "acme", "usd": 1}));
    let (event, ()) = tokio::join!(event, assert_degraded(&nodes[0]));
    assert_eq!(event.status, 503);

    relay.set(Flow::Open);
    recovered(&nodes).await;
    assert_event_counts_once(&nodes).await;
    assert_counters_match_the_record(&nodes).await;
    assert_eq!(nodes[0].get("/v1/usage?client=ip:203.0.113.7").await.ok()["total"]["calls"], 10);
}

#[tokio::test]
async fn a_hang_is_ridden_out() {
    tokio::join!(ride_out(Backend::Postgres, Flow::Held), ride_out(Backend::Fleet, Flow::Held));
}

#[tokio::test]
async fn a_commit_whose_answer_is_lost_is_neither_lost_nor_doubled() {
    tokio::join!(ride_out(Backend::Postgres, Flow::AnswersLost), ride_out(Backend::Fleet, Flow::AnswersLost));
}

#[tokio::test]
async fn a_crash_and_restart_is_ridden_out() {
    let mut postgres = Postgres::start();
    for backend in [Backend::Postgres, Backend::Fleet] {
        let nodes = start(Stores { database_url: postgres.new_database().await, ..Stores::new(backend).await }).await;
        postgres.stop();
        assert_degraded(&nodes[0]).await;
        postgres.resume();
        recovered(&nodes).await;
        assert_event_counts_once(&nodes).await;
        assert_counters_match_the_record(&nodes).await;
    }
}

#[tokio::test]
async fn connections_that_never_answer_again_are_replaced() {
    let (nodes, relay) = behind_a_relay(Backend::Fleet).await;
    relay.set(Flow::Held);
    assert_degraded(&nodes[0]).await;
    relay.set(Flow::Moved);
    recovered(&nodes).await;
    assert_event_counts_once(&nodes[..1]).await;
    assert_counters_match_the_record(&nodes[..1]).await;
}
