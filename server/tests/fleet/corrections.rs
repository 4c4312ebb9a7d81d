//! Every node corrects, at once, and each correction counts once.

use std::cell::Cell;

use futures_util::future::join_all;
use serde_json::{Value, json};
use weir_engine::Span;

use super::{on_redis, three_nodes};
use crate::support::{Backend, Balance, Books, Redis, Stores, Weir, free_port, usd};

async fn hear_each_other(nodes: &[Weir]) {
    for node in nodes {
        node.control.meter().hear_other_nodes().await.unwrap();
    }
}

/// On every node, and again once Redis has lost everything.
async fn expect(nodes: &[Weir], redis: &Redis, books: &Books, expected: Balance) {
    for _ in 0..2 {
        for node in nodes {
            assert_eq!(books.balance(node).await, expected);
        }
        redis.run(&["FLUSHALL"]);
    }
}

#[tokio::test]
async fn holds_lapse_are_repriced_and_are_replaced_once() {
    let redis = Redis::start(free_port(), &[]);
    let nodes = three_nodes(&on_redis(redis.url()).await, |_| {}).await;
    let books = Books::open(&nodes[0], "acme").await;
    hear_each_other(&nodes).await;
    for (number, node) in nodes.iter().cycle().take(30).enumerate() {
        let hold = json!({"id": number.to_string(), "model": "house", "output_tokens": 4000});
        node.check(json!({"client": "acme", "hold": hold})).await;
    }
    let calls = Balance { calls: 30, ..Balance::default() };
    expect(&nodes, &redis, &books, Balance { held: usd("9"), ..calls }).await;

    nodes[0].clock.advance(Span::minutes(10));
    for lapsed in join_all(nodes.iter().map(|node| node.control.meter().charge_lapsed_holds())).await {
        lapsed.unwrap();
    }
    let used = Balance { uses: 30, ..calls };
    expect(&nodes, &redis, &books, Balance { usd: usd("9"), estimated: usd("9"), overage: usd("4"), ..used }).await;

    nodes[1].price("house", 50).await;
    hear_each_other(&nodes).await;
    // So that there is a shared state for repricing to change.
    nodes[2].check(json!({"client": "acme"})).await;
    for repriced in join_all(nodes.iter().map(|node| node.control.meter().reprice())).await {
        repriced.unwrap();
    }
    let used = Balance { calls: 31, ..used };
    expect(&nodes, &redis, &books, Balance { usd: usd("6"), estimated: usd("6"), overage: usd("1"), ..used }).await;

    let real =
        |number: usize| json!({"id": number.to_string(), "client": "acme", "hold": number.to_string(), "usd": "0.1"});
    let receipts = join_all(nodes.iter().map(|node| node.report((0..30).map(real).collect()))).await;
    assert_eq!(receipts.iter().map(|receipt| receipt["accepted"].as_u64().unwrap()).sum::<u64>(), 30);
    expect(&nodes, &redis, &books, Balance { usd: usd("3"), ..used }).await;
}

#[tokio::test]
async fn parallel_refunds_give_back_no_more_than_was_used() {
    let redis = Redis::start(free_port(), &[]);
    let nodes = three_nodes(&on_redis(redis.url()).await, |_| {}).await;
    let books = Books::open(&nodes[0], "acme").await;
    nodes[1].report(json!({"id": "1", "client": "acme", "usd": 7})).await;
    nodes[1].check(json!({"client": "acme", "hold": {"id": "h", "usd": 1}})).await;
    nodes[1].check(json!({"client": "acme"})).await;

    let accepted = async |name: &str, refund: Value| {
        let refunds = nodes.iter().cycle().take(12).enumerate().map(|(number, node)| {
            let mut refund = refund.clone();
            refund["id"] = format!("{name}-{number}").into();
            node.fate(refund)
        });
        join_all(refunds).await.iter().filter(|fate| *fate == "accepted").count()
    };
    assert_eq!(accepted("amount", json!({"client": "acme", "refund": true, "usd": 2})).await, 3);
    assert_eq!(accepted("hold", json!({"client": "acme", "refund": true, "hold": "h"})).await, 1);
    expect(&nodes, &redis, &books, Balance { usd: usd("1"), calls: 1, ..Balance::default() }).await;
}

#[tokio::test]
async fn a_stream_of_refunds_on_two_nodes_keeps_nobody_waiting_on_the_third() {
    const MOST_REFUNDS: usize = 60;
    let nodes = three_nodes(&Stores::new(Backend::Fleet).await, |_| {}).await;
    // Many clients, so that the third node's reading takes longer than a whole refund on another.
    let events = |id: &str, is_refund: bool| -> Value {
        let event = |n| json!({"id": format!("{id}{n}"), "client": format!("c{n}"), "usd": 1, "refund": is_refund});
        (0..40).map(event).collect()
    };
    nodes[2].report(events("charge", false)).await;
    nodes[0].report(json!({"id": "busy", "client": "busy", "usd": 1000})).await;

    let is_done = Cell::new(false);
    let refunds = Cell::new(0);
    let stream = async |node: &Weir| {
        while !is_done.get() {
            let number = refunds.replace(refunds.get() + 1);
            assert!(number < MOST_REFUNDS, "the third node never had its turn");
            let refund = json!({"id": number.to_string(), "client": "busy", "refund": true, "usd": 1});
            assert_eq!(node.fate(refund).await, "accepted");
        }
    };
    let third = async {
        assert_eq!(nodes[2].report(events("refund", true)).await["accepted"], 40);
        is_done.set(true);
    };
    tokio::join!(stream(&nodes[0]), stream(&nodes[1]), third);
    assert_eq!(nodes[2].get("/v1/usage").await.ok()["total"]["usd"], (1000 - refunds.get()).to_string());
}
