//! The requests and answers that the manual shows.

use serde_json::{Value, json};

use crate::support::manual::{assert_abridges, block, blocks, json_in, page};
use crate::support::{Weir, pick};

#[tokio::test]
async fn each_command_gets_the_answer_shown() {
    let weir = Weir::start().await;
    let blocks = blocks("docs/http.md");
    let ((_, set_up), steps) = blocks.split_first().unwrap();
    assert!(!steps.is_empty());
    for step in steps.chunks(2) {
        let [(_, command), (_, shown)] = step else { panic!("no answer is shown for {step:?}") };
        assert_abridges(shown, &weir.answer_to(&format!("{set_up}{command}")).await);
    }
}

#[tokio::test]
async fn the_readmes_check_gets_the_very_answer_shown() {
    let weir = Weir::start().await;
    let token = weir.as_role("backend").await.token;
    let answer = weir.answer_to(&format!("TOKEN={token}\n{}", block("README.md", "/v1/check"))).await;
    assert_eq!(answer, json_in(&block("README.md", r#""allowed""#)));
}

#[tokio::test]
async fn tokens_are_made_and_a_revoked_one_lists_what_lives_on() {
    let weir = Weir::start().await;
    let made = weir.answer_to(&block("docs/access.md", "/v1/tokens")).await;
    let backend = weir.with_token(made["token"].as_str().unwrap());
    assert_eq!(backend.check(json!({"client": "acme"})).await["allowed"], true);

    let provisioner = block("docs/access.md", "provisioner");
    let made = weir.post("/v1/tokens", json_in(&provisioner)).await.ok();
    assert_abridges(&provisioner.replace("2028-01-01", "2028-01-01T00:00:00Z"), &made);

    let maker = weir.post("/v1/tokens", json!({"name": "maker", "role": "admin"})).await.ok();
    let as_maker = weir.with_token(maker["token"].as_str().unwrap());
    let spare = as_maker.post("/v1/tokens", json!({"name": "spare", "role": "backend"})).await.ok();
    let revoked = weir.delete(&format!("/v1/tokens/{}", maker["id"].as_str().unwrap())).await.ok();
    assert_abridges(&block("docs/access.md", "lives_on").replace("token_1", spare["id"].as_str().unwrap()), &revoked);
}

#[tokio::test]
async fn a_source_is_listed_with_its_rejections() {
    let weir = Weir::start().await;
    let misspelt = json!({"id": "1", "source": "edge-3", "client": "acme", "dollars": 1});
    for (time, count) in [("2027-03-08T12:00:00Z", 10), ("2027-03-09T12:00:00Z", 2)] {
        weir.at(time);
        weir.report(Value::Array(vec![misspelt.clone(); count])).await;
    }
    assert_abridges(&block("docs/alerts.md", "edge-3"), &weir.get("/v1/sources").await.ok());
}

#[tokio::test]
async fn a_month_is_billed_and_then_refunded_in_part() {
    let weir = Weir::start().await;
    let acme = json!({"name": "Acme", "tier": "pro", "metadata": {"crm": "4821"}, "reason": "a test"});
    weir.put("/v1/clients/acme", acme).await.ok();
    weir.report(json!([
        {"id": "1", "client": "acme", "calls": 100_300},
        {"id": "2", "client": "acme", "model": "gpt-4o", "usd": "41.2"},
    ]))
    .await;
    let bill = block("docs/billing.md", "/v1/billing");
    assert_abridges(&block("docs/billing.md", "final_at"), &weir.answer_to(&bill).await);

    assert_eq!(weir.answer_to(&block("docs/billing.md", "/refunds")).await["usd"], "1.2");
    assert_eq!(weir.answer_to(&bill).await["lines"][0]["usd"], "40");
}

#[tokio::test]
async fn a_client_gets_its_own_terms_and_credits() {
    let weir = Weir::start().await;
    weir.put("/v1/clients/acme", json!({"tier": "pro", "reason": "a test"})).await.ok();
    let client = weir.answer_to(&block("docs/customers.md", "PATCH")).await;
    assert_eq!(pick(&json!([client]), &["renews", "metadata"]), json!([[15, {"crm": "4821"}]]));
    assert_eq!(weir.limit(json!({"client": "acme"}), "month").await["max"], 500_000);

    let grant = weir.answer_to(&block("docs/customers.md", "/credits")).await;
    assert_eq!(pick(&json!([grant]), &["left", "state"]), json!([["20", "active"]]));
}

#[tokio::test]
async fn usage_is_priced_and_quoted() {
    let weir = Weir::start().await;
    weir.report(json_in(&block("docs/prices.md", r#""usage""#))).await;
    let usage = weir.get("/v1/usage?client=acme").await.ok();
    let cost = usage["total"]["usd"].as_str().unwrap();
    assert!(page("docs/prices.md").contains(&format!("That costs ${cost}. ")), "it costs {cost}");

    let events = json!([
        {"id": "1", "client": "acme", "model": "gpt-4o", "input_tokens": 10_000, "output_tokens": 1000},
        {"id": "", "client": "acme", "calls": 1},
    ]);
    assert_eq!(weir.post("/v1/quotes", events).await.ok(), json_in(&block("docs/feed.md", r#""error""#)));
}

#[tokio::test]
async fn a_price_is_set_by_the_million_and_a_file_of_prices_is_tried() {
    let weir = Weir::start().await;
    let price = weir.patch("/v1/prices/demo", json_in(&block("docs/prices.md", "input_per_million"))).await.ok();
    for (rate, per_token) in [
        ("input_cost_per_token", "0.000003"),
        ("output_cost_per_token", "0.000015"),
        ("cache_read_input_token_cost", "0.0000003"),
        ("cache_creation_input_token_cost", "0.00000375"),
        ("input_cost_per_token_above_200k_tokens", "0.000006"),
    ] {
        assert_eq!(price[rate], per_token, "{rate}");
    }

    weir.write_file("model_prices_and_context_window.json", r#"{"demo-large": {"input_cost_per_token": 0.000003}}"#);
    let tried = weir.answer_to(&block("docs/prices.md", "--data-binary")).await;
    assert_eq!(pick(&json!([tried]), &["added", "dry_run"]), json!([[["demo-large"], true]]));
}

#[tokio::test]
async fn an_mcp_call_costs_its_queries() {
    let weir = Weir::start().await;
    let (_, key) = weir.issue_key("acme").await;
    let check = json_in(&block("docs/mcp.md", "tools/call").replace('…', &key));
    assert_eq!(weir.check(check).await["allowed"], true);
    assert_eq!(weir.limit(json!({"key": key}), "day").await["used"], 2);
}

#[tokio::test]
async fn the_ietf_headers_are_as_shown() {
    let weir = Weir::start().await;
    let day = json!({"name": "day", "meter": "calls", "window": "day", "max": 100});
    let minute = json!({"name": "minute", "meter": "calls", "window": "bucket", "seconds": 60, "max": 6});
    let tier = json!({"contract": "standard", "limits": [day, minute], "reason": "a test"});
    weir.put("/v1/tiers/plain", tier).await.ok();
    weir.put("/v1/clients/acme", json!({"tier": "plain", "reason": "a test"})).await.ok();
    let decision = weir.check(json!({"client": "acme", "units": 2})).await;
    for line in block("docs/limits.md", "ratelimit-policy").lines() {
        let (name, value) = line.split_once(": ").unwrap();
        assert_eq!(decision["headers"][name], value);
    }
}
