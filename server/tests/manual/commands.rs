//! The command lines and files that the manual shows.

use serde_json::{Value, json};
use weir_control::Clock;
use weir_engine::Span;

use crate::access::operator;
use crate::support::manual::{block, json_in, reads_as};
use crate::support::{Backend, Stores, Weir, catalogue_file, pick};

const CLI: &str = "docs/cli.md";

fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(json_in).collect()
}

#[tokio::test]
async fn lifts_are_added_extended_given_a_budget_and_revoked() {
    let weir = Weir::start().await;
    // The command counts `--for` from its own clock.
    weir.clock.set(Clock::default().now());
    let next_week = (weir.clock.now() + Span::days(7)).to_string();
    let script = block(CLI, "weir lift add").replace("2027-03-14T20:00Z", &next_week);
    let (adding, changing) = script.split_at(script.find("weir lift extend").unwrap());
    weir.put("/v1/clients/acme", json!({})).await.ok();
    weir.shell(adding).await;

    let lift_noted = async |note: &str| {
        let lifts = weir.get("/v1/lifts").await.ok();
        lifts.as_array().unwrap().iter().find(|lift| lift["note"] == note).unwrap().clone()
    };
    let venue = lift_noted("Spring hackathon").await;
    weir.clock.advance(Span::SECOND);
    weir.shell(&changing.replace("lift_1a2cff6c8a90", venue["id"].as_str().unwrap())).await;
    let lifts = json!([lift_noted("Spring hackathon").await, lift_noted("").await]);
    assert_eq!(
        pick(&lifts, &["limits", "budget_usd", "state"]),
        json!([[{"second": 200}, "200", "ended"], [{"budget": "50"}, null, "active"]])
    );
}

#[tokio::test]
async fn a_client_is_set_up_granted_credits_and_erased() {
    let weir = Weir::start().await;
    let printed = weir.shell(&block(CLI, "weir client set")).await;
    for words in ["500000", "wk_", "ann", "usd: 20 left", "Erased, with 1 key"] {
        assert!(printed.contains(words), "no {words:?} in {printed}");
    }
    assert_eq!(weir.get("/v1/clients/acme").await.status, 404);
}

#[tokio::test]
async fn a_dry_run_of_apply_prints_what_is_shown() {
    let weir = Weir::start().await;
    let mut consumer = weir.get("/v1/policy").await.ok()["tiers"]["consumer"].take();
    consumer["limits"][2]["max"] = "8".into();
    weir.write_file("policy.json", &json!({"tiers": {"consumer": consumer}}).to_string());

    let session = block(CLI, "$ weir apply");
    let (command, shown) = session.trim_start_matches("$ ").split_once('\n').unwrap();
    let printed = weir.shell(command).await;
    assert!(reads_as(shown, &printed), "{printed}");
}

#[tokio::test]
async fn the_sheet_is_imported_with_both_keys_and_its_balance() {
    let weir = Weir::start().await;
    weir.write_file("clients.csv", &block(CLI, "month_calls"));
    weir.shell("weir import clients.csv").await;
    for key in ["live_0123456789abcdefghij", "live_jihgfedcba9876543210"] {
        assert_eq!(weir.limit(json!({"key": key}), "month").await["used"], 12_345);
    }
}

#[tokio::test]
async fn each_line_of_the_replay_is_answered() {
    let weir = Weir::start().await;
    weir.write_file("calls.jsonl", &block(CLI, r#"{"at""#));
    let answers = json_lines(&weir.shell("weir replay calls.jsonl").await);
    let [check, event, status, credits] = &answers[..] else { panic!("{answers:?}") };
    assert_eq!(check["allowed"], true);
    assert_eq!(event["accepted"], 1);
    assert_eq!(pick(&status["limits"], &["used"]), json!([[1], [1], ["1.25"]]));
    assert_eq!(credits["accepted"], 1);
}

#[tokio::test]
async fn the_environment_overrides_the_limits_that_it_names() {
    let weir = Weir::start().await;
    let status = |client: &str| json!({"at": "2027-03-09T12:00:00Z", "status": {"client": client}});
    weir.write_file("calls.jsonl", &format!("{}\n{}\n", status("acme"), status("lifted")));
    weir.write_file("policy.json", r#"{"clients": {"lifted": {"tier": "read-uplift"}}}"#);
    let settings = block("docs/limits.md", "MCP_RATE_LIMITS_JSON");
    let answers =
        json_lines(&weir.shell(&format!("set -a\n{settings}weir replay --policy policy.json calls.jsonl")).await);
    assert_eq!(pick(&answers[0]["limits"], &["max"]), json!([[120], [10_000], ["25"]]));
    assert_eq!(pick(&answers[1]["limits"], &["max"]), json!([[90]]));
}

#[tokio::test]
async fn a_hackathon_goes_from_its_form_to_its_sponsors_report() {
    let weir = Weir::start().await;
    weir.write_file("teams.txt", "Otters\nBeavers\n");
    let printed = weir.shell(&block("docs/hackathons.md", "weir hackathon add")).await;
    assert!(printed.contains("$600.00") && printed.contains("until 2027-03-14T19:00:00Z"), "{printed}");
    assert_eq!(weir.shell("cat keys.csv").await.matches(",wk_").count(), 2);
    let report = weir.shell("cat sponsor.csv").await;
    for team in ["Beavers", "Otters", "Stoats"] {
        assert!(report.contains(&format!("Spring Hack,{team},20,")), "{report}");
    }
}

/// The block's other command fetches the published file, which no test may.
#[tokio::test]
async fn a_catalogue_at_hand_is_loaded() {
    let weir = Weir::start().await;
    weir.write_file("data.json", &catalogue_file("2099-01-01", 2).to_string());
    let commands = block("docs/prices.md", "weir prices update");
    weir.shell(commands.lines().find(|line| line.starts_with("weir prices update data.json")).unwrap()).await;
    assert_eq!(weir.get("/v1/catalogue").await.ok()["loaded"]["date"], "2099-01-01");
}

#[tokio::test]
async fn a_backup_is_taken_and_moved_to_postgresql() {
    let weir = Weir::start().await;
    weir.allowed(3, json!({"client": "acme"})).await;
    let backup = block("docs/install.md", "sudo weir backup");
    let backup = backup.replace("sqlite:///var/lib/weir/weir.db", &weir.stores.database_url);
    weir.shell(&backup.replace("sudo ", "").replace("/root/", "")).await;

    // This stands in for the block's `createdb`, and the server below for its `weir serve`.
    let postgres = Stores::new(Backend::Postgres).await;
    let moving = block(CLI, "weir move --to").replace("postgres://weir@localhost/weir", &postgres.database_url);
    let moving = moving.lines().find(|line| line.starts_with("weir move")).unwrap();
    weir.shell(&format!("WEIR_DATABASE_URL=sqlite://weir-backup.db {moving}")).await;
    let moved = Weir::with(postgres, |_| {}).await;
    assert_eq!(moved.get("/v1/usage").await.ok()["total"]["calls"], 3);
}

#[tokio::test]
async fn an_operator_gets_a_link_to_recover_with() {
    let weir = Weir::start().await;
    operator(&weir, "NAME", "admin").await;
    let printed = weir.shell(&block("docs/access.md", "weir operator recover NAME")).await;
    assert!(printed.contains("/join?token="), "{printed}");
}
