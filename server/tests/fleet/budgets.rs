//! The budgets that belong to no one client hold across nodes.
//!
//! Upkeep is off, so no node hears of another's holds by polling.

use futures_util::future::join_all;
use serde_json::json;
use weir_engine::Budget;

use super::three_nodes;
use crate::support::{Backend, Stores, Weir, usd};

async fn hear_each_other(nodes: &[Weir]) {
    for node in nodes {
        node.control.meter().hear_other_nodes().await.unwrap();
    }
}

async fn with_a_service_budget_of_10() -> [Weir; 3] {
    let nodes = three_nodes(&Stores::new(Backend::Fleet).await, |_| {}).await;
    nodes[0].patch("/v1/settings", json!({"daily_budget_usd": 10})).await.ok();
    hear_each_other(&nodes).await;
    nodes
}

/// Sends 100 holds of 50 cents at once to each node, each for a client of its own, and counts those allowed.
async fn holds_allowed(nodes: &[Weir], round: &str) -> usize {
    let checks = nodes.iter().cycle().take(100 * nodes.len()).enumerate().map(|(number, node)| {
        node.check(json!({"client": format!("{round}-{number}"), "ip": "203.0.113.7", "hold": {"usd": "0.5"}}))
    });
    join_all(checks).await.iter().filter(|decision| decision["allowed"] == true).count()
}

async fn assert_a_burst_fills_it_and_no_more(nodes: &[Weir], budget: Budget) {
    // A hold counts twice for the moment in which it is being recorded, so a burst may leave a little over.
    let first = holds_allowed(nodes, "first").await;
    assert!((10..=20).contains(&first), "{first} were allowed");
    let mut allowed = first;
    for (number, node) in nodes.iter().cycle().take(12).enumerate() {
        let check = json!({"client": format!("next-{number}"), "ip": "203.0.113.7", "hold": {"usd": "0.5"}});
        allowed += usize::from(node.check(check).await["allowed"] == true);
    }
    assert_eq!(allowed, 20);
    assert_eq!(holds_allowed(nodes, "last").await, 0);

    hear_each_other(nodes).await;
    for node in nodes {
        assert_eq!(node.control.meter().readings().spend().taken(budget).held, usd("10"));
    }
    assert_eq!(nodes[0].get("/v1/usage").await.ok()["total"]["calls"], 20);
}

#[tokio::test]
async fn holds_on_three_nodes_never_pass_a_lifts_budget() {
    let nodes = three_nodes(&Stores::new(Backend::Fleet).await, |_| {}).await;
    let lift = nodes[0].lift_with_a_budget_of_10().await;
    hear_each_other(&nodes).await;
    assert_a_burst_fills_it_and_no_more(&nodes, Budget::Lift(lift.as_str().unwrap().parse().unwrap())).await;
}

#[tokio::test]
async fn holds_on_three_nodes_never_pass_the_services_budget() {
    let nodes = with_a_service_budget_of_10().await;
    assert_a_burst_fills_it_and_no_more(&nodes, Budget::day_of(nodes[0].clock.now())).await;
}

#[tokio::test]
async fn a_hold_that_another_node_has_made_no_room_for_costs_its_client_nothing() {
    let nodes = with_a_service_budget_of_10().await;
    let hold = |client: &str, usd: u64| json!({"client": client, "hold": {"id": "h", "usd": usd}});
    for client in ["one", "another"] {
        assert_eq!(nodes[0].check(hold(client, 4)).await["allowed"], true);
    }

    let refused = nodes[1].check(hold("late", 4)).await;
    assert_eq!(refused["reason"], "held");
    assert_eq!(refused["limit"], "service-budget");
    let counters = nodes[2].control.meter().counters("late").await;
    assert_eq!(counters.holds().len(), 0);
    assert_eq!(nodes[2].check(hold("late", 2)).await["allowed"], true);
    assert_eq!(nodes[0].get("/v1/usage?client=late").await.ok()["total"]["calls"], 1);
}
