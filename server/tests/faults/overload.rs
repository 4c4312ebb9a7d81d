//! More work than the store takes. It stays locked until the 503 has come, so that answer waited for nothing.

use reqwest::Method;
use serde_json::{Value, json};
use sqlx::{Connection, PgConnection};
use tokio::task::JoinSet;

use crate::support::{Backend, Process, Reply, Stores, eventually};

/// Sends every body at once to a server whose journal is locked, and returns once one is shed.
async fn flood(
    stores: &Stores,
    weir: &Process,
    path: &str,
    body: &Value,
    requests: usize,
) -> (PgConnection, JoinSet<Reply>) {
    let mut lock = PgConnection::connect(&stores.database_url).await.unwrap();
    sqlx::raw_sql("BEGIN; LOCK TABLE journal IN EXCLUSIVE MODE").execute(&mut lock).await.unwrap();
    let body = body.to_string();
    let request = |_| Reply::to(weir.request(Method::POST, path).body(body.clone()));
    // The writer must be stuck on a small batch first, or it could take much of the flood off the queue.
    let mut replies: JoinSet<Reply> = (0..1).map(request).collect();
    let waiting = "SELECT 1 FROM pg_locks WHERE NOT granted AND relation = 'journal'::regclass
                   AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";
    eventually("the writer waits", async || sqlx::query(waiting).fetch_optional(&mut lock).await.unwrap()).await;
    (1..requests).for_each(|number| drop(replies.spawn(request(number))));

    let shed = replies.join_next().await.unwrap().unwrap();
    assert!(shed.status == 503 && shed.text.contains("more work queued"), "{} {:.200}", shed.status, shed.text);
    assert_eq!(shed.headers["retry-after"], "1");
    assert_eq!(weir.get("/healthz").await.status, 200);
    (lock, replies)
}

#[tokio::test]
async fn checks_past_the_queue_are_shed_and_cost_nothing() {
    let stores = Stores::new(Backend::Postgres).await;
    let weir = Process::serve(&stores);
    // Long names fill the queue with fewer calls.
    let (client, tool) = ("c".repeat(64), "t".repeat(256));
    let limit = |name: String| json!({"name": name, "meter": "calls", "window": "rolling", "seconds": 86_400, "max": 1_000_000, "on_limit": "overage"});
    weir.limit_client(&client, (0..4).map(|number| limit(format!("{number:064}"))).collect()).await;
    let checks = json!(vec![json!({"client": client, "tool": tool}); 1000]);
    let (lock, replies) = flood(&stores, &weir, "/v1/check", &checks, 36).await;

    lock.close().await.unwrap();
    let statuses: Vec<u16> = replies.join_all().await.iter().map(|reply| reply.status).collect();
    assert!(statuses.iter().all(|status| [200, 503].contains(status)), "{statuses:?}");
    let allowed = 1000 * statuses.iter().filter(|status| **status == 200).count();
    assert_eq!(weir.limit(json!({"client": client}), &"0".repeat(64)).await["used"], allowed);
    assert_eq!(weir.get("/v1/usage").await.ok()["total"]["calls"], allowed);
}

#[tokio::test]
async fn events_past_the_queue_are_shed_and_can_be_sent_again() {
    let stores = Stores::new(Backend::Postgres).await;
    let weir = Process::serve(&stores);
    let events: Value = (0..10_000).map(|id| json!({"id": id.to_string(), "client": "acme", "calls": 1})).collect();
    let (lock, mut replies) = flood(&stores, &weir, "/v1/events", &events, 21).await;

    replies.shutdown().await;
    lock.close().await.unwrap();
    let sent_again = async || (weir.post("/v1/events", events.clone()).await.status == 200).then_some(());
    eventually("there is room again", sent_again).await;
    assert_eq!(weir.get("/v1/usage").await.ok()["total"]["calls"], 10_000);
}
