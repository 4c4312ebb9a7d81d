//! A stand-in for OpenAI and Anthropic. A word in the prompt says how it behaves.
//!
//! | Word | It |
//! |---|---|
//! | `fail`, `deny` | answers 500 or 401, and quotes its key |
//! | `hang` | never answers |
//! | `stall` | waits for [`Provider::go_on`]: in a stream after its first text, and otherwise before it answers |
//! | `spoil` | ends its stream there with an error that quotes its key |
//! | `mute`, `odd` | gives no usage, or usage that counts nothing |

use std::convert::Infallible;

use axum::Json;
use axum::body::Body;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::stand_in::{Sent, StandIn};
use super::{PROVIDER_KEY, route};

const GPT_4O: &str = "gpt-4o-2024-08-06";
const SONNET: &str = "claude-sonnet-4-5-20250929";
/// 20 tokens in at $2.50 a million, and 100 out at $10.
pub const GPT_4O_USD: &str = "0.00105";
/// 50 in at $3, 1,000 written to the cache at $3.75, and 100 out at $15.
pub const SONNET_USD: &str = "0.0054";
/// Three tokens, by the gateway's estimate.
const FIRST_TEXT: &str = "A weir is";
const LAST_TEXT: &str = " a dam.";
pub const TEXT: &str = "A weir is a dam.";

pub struct Provider {
    pub stand_in: StandIn,
    may_go_on: watch::Sender<()>,
}

impl Provider {
    pub async fn start() -> Self {
        let may_go_on = watch::Sender::new(());
        let own = may_go_on.clone();
        Self { stand_in: StandIn::start(move |sent| answer(sent, own.subscribe())).await, may_go_on }
    }

    /// `/openai` and `/anthropic`, each with these further lines; and the same under `/hasty`, which wait 1 s.
    pub fn routes(&self, more: &str) -> String {
        let mut routes = String::new();
        for kind in ["openai", "anthropic"] {
            let more = format!("key_env = 'PROVIDER_KEY'\n{more}\n");
            routes += &route(&format!("/{kind}"), kind, &self.stand_in.url, &more);
            routes += &route(&format!("/hasty/{kind}"), kind, &self.stand_in.url, &(more + "timeout_seconds = 1"));
        }
        routes
    }

    /// Lets the calls that have stalled so far finish.
    pub fn go_on(&self) {
        self.may_go_on.send_replace(());
    }
}

/// An answer, whole and as the events before and after the place where it may stall.
struct Script {
    whole: Value,
    first: Vec<Value>,
    last: Vec<Value>,
}

async fn answer(sent: Sent, mut may_go_on: watch::Receiver<()>) -> Response {
    let says = |word| sent.body.contains(&format!("\"{word}\""));
    let message = format!("Bad key {PROVIDER_KEY},\n or sk-test-****WXYZ. Sorry.");
    let error = json!({"type": "error", "error": {"type": "api_error", "message": message}});
    if says("fail") || says("deny") {
        let status = if says("deny") { StatusCode::UNAUTHORIZED } else { StatusCode::INTERNAL_SERVER_ERROR };
        return (status, [("x-request-id", PROVIDER_KEY), ("x-should-retry", "false")], Json(error)).into_response();
    }
    if says("hang") {
        std::future::pending::<()>().await;
    }
    let request = sent.json();
    let mut script = match sent.uri.path() {
        "/v1/chat/completions" => chat(request["stream_options"]["include_usage"] == true && !says("mute")),
        "/v1/responses" => response(),
        "/v1/messages" => message_script(),
        "/v1/messages/count_tokens" => return Json(json!({"input_tokens": 14})).into_response(),
        _ => return Json(embeddings()).into_response(),
    };
    let stalls = says("stall");
    let pause = async move {
        if stalls {
            let _ = may_go_on.changed().await;
        }
    };
    if request["stream"] != true {
        pause.await;
        if says("odd") {
            script.whole["usage"] = json!({"words": 5});
        }
        let headers = [("x-request-id", "req_1"), ("openai-organization", "the-operator")];
        return (headers, Json(script.whole)).into_response();
    }
    let last = if says("spoil") { vec![error] } else { script.last };
    let rest = async move {
        pause.await;
        stream::iter(last)
    };
    let events = stream::iter(script.first).chain(stream::once(rest).flatten());
    let body = Body::from_stream(events.map(|event| Ok::<_, Infallible>(frame(&event))));
    ([("content-type", "text/event-stream; charset=utf-8")], body).into_response()
}

fn frame(event: &Value) -> String {
    match (event.as_str(), event["type"].as_str()) {
        (Some(text), _) => format!("data: {text}\n\n"),
        (_, Some(kind)) => format!("event: {kind}\ndata: {event}\n\n"),
        _ => format!("data: {event}\n\n"),
    }
}

fn chat(streams_usage: bool) -> Script {
    let usage = json!({"prompt_tokens": 20, "completion_tokens": 100, "total_tokens": 120});
    let with = |choices: Value, usage: &Value| json!({"model": GPT_4O, "choices": choices, "usage": usage});
    let chunk = |delta: Value, finish: Value| {
        with(json!([{"index": 0, "delta": delta, "finish_reason": finish}]), &Value::Null)
    };
    let mut last = vec![chunk(json!({"content": LAST_TEXT}), "stop".into())];
    if streams_usage {
        last.push(with(json!([]), &usage));
    }
    last.push("[DONE]".into());
    Script {
        whole: with(
            json!([{"index": 0, "message": {"role": "assistant", "content": TEXT}, "finish_reason": "stop"}]),
            &usage,
        ),
        first: vec![chunk(json!({"role": "assistant", "content": FIRST_TEXT}), Value::Null)],
        last,
    }
}

fn response() -> Script {
    let output = json!([{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": TEXT}]}]);
    let usage = json!({"input_tokens": 20, "output_tokens": 100, "total_tokens": 120});
    let whole = json!({"object": "response", "model": GPT_4O, "status": "completed", "error": null,
        "output": output, "usage": usage});
    let begun = json!({"id": "r1", "model": GPT_4O, "status": "in_progress", "output": [], "usage": null});
    let delta = |text| json!({"type": "response.output_text.delta", "delta": text});
    Script {
        first: vec![json!({"type": "response.created", "response": begun}), delta(FIRST_TEXT)],
        last: vec![delta(LAST_TEXT), json!({"type": "response.completed", "response": whole})],
        whole,
    }
}

fn message_script() -> Script {
    let message = |content: Value, output_tokens| {
        let usage = json!({"input_tokens": 50, "cache_creation_input_tokens": 1000, "output_tokens": output_tokens});
        json!({"id": "m1", "type": "message", "role": "assistant", "model": SONNET, "content": content, "usage": usage})
    };
    let delta =
        |text| json!({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}});
    Script {
        whole: message(json!([{"type": "text", "text": TEXT}]), 100),
        first: vec![
            json!({"type": "message_start", "message": message(json!([]), 1)}),
            json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}),
            delta(FIRST_TEXT),
        ],
        last: vec![
            delta(LAST_TEXT),
            json!({"type": "content_block_stop", "index": 0}),
            json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"},
                "usage": {"input_tokens": null, "output_tokens": 100}}),
            json!({"type": "message_stop"}),
        ],
    }
}

fn embeddings() -> Value {
    let data = json!([{"object": "embedding", "index": 0, "embedding": [0.5, -0.25]}]);
    json!({"data": data, "model": "text-embedding-3-small", "usage": {"prompt_tokens": 1000, "total_tokens": 1000}})
}
