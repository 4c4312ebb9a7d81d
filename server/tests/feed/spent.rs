//! Spent quotas and budgets, which Weir writes into the feed by itself.

use serde_json::{Value, json};

use super::Reader;
use crate::support::manual::{assert_abridges, block};
use crate::support::{Backend, Stores, Weir};

const SPENT: &str = "/clients/0/spent";
const MIDNIGHT: &str = "2027-03-10T00:00:00Z";

async fn running(stores: Stores) -> Weir {
    Weir::with(stores, |config| config.upkeep = true).await
}

fn daily(max: u64) -> Value {
    json!([{"name": "day", "meter": "calls", "window": "day", "max": max}])
}

fn spent(used: u64) -> Value {
    json!([{"limit": "day", "meter": "calls", "window": "day", "used": used, "until": MIDNIGHT}])
}

#[tokio::test]
async fn a_quota_is_spent_by_checks_or_events_and_freed_by_whatever_makes_room() {
    for backend in [Backend::Sqlite, Backend::Fleet] {
        let weir = running(Stores::new(backend).await).await;
        // In a fleet, the reader and the changes go to different nodes.
        let other = if backend == Backend::Fleet { Some(running(weir.stores.clone()).await) } else { None };
        weir.limit_client("acme", daily(3)).await;
        let mut reader = Reader::at_end(other.as_ref().unwrap_or(&weir)).await;

        assert_eq!(weir.allowed(5, json!({"client": "acme"})).await, 3);
        reader.until(SPENT, spent(3)).await;
        weir.limit_client("acme", daily(4)).await;
        reader.until(SPENT, json!([])).await;

        weir.report(json!({"id": "1", "client": "acme", "calls": 2})).await;
        reader.until(SPENT, spent(5)).await;
        let lift = weir.post("/v1/lifts", json!({"client": "acme", "limits": {"day": 9}, "ends": MIDNIGHT})).await.ok();
        reader.until(SPENT, json!([])).await;
        weir.delete(&format!("/v1/lifts/{}", lift["id"].as_str().unwrap())).await.ok();
        reader.until(SPENT, spent(5)).await;

        for (tier, then) in [("pro", json!([])), ("acme", spent(5))] {
            weir.patch("/v1/clients/acme", json!({"tier": tier})).await.ok();
            reader.until(SPENT, then).await;
        }
        weir.post("/v1/clients/acme/reset", json!({})).await.ok();
        let page = reader.until("/clients/0/resets", json!({"day": "2027-03-09T12:00:00Z"})).await;
        assert_eq!(page.pointer(SPENT), Some(&json!([])));
    }
}

#[tokio::test]
async fn a_lowered_limit_and_a_lift_that_starts_or_ends_by_the_clock_are_noticed() {
    let weir = running(Stores::new(Backend::Sqlite).await).await;
    weir.limit_client("acme", daily(9)).await;
    weir.allowed(5, json!({"client": "acme"})).await;
    let (starts, ends) = ("2027-03-09T13:00:00Z", "2027-03-09T14:00:00Z");
    weir.post("/v1/lifts", json!({"client": "acme", "limits": {"day": 20}, "starts": starts, "ends": ends})).await.ok();
    let mut reader = Reader::at_end(&weir).await;
    weir.limit_client("acme", daily(2)).await;
    reader.until(SPENT, spent(5)).await;
    for (time, then) in [(starts, json!([])), (ends, spent(5))] {
        weir.at(time);
        reader.until(SPENT, then).await;
    }
}

#[tokio::test]
async fn a_limit_per_key_is_spent_for_that_key_even_if_weir_stopped_before_saying_so() {
    let weir = Weir::start().await;
    let ((key_id, _), (other_id, _)) = (weir.issue_key("acme").await, weir.issue_key("acme").await);
    weir.report(json!([{"id": "1", "key_id": key_id, "usd": "5.5"}, {"id": "2", "key_id": other_id, "usd": 1}])).await;
    let cursor = Reader::at_end(&weir).await.cursor;

    let weir = running(weir.stop().await).await;
    let budget =
        json!({"limit": "budget", "meter": "usd", "window": "day", "key_id": key_id, "used": "5.5", "until": MIDNIGHT});
    Reader { api: weir.api.clone(), cursor }.until(SPENT, json!([budget])).await;
    assert_eq!(super::ids(&weir.get("/v1/enforcement").await.ok()["clients"]), ["acme"]);
}

#[tokio::test]
async fn an_address_is_listed_only_while_it_has_something_spent() {
    let weir = running(Stores::new(Backend::Sqlite).await).await;
    weir.put("/v1/tiers/anonymous", json!({"limits": daily(2)})).await.ok();
    let mut reader = Reader::at_end(&weir).await;
    weir.allowed(2, json!({"ip": "203.0.113.7"})).await;
    assert_eq!(reader.until(SPENT, spent(2)).await["clients"][0]["tier"], "anonymous");
    weir.put("/v1/tiers/anonymous", json!({"limits": daily(3)})).await.ok();
    reader.until("/removed/clients", json!(["ip:203.0.113.7"])).await;
}

#[tokio::test]
async fn the_budgets_of_the_service_and_of_a_lift_are_spent_and_freed() {
    let weir = running(Stores::new(Backend::Sqlite).await).await;
    weir.patch("/v1/settings", json!({"daily_budget_usd": 3})).await.ok();
    let lift = json!({"networks": ["203.0.113.0/24"], "limits": {"second": 99}, "ends": MIDNIGHT, "budget_usd": 1});
    let lift = weir.post("/v1/lifts", lift).await.ok()["id"].clone();
    let mut reader = Reader::at_end(&weir).await;

    weir.report(json!({"id": "1", "ip": "203.0.113.7", "usd": 1})).await;
    reader.until("/budgets", json!({"service_until": null, "lifts": [lift]})).await;
    weir.report(json!({"id": "2", "client": "acme", "usd": 2})).await;
    reader.until("/budgets/service_until", json!(MIDNIGHT)).await;
    weir.patch("/v1/settings", json!({"daily_budget_usd": 4, "reason": "a test"})).await.ok();
    reader.until("/budgets/service_until", Value::Null).await;
}

#[tokio::test]
async fn a_refund_is_a_reset_that_says_what_is_still_used() {
    for backend in [Backend::Sqlite, Backend::Fleet] {
        let weir = running(Stores::new(backend).await).await;
        weir.limit_client("acme", daily(3)).await;
        let mut reader = Reader::at_end(&weir).await;
        weir.allowed(3, json!({"client": "acme"})).await;
        reader.until(SPENT, spent(3)).await;

        weir.report(json!({"id": "r", "client": "acme", "refund": true, "calls": 1})).await;
        let page = reader.until("/clients/0/reset_to", spent(2)).await;
        assert_eq!(page.pointer(SPENT), Some(&json!([])));
        assert_eq!(page["clients"][0]["resets"], json!({"day": "2027-03-09T12:00:00Z"}));

        weir.post("/v1/clients/acme/reset", json!({})).await.ok();
        let page = reader.until("/clients/0/resets/day", json!("2027-03-09T12:00:00.001Z")).await;
        assert_eq!(page["clients"][0].get("reset_to"), None);
    }
}

#[tokio::test]
async fn a_refund_is_announced_even_if_weir_stopped_before_saying_so() {
    let weir = running(Stores::new(Backend::Sqlite).await).await;
    weir.limit_client("acme", daily(3)).await;
    let mut reader = Reader::at_end(&weir).await;
    weir.allowed(3, json!({"client": "acme"})).await;
    reader.until(SPENT, spent(3)).await;
    let silent = Weir::with(weir.stop().await, |_| {}).await;
    silent.report(json!({"id": "r", "client": "acme", "refund": true, "calls": 1})).await;

    let weir = running(silent.stop().await).await;
    Reader { api: weir.api.clone(), ..reader }.until("/clients/0/reset_to", spent(2)).await;
}

#[tokio::test]
async fn a_refund_frees_the_budgets_of_the_service_and_of_a_lift() {
    let weir = running(Stores::new(Backend::Sqlite).await).await;
    weir.patch("/v1/settings", json!({"daily_budget_usd": 1})).await.ok();
    let lift = json!({"networks": ["203.0.113.0/24"], "limits": {"second": 99}, "ends": MIDNIGHT, "budget_usd": 1});
    let lift = weir.post("/v1/lifts", lift).await.ok()["id"].clone();
    let mut reader = Reader::at_end(&weir).await;
    weir.report(json!({"id": "1", "ip": "203.0.113.7", "usd": 1})).await;
    reader.until("/budgets", json!({"service_until": MIDNIGHT, "lifts": [lift]})).await;
    weir.report(json!({"id": "2", "ip": "203.0.113.7", "usd": "0.5", "refund": true})).await;
    reader.until("/budgets", json!({"service_until": null, "lifts": []})).await;
}

#[tokio::test]
async fn a_client_is_as_the_manual_shows_it() {
    let weir = running(Stores::new(Backend::Sqlite).await).await;
    weir.put("/v1/clients/acme", json!({})).await.ok();
    let key = weir.post("/v1/clients/acme/keys", json!({"expires": "2027-06-01"})).await.ok();
    weir.check(json!({"key": key["key"]})).await;
    let mut reader = Reader::at_end(&weir).await;
    weir.post("/v1/clients/acme/reset", json!({"limit": "day"})).await.ok();
    reader.until("/clients/0/resets/day", json!("2027-03-09T12:00:00Z")).await;

    weir.at("2027-03-09T12:01:00Z");
    weir.report(json!({"id": "1", "key": key["key"], "usd": "5.5"})).await;
    let page = reader.until("/clients/0/spent/0/used", json!("5.5")).await;
    let shown = block("docs/feed.md", "sha256").replace("key_1a4b2", key["id"].as_str().unwrap()).replace("9f86d0", "");
    assert_abridges(&shown, &page["clients"][0]);
}
