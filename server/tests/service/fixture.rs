//! A database that version 0.1.0 wrote. Every later version must open it whole, so it is never made again.
//!
//! Its first half is folded, and its second is still in the journal.

use serde_json::{Value, json};

use crate::support::{Backend, Stores, Weir, weir_command};

const KEY: &str = "the-fixtures-imported-key";

async fn copy() -> Stores {
    let stores = Stores::new(Backend::Sqlite).await;
    std::fs::write(stores.folder.path().join("weir.db"), include_bytes!("../fixtures/0.1.0.sqlite")).unwrap();
    stores
}

async fn assert_whole(weir: Weir) {
    let status = weir.post("/v1/status", json!({"key": KEY})).await.ok();
    let limits = status["limits"].as_array().unwrap().iter();
    let taken: Value = limits.map(|limit| json!([limit["name"], limit["used"], limit["held"]])).collect();
    assert_eq!(taken, json!([["burst", 18, 0], ["minute", 18, 0], ["month", 18, 0], ["budget", "0.5", "1"]]));
    assert_eq!(weir.limit(json!({"ip": "203.0.113.7"}), "second").await["remaining"], 140);
    assert_eq!(
        weir.get("/v1/usage").await.ok()["total"],
        json!({"calls": 118, "refused": 10, "tokens": 500, "usd": "0.5"})
    );
    let bill = weir.get("/v1/billing?month=2027-03&client=acme").await.ok();
    assert_eq!((&bill["lines"][1]["limit"], &bill["lines"][1]["overage"]), (&json!("month"), &json!(8)));

    for (check, reason) in [
        (json!({"client": "folded"}), "rate_limited"),
        (json!({"client": "journalled"}), "rate_limited"),
        (json!({"client": "late"}), "suspended"),
        (json!({"key": KEY, "tool": "delete"}), "blocked"),
    ] {
        assert_eq!(weir.check(check).await["reason"], reason);
    }
    let event = |id| json!({"id": id, "source": "edge", "key": KEY, "model": "large", "input_tokens": 250});
    let receipt = weir.report(json!([event("folded"), event("journalled"), event("new")])).await;
    assert_eq!(receipt, json!({"accepted": 1, "duplicates": 2, "rejected": []}));
    assert_eq!(weir.limit(json!({"key": KEY}), "budget").await["used"], "0.75");

    assert_eq!(weir.get("/v1/clients").await.ok()["total"], 4);
    assert_eq!(weir.get("/v1/settings").await.ok()["daily_budget_usd"], "100");
    assert_eq!(weir.get("/v1/tokens").await.ok()[0]["role"], "billing");
    assert_eq!(weir.get("/v1/audit?kind=lift").await.ok()[0]["after"]["note"], "Hackathon");
    assert!(weir.get("/v1/invitations").await.text.contains("Spring hackathon"));
    weir.with_token("").post("/v1/session", json!({"name": "admin", "password": "the fixture's password"})).await.ok();
}

#[tokio::test]
async fn it_opens_whole() {
    assert_whole(Weir::with(copy().await, |_| {}).await).await;
}

#[tokio::test]
async fn its_event_ids_are_forgotten_after_eight_days() {
    let weir = Weir::with(copy().await, |_| {}).await;
    let event = json!({"id": "folded", "source": "edge", "key": KEY, "model": "large", "input_tokens": 250});
    for (time, listed) in [("2027-03-17T11:59:59Z", 2), ("2027-03-17T12:00:00Z", 0)] {
        weir.at(time);
        weir.control.forget_event_ids().await.unwrap();
        let rows = sqlx::query_scalar::<_, i64>("SELECT COUNT(*) FROM listed_ids WHERE at < 253370764800000");
        assert_eq!(rows.fetch_one(weir.control.store().read()).await.unwrap(), listed);
        assert_eq!(weir.report(event.clone()).await["duplicates"], listed / 2);
    }
}

#[tokio::test]
async fn it_moves_whole_to_a_fleet() {
    let (old, new) = (copy().await, Stores::new(Backend::Fleet).await);
    let moved = weir_command()
        .args(["move", "--to", &new.database_url])
        .env("WEIR_DATABASE_URL", &old.database_url)
        .output()
        .unwrap();
    assert!(moved.status.success(), "{}", String::from_utf8_lossy(&moved.stderr));
    assert_whole(Weir::with(new, |_| {}).await).await;
}
