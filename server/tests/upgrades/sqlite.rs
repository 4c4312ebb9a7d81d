//! The SQLite databases of 0.1.0 and 0.2.0.
//!
//! That of 0.1.0 is half folded and half in the journal. That of 0.2.0 is as a crash left it, with a spool.

use serde_json::{Value, json};

use crate::cli::{command, finish};
use crate::support::{Backend, Stores, Weir};

const KEY: &str = "the-fixtures-imported-key";

pub async fn copy_of_0_1_0() -> Stores {
    copy(&[("weir.db", include_bytes!("../fixtures/0.1.0.sqlite"))]).await
}

pub async fn copy_of_0_2_0() -> Stores {
    let database = include_bytes!("../fixtures/0.2.0.sqlite");
    let spool = include_bytes!("../fixtures/0.2.0.sqlite-checks");
    copy(&[("weir.db", database), ("weir.db-checks", spool)]).await
}

pub async fn copy(files: &[(&str, &[u8])]) -> Stores {
    let stores = Stores::new(Backend::Sqlite).await;
    for (name, bytes) in files {
        std::fs::write(stores.folder.path().join(name), bytes).unwrap();
    }
    stores
}

pub async fn assert_0_1_0_is_whole(stores: Stores) {
    let weir = Weir::with(stores, |_| {}).await;
    let status = weir.post("/v1/status", json!({"key": KEY})).await.ok();
    let limits = status["limits"].as_array().unwrap().iter();
    let taken: Value = limits.map(|limit| json!([limit["name"], limit["used"], limit["held"]])).collect();
    assert_eq!(taken, json!([["burst", 18, 0], ["minute", 18, 0], ["month", 18, 0], ["budget", "0.5", "1"]]));
    assert_eq!(weir.limit(json!({"ip": "203.0.113.7"}), "second").await["remaining"], 140);
    assert_eq!(
        weir.get("/v1/usage").await.ok()["total"],
        json!({"calls": 118, "refused": 10, "tokens": 500, "usd": "0.5", "estimated_usd": "0", "uses": 1})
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

pub async fn assert_0_2_0_is_whole(stores: Stores) {
    let weir = Weir::with(stores, |_| {}).await;
    assert_eq!(weir.limit(json!({"client": "acme"}), "budget").await["held"], "3");
    let line = &weir.get("/v1/spend").await.ok()["lines"][0];
    assert_eq!([&line["id"], &line["calls"], &line["usd"]], [&json!("acme"), &json!(5), &json!("1")]);
    let event = |id: usize| json!({"id": id.to_string(), "source": "edge", "client": "acme", "usd": "0.01"});
    let receipt = weir.report((0..101).map(event).collect()).await;
    assert_eq!(receipt, json!({"accepted": 1, "duplicates": 100, "rejected": []}));
}

#[tokio::test]
async fn that_of_0_1_0_opens_whole() {
    assert_0_1_0_is_whole(copy_of_0_1_0().await).await;
}

#[tokio::test]
async fn the_event_ids_of_0_1_0_are_forgotten_after_eight_days() {
    let weir = Weir::with(copy_of_0_1_0().await, |_| {}).await;
    let event = json!({"id": "folded", "source": "edge", "key": KEY, "model": "large", "input_tokens": 250});
    for (time, stored) in [("2027-03-17T11:59:59Z", 2), ("2027-03-17T12:00:00Z", 0)] {
        weir.at(time);
        weir.control.meter().forget_event_ids().await.unwrap();
        let rows = sqlx::query_scalar::<_, i64>("SELECT COALESCE(SUM(LENGTH(body)) / 32, 0) FROM id_pages");
        assert_eq!(rows.fetch_one(weir.control.store().read()).await.unwrap(), stored);
        assert_eq!(weir.report(event.clone()).await["duplicates"], stored / 2);
    }
}

#[tokio::test]
async fn that_of_0_1_0_moves_whole_to_a_fleet() {
    assert_0_1_0_is_whole(moved_to_a_fleet(copy_of_0_1_0().await).await).await;
}

#[tokio::test]
async fn that_of_0_2_0_opens_whole_with_its_spool() {
    assert_0_2_0_is_whole(copy_of_0_2_0().await).await;
}

#[tokio::test]
async fn that_of_0_2_0_moves_whole_to_a_fleet() {
    assert_0_2_0_is_whole(moved_to_a_fleet(copy_of_0_2_0().await).await).await;
}

#[tokio::test]
async fn both_are_backed_up_whole_before_any_server_has_upgraded_them() {
    let old = copy_of_0_1_0().await;
    assert_0_1_0_is_whole(backup_of(&old).await).await;
    assert_0_1_0_is_whole(old).await;

    let old = copy_of_0_2_0().await;
    assert_0_2_0_is_whole(backup_of(&old).await).await;
    assert_0_2_0_is_whole(old).await;
}

pub async fn moved_to_a_fleet(old: Stores) -> Stores {
    let new = Stores::new(Backend::Fleet).await;
    finish(command(&["move", "--database-url", &old.database_url, "--to", &new.database_url])).await.ok();
    new
}

async fn backup_of(old: &Stores) -> Stores {
    let copy = Stores::new(Backend::Sqlite).await;
    let mut backup = command(&["backup", "--database-url", &old.database_url]);
    backup.arg(copy.folder.path().join("weir.db"));
    finish(backup).await.ok();
    copy
}
