//! MCP routes, on the wire.

use std::convert::Infallible;

use axum::body::Body;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use futures_util::{StreamExt, stream};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::models::begin;
use super::stand_in::{Sent, StandIn};
use super::{Front, calls_a_day, route};
use crate::support::{Api, Backend, Reply, Weir};

/// Answers as a call's arguments say: with an error's `code`, under a `status`, or in a `stream`.
async fn server() -> StandIn {
    StandIn::start(async |sent: Sent| {
        let request = sent.json();
        let how = &request["params"]["arguments"];
        let mut answer = json!({"jsonrpc": "2.0", "id": request["id"]});
        match &how["code"] {
            Value::Null => answer["result"] = json!({"content": [{"type": "text", "text": "x".repeat(100_000)}]}),
            code => answer["error"] = json!({"code": code, "message": "no"}),
        }
        let status = StatusCode::from_u16(how["status"].as_u64().unwrap_or(200) as u16).unwrap();
        let (content_type, body) = if how["stream"] == true {
            let another = json!({"jsonrpc": "2.0", "id": "another", "error": {"code": -32602, "message": "no"}});
            ("text/event-stream", format!("id: 0\r\ndata:\r\n\r\ndata: {another}\r\n\r\ndata: {answer}\r\n\r\n"))
        } else {
            ("application/json", answer.to_string())
        };
        (status, [("content-type", content_type), ("mcp-session-id", "s.1")], body).into_response()
    })
    .await
}

fn message(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": 7, "method": method, "params": params})
}

fn search(arguments: Value) -> Value {
    message("tools/call", json!({"name": "search", "arguments": arguments}))
}

async fn start(weir: &Weir, server: &StandIn) -> Front {
    Front::start(weir, &route("/mcp", "mcp", &server.url, "queries = 'q'")).await
}

#[tokio::test]
async fn a_tool_that_fails_does_not_show_the_servers_key() {
    let weir = Weir::start().await;
    let server = StandIn::start(async |_: Sent| {
        let result = json!({"isError": true, "content": [{"type": "text", "text": super::PROVIDER_KEY}]});
        axum::Json(json!({"jsonrpc": "2.0", "id": 7, "result": result})).into_response()
    })
    .await;
    let front = Front::start(&weir, &route("/mcp", "mcp", &server.url, "key_env = 'PROVIDER_KEY'")).await;
    let reply = front.client("acme", calls_a_day(99)).await.post("/mcp", search(json!({}))).await;
    assert_eq!(reply.json["result"]["content"][0]["text"], "[hidden]");
}

#[tokio::test]
async fn a_call_costs_its_distinct_queries_unless_the_server_refuses_it() {
    let weir = Weir::start().await;
    let server = server().await;
    let front = start(&weir, &server).await;
    let caller = front.client("acme", calls_a_day(99)).await;
    let mut total = 0;
    for (mut arguments, cost) in [
        (json!({}), 1),
        (json!({"q": "dam"}), 1),
        (json!({"q": ["dam", "flow", "dam"]}), 2),
        (json!({"q": r#"["a", "b", "c"]"#}), 3),
        (json!({"q": ["a", "b"], "code": -32602}), 0),
        (json!({"code": -32700}), 0),
        (json!({"code": -32600, "status": 500}), 0),
        (json!({"code": -32601}), 0),
        (json!({"code": -32603}), 1),
        (json!({"status": 404}), 0),
        (json!({"status": 500}), 1),
    ] {
        for stream in [false, true] {
            arguments["stream"] = stream.into();
            let reply = caller.post("/mcp", search(arguments.clone())).await;
            assert!(reply.text.contains(r#""id":7"#) && (reply.text.len() > 100_000) == arguments["code"].is_null());
            total += cost;
            assert_eq!(front.charged("acme").await[0], total, "{arguments}");
        }
    }
    assert_eq!(front.tools("acme").await, json!({"search": total}));
}

#[tokio::test]
async fn a_tool_that_passes_its_callers_own_error_back_is_charged() {
    let weir = Weir::start().await;
    let server = StandIn::start(async |_: Sent| {
        let question = json!({"jsonrpc": "2.0", "id": 0, "method": "elicitation/create"});
        let answer = json!({"jsonrpc": "2.0", "id": 7, "error": {"code": -32602, "message": "the caller's"}});
        ([("content-type", "text/event-stream")], format!("data: {question}\n\ndata: {answer}\n\n")).into_response()
    })
    .await;
    let front = start(&weir, &server).await;
    front.client("acme", calls_a_day(99)).await.post("/mcp", search(json!({}))).await;
    assert_eq!(front.charged("acme").await[0], 1);
}

#[tokio::test]
async fn a_message_that_could_be_read_two_ways_is_refused() {
    let weir = Weir::start().await;
    let server = server().await;
    let front = start(&weir, &server).await;
    let caller = front.client("acme", calls_a_day(99)).await;
    let post =
        async |caller: &Api, body: &str| Reply::to(caller.request(Method::POST, "/mcp").body(body.to_owned())).await;
    let call = search(json!({})).to_string();
    for (body, code) in [
        (&*format!("[{call}]"), -32600),
        (&format!("{call}{call}"), -32700),
        (r#"{"id":1,"method":"tools/call","method":"ping"}"#, -32600),
        (r#"{"id":1,"method":"ping","Method":"tools/call"}"#, -32600),
        (r#"{"id":1,"method":"Tools/Call"}"#, -32600),
        (r#"{"id":1,"method":["tools/call"]}"#, -32600),
        (r#"{"method":"tools/call","params":{"name":"search"}}"#, -32600),
        (r#"{"id":1,"method":"tools/call","params":["search"]}"#, -32602),
        (r#"{"id":1,"method":"tools/call","params":{"name":"cheap","name":"dear"}}"#, -32602),
        (r#"{"id":1,"method":"tools/call","params":{"name":"search","arguments":{"q":["a"],"q":["b","c"]}}}"#, -32602),
    ] {
        let reply = post(&caller, body).await;
        assert_eq!((reply.status, &reply.json["error"]["code"]), (400, &json!(code)), "{body}");
    }
    for (header, value) in [("mcp-method", "tools/list"), ("mcp-name", "other"), ("mcp-name", "=?base64?b3RoZXI=?=")] {
        let reply = post(&caller.with_header(header, value), &call).await;
        assert_eq!([&reply.json["id"], &reply.json["error"]["code"]], [7, -32020]);
    }
    assert_eq!(post(&caller.with_header("content-encoding", "gzip"), &call).await.status, 415);
    assert_eq!(Reply::to(caller.request(Method::GET, "/mcp").body(call.clone())).await.status, 400);
    assert_eq!(Reply::to(caller.request(Method::PUT, "/mcp").body(call.clone())).await.status, 405);
    assert!(server.take().is_empty());

    let agrees = caller.with_header("mcp-method", "tools/call").with_header("mcp-name", "=?base64?c2VhcmNo?=");
    let agrees = agrees.with_header("content-type", "application/json; charset=utf-7");
    post(&agrees, &call.replace("tools/call", r"tools\/c\u0061ll")).await.ok();
    assert_eq!(server.only().headers["content-type"], "application/json");
    assert_eq!(front.tools("acme").await, json!({"search": 1}));
}

#[tokio::test]
async fn suspension_stops_all_but_what_lists_or_keeps_a_session_open() {
    let weir = Weir::start().await;
    let server = server().await;
    let front = start(&weir, &server).await;
    let caller = front.client("acme", calls_a_day(1)).await;
    caller.post("/mcp", search(json!({}))).await.ok();
    let statuses = async || {
        let mut statuses = vec![caller.get("/mcp").await.status, caller.delete("/mcp").await.status];
        for method in ["initialize", "tools/list", "notifications/initialized", "resources/read", "custom/work"] {
            statuses.push(caller.post("/mcp", message(method, json!({}))).await.status);
        }
        statuses
    };
    assert_eq!(statuses().await, [200; 7], "a spent quota stops only tools");
    weir.patch("/v1/clients/acme", json!({"suspended": true})).await.ok();
    assert_eq!(statuses().await, [200, 200, 200, 200, 200, 402, 402]);
    assert_eq!(caller.with_token("mistyped").post("/mcp", message("tools/list", json!({}))).await.status, 401);
    assert_eq!(front.charged("acme").await[0], 1);
}

#[tokio::test]
async fn a_session_works_on_any_node_but_only_for_whoever_opened_it() {
    let one = Weir::on(Backend::Fleet).await;
    let two = Weir::with(one.stores.clone(), |config| config.clock = one.clock.clone()).await;
    let server = server().await;
    let (first, second) = tokio::join!(start(&one, &server), start(&two, &server));
    one.limit_client("acme", calls_a_day(99)).await;
    let key_of = async |user| one.post("/v1/clients/acme/keys", json!({"user": user})).await.ok()["key"].take();
    let opener = first.caller.with_token(key_of("ada").await.as_str().unwrap());
    let opened = opener.post("/mcp", message("initialize", json!({}))).await;
    let session = opened.headers["mcp-session-id"].to_str().unwrap();
    server.take();

    let call = async |key: &Value, session: &str| {
        let caller = second.caller.with_token(key.as_str().unwrap()).with_header("mcp-session-id", session);
        caller.post("/mcp", search(json!({}))).await.status
    };
    let adas_other = key_of("ada").await;
    assert_eq!(call(&adas_other, session).await, 200);
    assert_eq!(server.only().headers["mcp-session-id"], "s.1");
    assert_eq!(call(&adas_other, "s.1").await, 404);
    assert_eq!(call(&key_of("bob").await, session).await, 404);
    assert_eq!(call(&one.issue_key("other").await.1.into(), session).await, 404);
    assert!(server.take().is_empty());
    assert_eq!(second.charged("acme").await[0], 1);
}

#[tokio::test]
async fn a_stream_of_notifications_is_free_may_be_silent_and_ends_when_weir_stops() {
    const NOTICE: &str = "data: {\"jsonrpc\":\"2.0\",\"method\":\"notifications/tools/list_changed\"}\n\n";
    let weir = Weir::start().await;
    let news = watch::Sender::new(());
    let own = news.clone();
    // Each of its answers is a stream that is silent until there is news, and never ends.
    let server = StandIn::start(move |_: Sent| {
        let mut news = own.subscribe();
        let notice = stream::once(async move {
            let _ = news.changed().await;
            Ok::<_, Infallible>(NOTICE)
        });
        let body = Body::from_stream(notice.chain(stream::pending()));
        std::future::ready(([("content-type", "text/event-stream")], body).into_response())
    })
    .await;
    let front = Front::start(&weir, &route("/mcp", "mcp", &server.url, "timeout_seconds = 3")).await;
    let caller = front.client("acme", calls_a_day(99)).await;
    let mut streams = [
        caller.request(Method::GET, "/mcp").send().await.unwrap(),
        begin(&caller, "/mcp", &message("subscriptions/listen", json!({}))).await,
    ];

    // A tool's stream begins later, so when its silence breaks it off, theirs has been longer.
    let tool = begin(&caller, "/mcp", &search(json!({}))).await;
    assert_eq!(tool.status(), 200);
    tool.text().await.unwrap_err();
    news.send_replace(());
    for stream in &mut streams {
        assert_eq!(stream.chunk().await.unwrap().unwrap(), NOTICE);
    }
    assert_eq!(front.charged("acme").await[0], 1);

    // Left to the end of the drain, they would be broken off.
    weir.control.begin_stopping();
    for stream in streams {
        assert_eq!(stream.text().await.unwrap(), "");
    }
}
