//! Limits set from the environment.
#![no_main]

use std::collections::BTreeMap;
use std::sync::LazyLock;

use weir_engine::Policy;
use weir_engine::policy::Override;

const JSON: &str = "MCP_RATE_LIMITS_JSON";

static POLICY: LazyLock<Policy> = LazyLock::new(Policy::shipped);

libfuzzer_sys::fuzz_target!(|text: &str| {
    check(JSON, text);
    check(JSON, &format!(r#"{{"tiers":{{"consumer":{{{text}}}}}}}"#));
    let (name, value) = text.split_once('=').unwrap_or(("CONSUMER__BUDGET", text));
    check(&format!("WEIR_LIMIT__{name}"), value);
});

/// A refusal names the variable. What is read means the same when it is set again as `WEIR_LIMIT__`.
fn check(variable: &str, value: &str) {
    let read =
        |variable: &str, value: &str| Override::parse(&POLICY, &BTreeMap::from([(variable.into(), value.into())]));
    match read(variable, value) {
        Err(invalid) => assert!(invalid.field.starts_with(variable), "{invalid}"),
        Ok(found) => {
            for one in found {
                let variable = format!("WEIR_LIMIT__{}__{}", one.tier, one.limit).to_uppercase().replace('-', "_");
                assert_eq!(read(&variable, &one.max.to_string()), Ok(vec![Override { variable, ..one }]));
            }
        }
    }
}
