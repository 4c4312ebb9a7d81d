//! Granting credits, and being told before they run out.

use futures_util::future::join_all;
use serde_json::json;

use super::{last_audited, new_alerts, prepaid, why};
use crate::support::{Weir, pick};

on_every_backend!(a_grant_is_reviewed_counts_once_and_is_audited_once);

const CREDITS: &str = "/v1/clients/acme/credits";

async fn a_grant_is_reviewed_counts_once_and_is_audited_once(weir: Weir) {
    let grant = json!({"id": "inv-7", "meter": "usd", "amount": "$20"});
    assert_eq!(weir.post(CREDITS, grant.clone()).await.status, 404);
    weir.limit_client("acme", json!([prepaid(0)])).await;
    let billing = weir.as_role("billing").await;
    billing.post(CREDITS, grant.clone()).await.refused(400, "reason");
    let tried = billing.post(&format!("{CREDITS}?dry_run"), grant.clone()).await.ok();
    assert!(tried["changes"][0]["cost_review"].is_object(), "{tried}");
    assert_eq!(weir.get(CREDITS).await.ok(), json!({"balances": [], "grants": []}));

    let paid = format!("{CREDITS}?reason=paid");
    let answers = join_all((0..4).map(|_| billing.post(&paid, grant.clone()))).await;
    let made = answers.into_iter().map(|answer| answer.ok()).filter(|answer| answer["duplicate"] == false);
    assert_eq!(made.count(), 1);
    billing.post(&paid, json!({"id": "inv-7", "meter": "usd", "amount": 21})).await.refused(409, "id");
    assert_eq!(weir.get("/v1/audit?q=credits.granted").await.ok().as_array().unwrap().len(), 1);
    assert_eq!(last_audited(&weir).await["summary"], "billing granted acme credits of $20.");

    weir.at("2027-03-09T13:00:00Z");
    billing.post(&paid, json!({"id": "trial", "meter": "usd", "amount": 5, "expires": "2027-03-20"})).await.ok();
    weir.report(json!({"id": "1", "client": "acme", "usd": 7})).await;
    let weir = weir.restart().await;
    assert_eq!(weir.post(&paid, grant).await.ok()["duplicate"], true);
    let credits = weir.get(CREDITS).await.ok();
    assert_eq!(credits["balances"], json!([{"meter": "usd", "left": "18", "owed": "0"}]));
    let grants = pick(&credits["grants"], &["id", "left", "state"]);
    assert_eq!(grants, json!([["trial", "0", "spent"], ["inv-7", "18", "active"]]));
    assert_eq!(weir.limit(json!({"client": "acme"}), "spend").await["credits"], "18");
}

/// A grant that expires on 20 March is sent again at `time`.
async fn assert_repeat_is_known_at(time: &str) {
    let weir = Weir::start().await;
    weir.limit_client("acme", json!([prepaid(0)])).await;
    let paid = format!("{CREDITS}?reason=paid");
    let grant =
        |id: &str, usd: u64, expires: &str| json!({"id": id, "meter": "usd", "amount": usd, "expires": expires});
    weir.post(&paid, grant("trial", 5, "2027-03-20")).await.ok();

    weir.at(time);
    weir.control.meter().fold().await.unwrap();
    weir.control.meter().forget_event_ids().await.unwrap();
    let weir = weir.restart().await;
    assert_eq!(weir.post(&paid, grant("trial", 5, "2027-03-20")).await.ok()["duplicate"], true);
    weir.post(&paid, grant("trial", 6, "2027-03-20")).await.refused(409, "id");
    weir.post(&paid, grant("trial", 5, "2029-01-01")).await.refused(409, "id");
    weir.post(&paid, grant("another", 5, "2027-03-20")).await.refused(400, "expires");
    assert_eq!(weir.check(json!({"client": "acme"})).await["allowed"], false);
    assert_eq!(weir.get("/v1/audit?q=credits.granted").await.ok().as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn a_grant_that_is_repeated_after_its_expiry_is_still_a_duplicate() {
    assert_repeat_is_known_at("2027-03-20T00:00:00Z").await;
}

#[tokio::test]
async fn a_grant_that_nothing_draws_on_says_so_and_a_bad_one_names_its_field() {
    let weir = Weir::start().await;
    weir.limit_client("acme", json!([prepaid(0)])).await;
    let unused = weir.post(CREDITS, json!({"meter": "calls", "amount": 100})).await.ok();
    assert!(unused["warning"].as_str().unwrap().contains("no limit on calls"), "{unused}");
    weir.post(CREDITS, json!({"meter": "calls", "amount": "1.5"})).await.refused(400, "amount");
    weir.post(CREDITS, json!({"meter": "calls", "amount": 1, "expires": "2027-03-01"})).await.refused(400, "expires");
}

#[tokio::test]
async fn an_alert_comes_before_credits_run_out_or_expire_and_again_for_the_next_grant() {
    let weir = Weir::start().await;
    weir.limit_client("acme", json!([prepaid(0)])).await;
    let grant = async |id: &str, expires: Option<&str>| {
        let grant = json!({"id": id, "meter": "usd", "amount": 10, "expires": expires, "reason": "paid"});
        weir.post(CREDITS, grant).await.ok();
    };
    let spend = async |id: &str, usd: &str| weir.report(json!({"id": id, "client": "acme", "usd": usd})).await;

    grant("first", None).await;
    spend("1", "7.99").await;
    assert!(new_alerts(&weir).await.is_empty());
    spend("2", "0.01").await;
    assert_eq!(new_alerts(&weir).await, ["acme is running out of credits"]);
    spend("3", "2").await;
    assert_eq!(new_alerts(&weir).await, ["acme has run out of credits"]);
    assert_eq!(weir.get("/v1/alerts?kind=credits").await.ok()["items"][0]["urgent"], true);
    assert_eq!(why(&weir, "acme").await, "Calls from acme are refused: the limit “spend” has no credits left.");

    grant("second", Some("2027-04-09")).await;
    assert!(new_alerts(&weir).await.is_empty());
    weir.at("2027-04-06T00:00:00Z");
    assert_eq!(new_alerts(&weir).await, ["Credits of acme are about to expire"]);
    spend("4", "9").await;
    assert_eq!(new_alerts(&weir).await, ["acme is running out of credits"]);
}

#[tokio::test]
async fn a_grant_that_is_repeated_once_it_is_no_longer_listed_is_still_a_duplicate() {
    assert_repeat_is_known_at("2028-03-20T00:00:00Z").await;
}
