use serde_json::json;
use weir_engine::policy::Override;
use weir_engine::{Invalid, Policy};

use crate::world::*;

const JSON: &str = "MCP_RATE_LIMITS_JSON";

fn read(variables: &[(&str, &str)]) -> Result<Vec<Override>, Invalid> {
    let variables = variables.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
    Override::parse(&Policy::shipped(), &variables)
}

#[test]
fn both_kinds_set_the_limits_that_they_name() {
    let all =
        r#"{"tiers":{"consumer":{"per_minute_calls":120,"daily_tool_calls":10000,"daily_cost_limit_dollars":25}}}"#;
    let pro = r#"{"tiers":{"pro":{"per_minute_calls":"7"}}}"#;
    for (variables, wanted) in [
        (&[(JSON, all)][..], "consumer.budget=25 consumer.day=10000 consumer.minute=120"),
        (&[(JSON, pro)], "pro.minute=7"),
        (&[(JSON, " "), ("PATH", "x")], ""),
        (&[("WEIR_LIMIT__READ_UPLIFT__SECOND", "90")], "read-uplift.second=90"),
        (&[("WEIR_LIMIT__CONSUMER__BUDGET", " $7.50\r")], "consumer.budget=7.5"),
        (&[(JSON, pro), ("WEIR_LIMIT__PRO__MINUTE", "0")], "pro.minute=0"),
    ] {
        let found = read(variables).unwrap().into_iter().map(|it| format!("{}.{}={}", it.tier, it.limit, it.max));
        assert_eq!(Vec::from_iter(found).join(" "), wanted);
    }
}

#[test]
fn an_override_is_enforced_but_not_stored_and_outlasts_an_edit() {
    let mut world = World::shipped();
    world.replay.policy.set_overrides(read(&[("WEIR_LIMIT__ANONYMOUS__SECOND", "3")]).unwrap());
    assert_eq!(world.passes(20, from("203.0.113.1")), 3);
    assert_eq!(world.policy().tier("anonymous").unwrap().stored.limits[0].amount(), 10);
    world.apply(json!({"tiers": {"anonymous": {"limits": [limit("second 15 calls bucket/1")]}}}));
    assert_eq!(world.passes(20, from("203.0.113.2")), 3);
    world.lift(json!({"networks": ["203.0.113.3"], "limits": {"second": 5}}));
    assert_eq!(world.passes(20, from("203.0.113.3")), 5);
    world.replay.policy.set_overrides(Vec::new());
    assert_eq!(world.passes(20, from("203.0.113.4")), 15);
}

#[test]
fn a_bad_override_names_its_variable_and_cause() {
    for (variable, value, path, cause) in [
        (JSON, "{tiers}", "", "not valid JSON"),
        (JSON, r#"{"consumer":{}}"#, ".consumer", "not a known field"),
        (JSON, r#"{"tiers":{"gold":{}}}"#, ".tiers.gold", "no such tier"),
        (JSON, r#"{"tiers":{"pro":{"per_minute":1}}}"#, ".tiers.pro.per_minute", "not a known field"),
        (JSON, r#"{"tiers":{"pro":{"per_minute_calls":-1}}}"#, ".tiers.pro.per_minute_calls", "negative"),
        (JSON, r#"{"tiers":{"pro":{"daily_tool_calls":1}}}"#, ".tiers.pro.daily_tool_calls", "no limit named day"),
        ("WEIR_LIMIT__PRO__DAY", "1", "", "WEIR_LIMIT__PRO__MONTH"),
        ("WEIR_LIMIT__PRO__MINUTE", "", "", "blank"),
        ("WEIR_LIMIT__PRO__MINUTE", "1.5", "", "whole number"),
    ] {
        assert_invalid(read(&[(variable, value)]), &format!("{variable}{path}"), cause);
    }
}
