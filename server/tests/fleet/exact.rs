use std::cell::Cell;
use std::time::Duration;

use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};
use weir_engine::Span;

use super::{acme, allowed_across, limit_acme, three_nodes};
use crate::support::{Backend, Process, Redis, Relay, Stores, Weir, eventually};

#[tokio::test]
async fn three_nodes_admit_exactly_the_limit_of_each_window() {
    let nodes = three_nodes(&Stores::new(Backend::Fleet).await, |_| {}).await;
    limit_acme(&nodes).await;
    assert_eq!(allowed_across(&nodes, 80, &acme()).await, 100);
    assert_eq!(allowed_across(&nodes, 24, &json!({"client": "rolling"})).await, 20);
    assert_eq!(allowed_across(&nodes, 24, &json!({"ip": "203.0.113.7"})).await, 10);
    assert_eq!(allowed_across(&nodes, 16, &json!({"client": "holder", "hold": {"usd": "1.5"}})).await, 3);

    // Each node folds at once, and history still counts everything once.
    join_all(nodes.iter().map(|node| node.control.meter().fold())).await.into_iter().for_each(Result::unwrap);
    for node in &nodes {
        let total = node.get("/v1/usage").await.ok()["total"].clone();
        assert_eq!(
            total,
            json!({"calls": 133, "refused": 299, "tokens": 0, "usd": "0", "estimated_usd": "0", "uses": 0})
        );
        let live = node.get("/v1/live").await.ok();
        assert_eq!((&live["pulse"][299], live["gauges"].as_array().unwrap().len()), (&total, 4));
    }
}

#[tokio::test]
async fn an_event_sent_to_every_node_counts_once_and_settles_another_nodes_hold() {
    let nodes = three_nodes(&Stores::new(Backend::Fleet).await, |_| {}).await;
    let (_, key) = nodes[0].issue_key("acme").await;
    nodes[0].check(json!({"key": key, "hold": {"id": "h", "usd": 4}})).await;
    let events: Value =
        (0..50).map(|id| json!({"id": id.to_string(), "client": "acme", "hold": "h", "usd": "0.01"})).collect();
    let receipts = join_all(nodes[1..].iter().cycle().take(6).map(|node| node.report(events.clone()))).await;
    assert_eq!(receipts.iter().map(|receipt| receipt["accepted"].as_u64().unwrap()).sum::<u64>(), 50);
    for node in &nodes {
        let budget = node.limit(json!({"key": key}), "budget").await;
        assert_eq!((&budget["used"], &budget["held"]), (&json!("0.5"), &json!("0")));
    }
}

#[tokio::test]
async fn a_new_key_or_token_works_at_once_and_other_changes_follow_by_themselves() {
    let nodes = three_nodes(&Stores::new(Backend::Fleet).await, |config| config.upkeep = true).await;
    let backend = nodes[0].as_role("backend").await;
    assert_eq!(nodes[1].with_token(&backend.token).check(acme()).await["allowed"], true);
    let (_, key) = nodes[0].issue_key("acme").await;
    assert_eq!(nodes[2].check(json!({"key": key})).await["allowed"], true);

    nodes[0].patch("/v1/settings", json!({"daily_budget_usd": 1})).await.ok();
    nodes[1].report(json!({"id": "1", "client": "other", "usd": 1})).await;
    let is_tripped = async || {
        nodes[2].clock.advance(Span::SECOND);
        (nodes[2].check(json!({"ip": "203.0.113.7"})).await["reason"] == "budget_exceeded").then_some(())
    };
    eventually("the third node knows both", is_tripped).await;
}

#[tokio::test]
async fn clocks_two_seconds_apart_give_one_new_day() {
    let stores = Stores::new(Backend::Fleet).await;
    let nodes = [Weir::with(stores.clone(), |_| {}).await, Weir::with(stores, |_| {}).await];
    let [slow, fast] = &nodes;
    limit_acme(&nodes).await;
    slow.at("2027-03-09T23:59:57Z");
    fast.at("2027-03-09T23:59:59Z");
    assert_eq!(allowed_across(&nodes, 80, &acme()).await, 100);

    nodes.iter().for_each(|node| node.clock.advance(Span::seconds(2)));
    assert_eq!(slow.check(acme()).await["retry_after"], 1);
    assert_eq!(fast.allowed(30, acme()).await, 30);
    // The client's day has turned, so the slow node charges the new one too and never reopens the old.
    assert_eq!(allowed_across(&nodes, 80, &acme()).await, 70);
    assert_eq!(allowed_across(&nodes, 40, &json!({"client": "rolling"})).await, 20);
    slow.clock.advance(Span::seconds(2));
    assert_eq!(slow.allowed(1, acme()).await, 0);
    let days = fast.get("/v1/usage?client=acme&step=day").await.ok();
    assert_eq!((&days["points"][0]["calls"], &days["points"][1]["calls"]), (&json!(100), &json!(100)));
}

#[tokio::test]
async fn clocks_five_seconds_apart_open_a_window_early_once() {
    let stores = Stores::new(Backend::Fleet).await;
    let nodes = [Weir::with(stores.clone(), |_| {}).await, Weir::with(stores, |_| {}).await];
    let [slow, fast] = &nodes;
    fast.clock.advance(Span::seconds(5));
    let caller = json!({"ip": "203.0.113.7"});
    assert_eq!(slow.allowed(20, caller.clone()).await, 10);
    assert_eq!(fast.allowed(20, caller.clone()).await, 10);
    for node in [slow, fast, slow, fast] {
        assert_eq!(node.allowed(20, caller.clone()).await, 0);
    }
}

#[tokio::test]
async fn a_node_that_fell_behind_the_journal_reloads() {
    let nodes = three_nodes(&Stores::new(Backend::Fleet).await, |_| {}).await;
    nodes[0].allowed(7, acme()).await;
    nodes[0].report(json!({"id": "1", "client": "acme", "usd": 2})).await;
    nodes[0].clock.advance(Span::minutes(2));
    nodes[0].control.meter().fold().await.unwrap();
    nodes[1].control.meter().follow().await.unwrap();
    let row = nodes[1].get("/v1/clients").await.ok()["items"][0].clone();
    assert_eq!((&row["calls_today"], &row["spend_today"]), (&json!(7), &json!("2")));
}

#[tokio::test]
async fn a_node_without_shared_counters_is_turned_away() {
    let stores = Stores::new(Backend::Fleet).await;
    let _fleet = Process::serve(&stores);
    let alone = Process::command(&Stores { redis_url: None, ..stores }).output().unwrap();
    assert!(!alone.status.success() && String::from_utf8_lossy(&alone.stderr).contains("WEIR_REDIS_URL"));
}

#[tokio::test]
async fn a_node_killed_in_mid_request_loses_and_doubles_nothing() {
    let stores = Stores::new(Backend::Fleet).await;
    let mut doomed = Process::serve(&stores);
    let limit =
        |name, meter, max| json!({"name": name, "meter": meter, "window": "rolling", "seconds": 3600, "max": max});
    doomed.limit_client("acme", json!([limit("calls", "calls", 400), limit("budget", "usd", 1000)])).await;
    let others = [Process::serve(&stores), Process::serve(&stores)];

    let (api, allowed, sent) = (doomed.api.clone(), Cell::new(0), Cell::new(0));
    let event = |id: usize| json!({"id": id.to_string(), "client": "acme", "usd": 1});
    let post =
        async |path, body| api.request(Method::POST, path).json(&body).send().await.ok()?.json::<Value>().await.ok();
    let caller = async |_| {
        while sent.get() < 300 {
            let is_allowed = post("/v1/check", acme()).await?["allowed"] == true;
            allowed.update(|count| count + usize::from(is_allowed));
            post("/v1/events", event(sent.replace(sent.get() + 1))).await?;
        }
        Some(())
    };
    let kill = async {
        eventually("the load is under way", async || (sent.get() >= 40).then_some(())).await;
        doomed.end("KILL").await;
    };
    tokio::join!(join_all((0..8).map(caller)), kill);

    // Senders repeat whatever they are unsure of.
    let receipt = others[0].report((0..sent.get()).map(event).collect()).await;
    assert!(receipt["accepted"].as_u64().unwrap() <= 8, "{receipt}");
    assert_eq!(others[1].limit(acme(), "budget").await["used"], sent.get().to_string());
    // A call that was charged but never answered stays charged: the limit errs on the safe side.
    let admitted = allowed.get() + allowed_across(&others, 208, &acme()).await;
    assert!((392..=400).contains(&admitted), "{admitted} were admitted");
}

#[tokio::test]
async fn a_node_far_from_redis_still_gets_its_turn_at_a_hot_client() {
    let stores = Stores::new(Backend::Fleet).await;
    let relay = Relay::to(Redis::shared().port).await;
    let far = Stores { redis_url: Some(format!("redis://127.0.0.1:{}", relay.port)), ..stores.clone() };
    let (near, far) = (Weir::with(stores, |_| {}).await, Weir::with(far, |_| {}).await);
    near.limit_client("acme", json!([{"name": "day", "meter": "calls", "window": "day", "max": 1_000_000}])).await;
    far.control.meter().policy_cache().sync().await.unwrap();
    relay.set_round_trip(Duration::from_millis(10));
    let (is_done, nearby) = (Cell::new(false), Cell::new(0));
    let hammer = async |_| {
        while !is_done.get() {
            near.check(acme()).await;
            nearby.update(|count| count + 1);
        }
    };
    let distant = async {
        for _ in 0..5 {
            assert_eq!(far.check(acme()).await["allowed"], true);
        }
        is_done.set(true);
    };
    tokio::join!(join_all((0..4).map(hammer)), distant);
    assert_eq!(near.limit(acme(), "day").await["used"], nearby.get() + 5);
}
