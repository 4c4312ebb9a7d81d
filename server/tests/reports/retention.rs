//! Each thing is there on the last day that it is promised for, and is gone afterwards.

use serde_json::{Value, json};

use crate::support::{Weir, pick};

async fn prune_at(weir: &Weir, time: &str) {
    weir.control.meter().fold().await.unwrap();
    weir.at(time);
    weir.control.reports.prune_history().await.unwrap();
    weir.control.meter().forget_estimates().await.unwrap();
}

async fn total(weir: &Weir, step: &str) -> Value {
    weir.get(&format!("/v1/usage?client=acme&from=2027-03-01&step={step}")).await.ok()["total"].take()
}

#[tokio::test]
async fn minutes_last_48_hours_and_hours_35_days() {
    let weir = Weir::start().await;
    weir.allowed(2, json!({"client": "acme"})).await;
    for (time, step, calls) in [
        ("2027-03-11T12:00:59Z", "minute", 2),
        ("2027-03-11T12:01:00Z", "minute", 0),
        ("2027-04-13T12:59:59Z", "hour", 2),
        ("2027-04-13T13:00:00Z", "hour", 0),
        ("2027-04-13T13:00:00Z", "day", 2),
    ] {
        prune_at(&weir, time).await;
        assert_eq!(total(&weir, step).await["calls"], calls, "by {step} at {time}");
    }
}

#[tokio::test]
async fn days_overage_and_usage_under_lifts_last_for_good() {
    let weir = Weir::start().await;
    let budget = json!({"name": "budget", "meter": "usd", "window": "month", "max": 1, "on_limit": "overage"});
    weir.limit_client("acme", json!([budget])).await;
    let lift = json!({"client": "acme", "limits": {"budget": 5}, "ends": "2027-04-01", "reason": "a test"});
    let lift = weir.post("/v1/lifts", lift).await.ok();
    weir.report(json!({"id": "1", "client": "acme", "usd": 6})).await;

    prune_at(&weir, "2030-03-09T12:00:00Z").await;
    let weir = weir.restart().await;
    assert_eq!(total(&weir, "day").await["usd"], "6");
    let bill = weir.get("/v1/billing?month=2027-03").await.ok();
    assert_eq!(pick(&bill["lines"], &["used", "overage"]), json!([["6", "1"]]));
    let stats = weir.get(&format!("/v1/lifts/{}/stats", lift["id"].as_str().unwrap())).await.ok();
    assert_eq!(stats["total"]["usd"], "6");
}

/// Two models with no price are used now. One gets a price at `last_moment`, which must put its cost right.
async fn assert_repriced_at(weir: &Weir, last_moment: &str) {
    let event = |model: &str| json!({"id": model, "client": "acme", "model": model, "input_tokens": 200_000});
    weir.report(json!([event("house"), event("never-priced")])).await;
    prune_at(weir, last_moment).await;
    weir.price("house", 3).await;
    weir.control.meter().reprice().await.unwrap();
    assert_eq!(pick(&json!([total(weir, "day").await]), &["usd", "estimated_usd"]), json!([["3.6", "3"]]));
}

#[tokio::test]
async fn an_estimates_tokens_last_until_its_month_is_final() {
    let weir = Weir::start().await;
    weir.at("2027-03-01T00:00:00Z");
    assert_repriced_at(&weir, "2027-04-07T23:59:59Z").await;

    let rows = async || {
        let count = sqlx::query_scalar::<_, i64>("SELECT COUNT(*) FROM estimates");
        count.fetch_one(weir.control.store().read()).await.unwrap()
    };
    assert_ne!(rows().await, 0);
    prune_at(&weir, "2027-06-01T00:00:00Z").await;
    assert_eq!(rows().await, 0);
}

#[tokio::test]
async fn counts_of_rejected_events_last_35_days() {
    let weir = Weir::start().await;
    let misspelt = json!({"id": "1", "source": "edge", "client": "acme", "dollars": 1});
    for (time, rejected) in [("2027-03-09T00:00:00Z", 1), ("2027-04-13T00:00:00Z", 2), ("2027-04-14T00:00:00Z", 2)] {
        weir.at(time);
        weir.report(misspelt.clone()).await;
        assert_eq!(pick(&weir.get("/v1/sources").await.ok(), &["rejected"]), json!([[rejected]]), "at {time}");
    }
}

#[tokio::test]
async fn an_estimates_tokens_last_through_a_month_that_was_made_longer() {
    let weir = Weir::start().await;
    weir.at("2027-03-02T00:00:00Z");
    weir.put("/v1/clients/acme", json!({})).await.ok();
    weir.check(json!({"client": "acme"})).await;
    let client = weir.patch("/v1/clients/acme", json!({"renews": 15, "reason": "a test"})).await.ok();
    assert_eq!(client["month_to"], "2027-04-15T00:00:00Z");
    assert_repriced_at(&weir, "2027-04-21T23:59:59Z").await;
}
