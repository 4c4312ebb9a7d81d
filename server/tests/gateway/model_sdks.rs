//! The official OpenAI and Anthropic SDKs, in Python and TypeScript.
//!
//! Each case has a client of its own, and a figure that it must be charged.

use serde_json::{Value, json};

use super::driver::{Driver, command};
use super::provider::{GPT_4O_USD, Provider, SONNET_USD, TEXT};
use super::{Front, PROVIDER_KEY, budget};
use crate::support::Weir;
use crate::support::manual::block;

struct Cases {
    front: Front,
    driver: Driver,
    /// Each client, and what it must have been charged once its call has ended.
    owed: Vec<(String, Value)>,
}

impl Cases {
    /// `call` is the driver's, less its key. Gives what the SDK made of it.
    async fn run(&mut self, usd_a_month: &str, mut call: Value, owed: Value) -> Value {
        let client = format!("case-{}", self.owed.len());
        call["key"] = self.front.client(&client, budget(usd_a_month)).await.token.into();
        call["url"] = format!("{}{}", self.front.caller.url, call["url"].as_str().unwrap_or_default()).into();
        self.owed.push((client, owed));
        let answer = self.driver.ask(call);
        let shown = answer.to_string();
        assert!(!shown.contains(&PROVIDER_KEY[8..16]) && !shown.contains("WXYZ"), "{shown}");
        answer
    }
}

#[track_caller]
fn assert_error(answer: Value, class: &str, words: &str) {
    assert!(answer["error"] == class && answer["message"].as_str().unwrap().contains(words), "{answer}");
    assert_eq!(answer["attempts"], 1, "{answer}");
}

fn estimate(usd: &str) -> Value {
    json!([1, usd, usd])
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn in_python_every_way_that_a_call_can_end_is_charged_its_figure() {
    run_every_case("models.py").await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn in_typescript_every_way_that_a_call_can_end_is_charged_its_figure() {
    run_every_case("models.ts").await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn the_manuals_two_clients_reach_their_providers() {
    let weir = Weir::start().await;
    let provider = Provider::start().await;
    let front = Front::start(&weir, &provider.routes("")).await;
    let key = front.client("acme", budget("1")).await.token;
    let clients = block("docs/gateway.md", "OpenAI(").replace("http://127.0.0.1:8080", &front.caller.url);
    let (openai, anthropic) = clients.trim().split_once('\n').unwrap();
    let program = format!(
        "from anthropic import Anthropic\n\
         from openai import OpenAI\n\
         key = '{key}'\n\
         messages = [dict(role='user', content='hi')]\n\
         print({openai}.chat.completions.create(model='gpt-4o', messages=messages).choices[0].message.content)\n\
         print({anthropic}.messages.create(model='claude-sonnet-4-5', max_tokens=99, messages=messages).content[0].text)"
    );
    let ran = command("-c").arg(program).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&ran.stdout), format!("{TEXT}\n{TEXT}\n"), "{ran:?}");
}

async fn run_every_case(script: &str) {
    let driver = Driver::start(script);
    let weir = Weir::start().await;
    let provider = Provider::start().await;
    let mut cases = Cases { front: Front::start(&weir, &provider.routes("")).await, driver, owed: Vec::new() };
    let free = json!([0, "0", "0"]);

    for (api, usd) in [("chat", GPT_4O_USD), ("responses", GPT_4O_USD), ("messages", SONNET_USD)] {
        for stream in [false, true] {
            let call = |prompt| json!({"api": api, "stream": stream, "prompt": prompt});
            assert_eq!(cases.run("1", call("hi"), json!([1, usd, "0"])).await, json!({"text": TEXT}));
            assert_error(cases.run("1", call("fail"), free.clone()).await, "InternalServerError", "Sorry");
        }
    }
    let embed = json!({"api": "embeddings", "prompt": "hi"});
    assert_eq!(cases.run("1", embed, json!([1, "0.00002", "0"])).await["text"], "[0.5, -0.25]");
    assert_eq!(
        cases.run("1", json!({"api": "count_tokens", "prompt": "hi"}), json!([1, "0", "0"])).await["text"],
        "14"
    );

    // An unfinished call is charged a token for each 3 bytes of its request, and of the 9 bytes of text that came.
    // Chat's requests have 79 bytes, and a response's 48. Anthropic gives the true input, which is $0.0039.
    for (api, usd) in [("chat", "0.0000975"), ("responses", "0.00007"), ("messages", "0.003945")] {
        let leave = json!({"api": api, "stream": true, "prompt": "stall", "leave": true});
        assert_eq!(cases.run("1", leave, estimate(usd)).await["text"], "A weir is");
        let spoil = json!({"api": api, "stream": true, "prompt": "spoil"});
        let spoiled = cases.run("1", spoil, estimate(usd)).await;
        assert!(spoiled["message"].as_str().unwrap().contains("Sorry"), "{spoiled}");
    }
    // These have 64 and 92 bytes.
    for (api, usd) in [("chat", "0.000055"), ("messages", "0.000093")] {
        let hang = json!({"api": api, "prompt": "hang", "url": "/hasty"});
        let answer = cases.run("1", hang, estimate(usd)).await;
        assert!(answer["message"].as_str().unwrap().contains("the upstream was silent for 1 s"), "{answer}");
    }
    let stall = json!({"api": "chat", "stream": true, "prompt": "stall", "url": "/hasty"});
    assert!(cases.run("1", stall, estimate("0.0000975")).await["error"].is_string());

    for (client, owed) in &cases.owed {
        assert_eq!(cases.front.charged_in_the_end(client).await, *owed, "{client}");
    }
    refusals_show_their_cause_and_are_not_retried(&weir, &provider, &mut cases).await;
}

async fn refusals_show_their_cause_and_are_not_retried(weir: &Weir, provider: &Provider, cases: &mut Cases) {
    let key = cases.front.client("spent", budget("1")).await.token;
    weir.report(json!({"id": "1", "client": "spent", "usd": "1"})).await;
    provider.stand_in.take();
    for api in ["chat", "messages"] {
        let mut call = |key: &str| {
            cases.driver.ask(json!({"api": api, "prompt": "hi", "key": key, "url": cases.front.caller.url}))
        };
        assert_error(call(&key), "RateLimitError", "budget exceeded (limit: budget)");
        assert_error(call("mistyped"), "AuthenticationError", "invalid API key");
    }
    assert!(provider.stand_in.take().is_empty());
    assert_eq!(cases.front.charged("spent").await, json!([0, "1", "0"]));
}
