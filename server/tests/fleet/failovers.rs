//! PostgreSQL that answers, and yet does not take every write, or does not keep it.

use serde_json::{Value, json};
use weir_testbed::signal;

use super::{acme, allowed_across, expecting_outages, limit_acme, recovered, refusal_to_start};
use crate::support::{Backend, Postgres, Relay, Stores, Weir, eventually};

fn event(id: &str) -> Value {
    json!({"id": id, "client": "acme", "usd": 1})
}

async fn node_on(database_url: String) -> [Weir; 1] {
    let nodes = [Weir::with(Stores { database_url, ..Stores::new(Backend::Fleet).await }, expecting_outages).await];
    limit_acme(&nodes).await;
    nodes
}

async fn not_ready(node: &Weir) -> String {
    let look = async || {
        let reply = node.get("/readyz").await;
        (reply.status == 503).then_some(reply.text)
    };
    eventually("the node says that it is not ready", look).await
}

/// Once it says that it is ready, every kind of write works at the first try.
async fn assert_whole_when_ready(nodes: &[Weir; 1], id: &str) {
    recovered(nodes).await;
    assert_eq!(nodes[0].report(event(id)).await["accepted"], 1);
    nodes[0].put(&format!("/v1/clients/{id}"), json!({})).await.ok();
}

#[tokio::test]
async fn an_address_that_leads_to_a_standby_for_a_while_is_ridden_out_and_so_is_its_promotion() {
    let mut primary = Postgres::start();
    let url = primary.new_database().await;
    let relay = Relay::to(primary.port).await;
    let nodes = node_on(relay.url_for(&url)).await;
    assert_eq!(nodes[0].allowed(40, acme()).await, 40);
    nodes[0].report(event("before")).await;
    let standby = primary.standby().await;
    let database_url = url.replace(&format!(":{}/", primary.port), &format!(":{}/", standby.port));
    let refusal = refusal_to_start(&Stores { database_url, ..nodes[0].stores.clone() });
    assert!(refusal.contains("leads to a standby"), "{refusal}");

    relay.lead_to(standby.port);
    not_ready(&nodes[0]).await;
    for _ in 0..2 {
        assert_eq!(nodes[0].post("/v1/events", event("meanwhile")).await.status, 503);
        assert_eq!(nodes[0].put("/v1/clients/meanwhile", json!({})).await.status, 503);
    }
    relay.lead_to(primary.port);
    assert_whole_when_ready(&nodes, "meanwhile").await;

    let written = primary.ask("SELECT CAST(pg_current_wal_flush_lsn() AS TEXT)").await;
    let has_it_all = format!("SELECT CAST(pg_last_wal_replay_lsn() >= '{written}' AS TEXT)");
    eventually("the standby has caught up", async || (standby.ask(&has_it_all).await == "true").then_some(())).await;
    primary.stop();
    relay.lead_to(standby.port);
    not_ready(&nodes[0]).await;
    standby.run("SELECT pg_promote()").await;
    assert_whole_when_ready(&nodes, "after").await;
    assert_eq!(nodes[0].limit(acme(), "budget").await["used"], "3");
    assert_eq!(allowed_across(&nodes, 80, &acme()).await, 60);
}

#[tokio::test]
async fn readiness_shows_a_database_that_takes_checks_but_no_events_or_is_read_only() {
    let postgres = Postgres::start();
    let nodes = node_on(postgres.new_database().await).await;

    // Commits that wait for the disk now wait for ever, and checks do not.
    postgres.configure("synchronous_standby_names = 'absent'").await;
    assert!(not_ready(&nodes[0]).await.contains("not taking writes"));
    assert_eq!(nodes[0].allowed(1, acme()).await, 1);
    postgres.configure("synchronous_standby_names = ''").await;
    assert_whole_when_ready(&nodes, "1").await;

    postgres.configure("default_transaction_read_only = on").await;
    not_ready(&nodes[0]).await;
    assert_eq!(nodes[0].post("/v1/events", event("2")).await.status, 503);
    postgres.configure("default_transaction_read_only = off").await;
    assert_whole_when_ready(&nodes, "2").await;
}

#[tokio::test]
async fn a_crash_loses_no_event_or_check_though_commits_do_not_wait_for_the_disk_by_default() {
    let postgres = Postgres::start();
    postgres.configure("synchronous_commit = off").await;
    let url = postgres.new_database().await;
    let nodes = node_on(url.clone()).await;

    // With this process stopped, nothing that does not wait for the disk gets there.
    let writer = postgres.ask("SELECT CAST(pid AS TEXT) FROM pg_stat_activity WHERE backend_type = 'walwriter'").await;
    let writer = [writer.parse().unwrap()];
    signal(&writer, "STOP");
    for id in 0..5 {
        nodes[0].report(event(&id.to_string())).await;
    }
    assert_eq!(nodes[0].allowed(40, acme()).await, 40);
    signal(&writer, "KILL");
    not_ready(&nodes[0]).await;
    recovered(&nodes).await;

    let [node] = nodes;
    let total = node.restart().await.get("/v1/usage?client=acme").await.ok()["total"].clone();
    assert_eq!((&total["usd"], &total["calls"]), (&json!("5"), &json!(40)));
}
