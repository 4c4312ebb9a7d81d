//! Holds this version to what a release answered from the same data.

use serde::Deserialize;
use serde_json::Value;

use crate::support::Api;

#[derive(Deserialize)]
struct Exchange {
    /// What the answer shows.
    about: String,
    /// The admin's token if there is none.
    token: Option<String>,
    path: String,
    /// It is a POST if there is one.
    body: Option<Value>,
    answer: Value,
}

/// The nodes take turns to answer.
pub async fn assert_answers_as(recorded: &str, nodes: &[&Api]) {
    let exchanges: Vec<Exchange> = serde_json::from_str(recorded).unwrap();
    for (exchange, node) in exchanges.into_iter().zip(nodes.iter().cycle()) {
        let api = node.with_token(exchange.token.as_ref().unwrap_or(&node.token));
        let reply = match exchange.body {
            Some(body) => api.post(&exchange.path, body).await,
            None => api.get(&exchange.path).await,
        };
        assert_holds(&reply.ok(), &exchange.answer, &format!("{}: answer", exchange.about));
    }
}

/// They must be equal, except that an object may have gained fields, and a key's line its name.
fn assert_holds(now: &Value, then: &Value, place: &str) {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            for (name, value) in then {
                let place = format!("{place}.{name}");
                assert_holds(now.get(name).unwrap_or_else(|| panic!("{place} is missing")), value, &place);
            }
        }
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            for (index, value) in then.iter().enumerate() {
                assert_holds(&now[index], value, &format!("{place}[{index}]"));
            }
        }
        (Value::String(_), Value::String(then)) if then.is_empty() && is_a_keys_name(place) => {}
        _ => assert_eq!(now, then, "{place}"),
    }
}

fn is_a_keys_name(place: &str) -> bool {
    place.starts_with("Spend by key") && place.ends_with(".name")
}
