//! What the gateway keeps in memory, with its bounds made small.

use axum::response::IntoResponse;
use reqwest::Method;
use serde_json::json;
use sqlx::{Connection, SqliteConnection};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use weir_gateway::Bounds;

use super::models::{CHAT, begin, stalled_stream};
use super::provider::{GPT_4O_USD, Provider};
use super::stand_in::{Sent, StandIn};
use super::{Front, budget, calls_a_day, route};
use crate::support::{Api, Reply, Weir};

const PING: &str = r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#;
const BODY_BYTES: usize = 1000;

/// Gives the status of a ping that is padded to so many bytes.
async fn ping(caller: &Api, bytes: usize) -> u16 {
    Reply::to(caller.request(Method::POST, "/mcp").body(format!("{PING:bytes$}"))).await.status
}

/// A ping of [`BODY_BYTES`], whose last byte is kept back.
struct SlowPing(TcpStream);

impl SlowPing {
    /// `header` names its caller. Returns once the gateway has asked for the body, and so has met what came of it.
    async fn begin(front: &Front, header: &str) -> Self {
        let head = format!("POST /mcp HTTP/1.1\r\nhost: weir\r\nexpect: 100-continue\r\n{header}");
        let request = format!("{head}\r\ncontent-length: {BODY_BYTES}\r\n\r\n{PING:BODY_BYTES$}");
        let mut slow = Self(TcpStream::connect(&front.caller.url[7..]).await.unwrap());
        slow.send(&request[..request.len() - 1], "HTTP/1.1 100 Continue\r\n\r\n").await;
        slow
    }

    async fn finish(&mut self) {
        self.send(" ", "HTTP/1.1 200").await;
    }

    async fn send(&mut self, text: &str, wanted: &str) {
        self.0.write_all(text.as_bytes()).await.unwrap();
        let mut answer = vec![0; wanted.len()];
        self.0.read_exact(&mut answer).await.unwrap();
        assert_eq!(String::from_utf8_lossy(&answer), wanted);
    }
}

#[tokio::test]
async fn slow_bodies_leave_room_for_other_callers() {
    let weir = Weir::start().await;
    let server = StandIn::start(async |_: Sent| "{}".into_response()).await;
    let bounds = Bounds { request_bytes: 16 * BODY_BYTES, ..Bounds::default() };
    let front = Front::within(bounds, &weir, &route("/mcp", "mcp", &server.url, "")).await;
    let acme = front.client("acme", calls_a_day(99)).await;
    let other = front.client("other", calls_a_day(99)).await;

    // Callers with no key have room for four between them, and leave the last free.
    let mut keyless = Vec::new();
    for host in 1..=16 {
        keyless.push(SlowPing::begin(&front, &format!("x-forwarded-for: 192.0.2.{host}")).await);
    }
    assert_eq!(ping(&front.caller, BODY_BYTES).await, 503);
    assert_eq!(ping(&front.caller, PING.len()).await, 200);
    assert_eq!(ping(&acme, BODY_BYTES).await, 200);

    // One client gets six of the other twelve.
    let mut keyed = Vec::new();
    for _ in 0..16 {
        keyed.push(SlowPing::begin(&front, &format!("x-api-key: {}", acme.token)).await);
    }
    assert_eq!(ping(&acme, BODY_BYTES).await, 503);
    assert_eq!(ping(&other, BODY_BYTES).await, 200);

    keyed[5].finish().await;
    assert_eq!(ping(&acme, BODY_BYTES).await, 200);
    keyless[2].finish().await;
    assert_eq!(ping(&front.caller, BODY_BYTES).await, 200);
}

#[tokio::test]
async fn an_answer_that_there_is_no_room_for_passes_whole_and_costs_its_hold() {
    let weir = Weir::start().await;
    let provider = StandIn::start(async |sent: Sent| {
        let text = "x".repeat(sent.json()["kib"].as_u64().unwrap() as usize * 1024);
        let usage = json!({"prompt_tokens": 20, "completion_tokens": 100});
        axum::Json(json!({"model": "gpt-4o", "text": text, "usage": usage})).into_response()
    })
    .await;
    // One client may have 384 KiB of this, beyond each answer's first 256.
    let bounds = Bounds { answer_bytes: 1 << 20, ..Bounds::default() };
    let front = Front::within(bounds, &weir, &route("/openai", "openai", &provider.url, "")).await;

    let read = json!([1, GPT_4O_USD, "0"]);
    // Its hold: 44 bytes, and 10 tokens.
    let unread = json!([1, "0.00021", "0.00021"]);
    // The last fits only if those before it have given their room back.
    for (client, kib, owed) in [("first", 500, &read), ("long", 900, &unread), ("last", 500, &read)] {
        let caller = front.client(client, budget("1")).await;
        let answer = caller.post(CHAT, json!({"model": "gpt-4o", "max_tokens": 10, "kib": kib})).await.ok();
        assert_eq!(answer["text"].as_str().unwrap().len(), kib * 1024);
        assert_eq!(front.charged_in_the_end(client).await, *owed, "{client}");
    }
}

#[tokio::test]
async fn while_too_many_events_wait_new_calls_are_refused_and_none_is_lost() {
    let weir = Weir::start().await;
    let provider = Provider::start().await;
    let routes = provider.routes("") + &route("/api", "http", &provider.stand_in.url, "free = ['/health']");
    let front = Front::within(Bounds { waiting_events: 2, ..Bounds::default() }, &weir, &routes).await;
    let caller = front.client("acme", budget("1")).await;
    let call = async || caller.post(CHAT, json!({"model": "gpt-4o"})).await;
    let stream = begin(&caller, CHAT, &stalled_stream()).await;

    // Checks go on, into the spool, while events wait.
    let mut other_program = SqliteConnection::connect(&weir.stores.database_url).await.unwrap();
    sqlx::raw_sql("BEGIN IMMEDIATE").execute(&mut other_program).await.unwrap();
    call().await.ok();
    call().await.ok();
    let refused = call().await;
    assert!(refused.status == 503 && refused.text.contains("behind with recording"), "{refused:?}");
    caller.get("/api/health").await.ok();
    // Its event is one past the bound.
    provider.go_on();
    stream.text().await.unwrap();

    sqlx::raw_sql("ROLLBACK").execute(&mut other_program).await.unwrap();
    assert_eq!(front.charged_in_the_end("acme").await, json!([3, "0.00315", "0"]));
    call().await.ok();
}
