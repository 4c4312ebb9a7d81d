//! Local mode: what it learns from the feed, and what it reports.

use serde_json::{Value, json};
use weir_client::{Check, Local, Reason};

use super::{acme, builder, check, daily, ready, service, used};
use crate::support::{Weir, eventually};

fn allowed(local: &Local, count: usize, check: &Check) -> usize {
    (0..count).filter(|_| local.check_now(check).unwrap().allowed).count()
}

/// Waits until the replicas have every change so far, by making one more that they can be asked about for free.
async fn caught_up(weir: &Weir, replicas: &[&Local]) {
    let free = check(json!({"key": weir.issue_key("marker").await.1, "units": 0}));
    let know_it = async || replicas.iter().all(|local| allowed(local, 1, &free) == 1).then_some(());
    eventually("the replicas catch up", know_it).await;
}

/// Waits until the feed says this, and the replica has heard it.
async fn announced(weir: &Weir, local: &Local, is_said: impl Fn(&Value) -> bool) {
    eventually("the feed says so", async || is_said(&weir.get("/v1/enforcement").await.ok()).then_some(())).await;
    caught_up(weir, &[local]).await;
}

fn something_is_spent(feed: &Value) -> bool {
    feed["clients"].as_array().unwrap().iter().any(|client| client["spent"] != json!([]))
}

#[tokio::test]
async fn it_answers_as_weir_does() {
    let weir = service().await;
    weir.put("/v1/clients/plan", json!({"tier": "free"})).await.ok();
    let ((_, key), (old_id, old)) = (weir.issue_key("acme").await, weir.issue_key("plan").await);
    let new = weir.post(&format!("/v1/clients/plan/keys/{old_id}/rotate"), json!({})).await.ok()["key"].clone();
    weir.post("/v1/blocks", json!({"tool": "drop", "ends": "2027-03-10"})).await.ok();
    let lift = json!({"networks": ["203.0.113.0/24"], "limits": {"second": 15}, "ends": "2027-03-10"});
    weir.post("/v1/lifts", lift).await.ok();
    let local = ready(builder(&weir).await).await;

    for asked in [
        json!({"key": key}),
        json!({"key": old}),
        json!({"key": new, "units": 7}),
        json!({"client": "new", "tool": "drop"}),
        json!({"ip": "203.0.113.7"}),
        json!({"ip": "2001:db8::1", "queries": ["a", "b", "a"]}),
    ] {
        for _ in 0..25 {
            let decision = local.check_now(&check(asked.clone())).unwrap();
            assert_eq!(json!(decision), weir.check(asked.clone()).await, "{asked}");
        }
    }
}

#[tokio::test]
async fn a_lift_is_on_from_its_start_to_its_end_with_a_restart_inside() {
    let weir = service().await;
    let (starts, ends) = ("2027-03-10T09:00:00Z", "2027-03-10T17:00:00Z");
    let lift = json!({"networks": "203.0.113.7", "limits": {"second": 15}, "starts": starts, "ends": ends});
    weir.post("/v1/lifts", lift).await.ok();
    for moments in [[("2027-03-10T08:59:59Z", 10), (starts, 15)], [("2027-03-10T16:59:59Z", 15), (ends, 10)]] {
        let local = ready(builder(&weir).await).await;
        for (time, wanted) in moments {
            weir.at(time);
            assert_eq!(allowed(&local, 30, &check(json!({"ip": "203.0.113.7"}))), wanted, "at {time}");
        }
    }
}

#[tokio::test]
async fn many_calls_become_few_events_each_in_its_own_period() {
    let weir = service().await;
    weir.limit_client("acme", daily(600)).await;
    let search = check(json!({"key": weir.issue_key("acme").await.1, "tool": "search", "units": 2}));
    let local = ready(builder(&weir).await).await;
    weir.at("2027-03-09T23:59:59Z");
    assert_eq!(allowed(&local, 500, &search), 300);
    weir.at("2027-03-10T00:00:00Z");
    assert_eq!(allowed(&local, 5, &search), 5);

    assert_eq!(local.unsent_events(), 2);
    local.shutdown().await.unwrap();
    assert_eq!((local.unsent_events(), used(&weir, "day").await), (0, json!(10)));
    let usage = weir.get("/v1/usage?client=acme&from=2027-03-09&to=2027-03-10&step=day").await.ok();
    assert_eq!([&usage["total"]["calls"], &usage["total"]["refused"]], [600, 200]);
}

#[tokio::test]
async fn usage_is_sent_by_itself_and_when_the_last_handle_is_dropped() {
    let weir = service().await;
    let eager = ready(builder(&weir).await.report_every(std::time::Duration::from_millis(10))).await;
    allowed(&eager, 2, &acme());
    allowed(&ready(builder(&weir).await).await, 3, &acme());
    eventually("both report", async || (used(&weir, "day").await == 5).then_some(())).await;
}

#[tokio::test]
async fn replicas_share_a_quota_and_hear_of_raises_lifts_and_resets() {
    let weir = service().await;
    weir.limit_client("acme", daily(10)).await;
    let (one, two) = (ready(builder(&weir).await).await, ready(builder(&weir).await).await);
    assert_eq!([allowed(&one, 6, &acme()), allowed(&two, 4, &acme())], [6, 4]);
    tokio::try_join!(one.flush(), two.flush()).unwrap();
    announced(&weir, &two, something_is_spent).await;
    for local in [&two, &ready(builder(&weir).await).await] {
        let refusal = local.check_now(&acme()).unwrap();
        assert_eq!((refusal.reason, refusal.retry_after), (Some(Reason::QuotaExceeded), Some(43_200)));
    }

    let lift = json!({"networks": ["203.0.113.0/24"], "tiers": ["acme"], "limits": {"day": 12}, "ends": "2027-03-10"});
    weir.post("/v1/lifts", lift).await.ok();
    caught_up(&weir, &[&two]).await;
    assert_eq!(allowed(&two, 9, &check(json!({"client": "acme", "ip": "203.0.113.7"}))), 2);
    weir.limit_client("acme", daily(15)).await;
    caught_up(&weir, &[&two]).await;
    assert_eq!(allowed(&two, 9, &acme()), 3);

    // A reset frees the replica once, however often the client is sent again.
    for _ in 0..2 {
        weir.post("/v1/clients/acme/reset", json!({})).await.ok();
        caught_up(&weir, &[&two]).await;
        assert_eq!(allowed(&two, 20, &acme()), 15);
        weir.issue_key("acme").await;
        caught_up(&weir, &[&two]).await;
        assert_eq!(allowed(&two, 1, &acme()), 0);
    }
}

#[tokio::test]
async fn a_spent_key_leaves_the_clients_other_keys_alone_until_the_service_budget_goes() {
    let weir = service().await;
    let ((spent_id, spent), (_, other)) = (weir.issue_key("acme").await, weir.issue_key("acme").await);
    let local = ready(builder(&weir).await).await;
    let limit_on = |key: &str| local.check_now(&check(json!({"key": key}))).unwrap().limit;
    weir.report(json!({"id": "1", "key_id": spent_id, "usd": 5})).await;
    announced(&weir, &local, something_is_spent).await;
    assert_eq!([limit_on(&spent), limit_on(&other)], [Some("budget".into()), None]);

    weir.patch("/v1/settings", json!({"daily_budget_usd": 5})).await.ok();
    announced(&weir, &local, |feed| feed["budgets"]["service_until"].is_string()).await;
    assert_eq!(limit_on(&other).unwrap(), "service-budget");
    weir.at("2027-03-10T00:00:00Z");
    assert_eq!([limit_on(&spent), limit_on(&other)], [None, None]);
}

#[tokio::test]
async fn a_policy_of_several_pages_arrives_whole() {
    let weir = service().await;
    let early = ready(builder(&weir).await).await;
    let clients: Value = (0..2500).map(|number| (format!("c{number}"), json!({"tier": "bulk"}))).collect();
    weir.patch("/v1/policy", json!({"tiers": {"bulk": {"limits": daily(1)}}, "clients": clients})).await.ok();
    // Now the tier comes after its clients.
    weir.put("/v1/tiers/bulk", json!({"limits": daily(2)})).await.ok();
    caught_up(&weir, &[&early]).await;
    for local in [early, ready(builder(&weir).await).await] {
        let each = (0..2500).map(|number| allowed(&local, 3, &check(json!({"client": format!("c{number}")}))));
        assert_eq!(each.sum::<usize>(), 5000);
    }
}

#[tokio::test]
async fn an_observe_token_refuses_nothing() {
    let weir = service().await;
    weir.limit_client("acme", daily(0)).await;
    let made = weir.post("/v1/tokens", json!({"name": "trial", "role": "backend", "observe": true})).await.ok();
    let local = ready(weir_client::Weir::builder(&weir.url, made["token"].as_str().unwrap())).await;
    let decision = local.check_now(&acme()).unwrap();
    assert_eq!((decision.allowed, decision.would_refuse), (true, Some(Reason::Blocked)));
}
