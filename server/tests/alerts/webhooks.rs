use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode};
use serde_json::{Value, json};
use weir_control::Clock;
use weir_engine::Span;

use crate::support::manual::{assert_abridges, block, json_in};
use crate::support::{Backend, Stores, Weir, pick};

on_every_backend!(a_delivery_is_signed_and_retried_until_it_gets_through);

/// A receiver of this test's own, which answers with whatever status it was last given.
#[derive(Clone)]
struct Receiver {
    url: String,
    status: Arc<Mutex<u16>>,
    received: Arc<Mutex<Vec<(HeaderMap, String)>>>,
}

impl Receiver {
    async fn start(status: u16) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/hush-hush", listener.local_addr().unwrap());
        let receiver = Self { url, status: Arc::new(Mutex::new(status)), received: Arc::default() };
        let own = receiver.clone();
        let take = async move |headers: HeaderMap, body: String| {
            own.received.lock().unwrap().push((headers, body));
            let status = StatusCode::from_u16(*own.status.lock().unwrap()).unwrap();
            (status, [if status == 429 { ("retry-after", "600") } else { ("location", "/elsewhere") }])
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(take)).into_future());
        receiver
    }

    fn answer(&self, status: u16) {
        *self.status.lock().unwrap() = status;
    }

    fn take(&self) -> Vec<(HeaderMap, String)> {
        std::mem::take(&mut self.received.lock().unwrap())
    }
}

async fn exhaust(weir: &Weir, client: &str) {
    weir.report(json!({"id": client, "client": client, "calls": 1000})).await;
    weir.control.alerts.raise_all().await.unwrap();
}

async fn deliver(weir: &Weir) -> Value {
    weir.control.webhooks.deliver().await.unwrap();
    pick(&weir.get("/v1/deliveries").await.ok()["items"], &["state", "attempts", "outcome"])
}

async fn a_delivery_is_signed_and_retried_until_it_gets_through(weir: Weir) {
    // The verifier goes by the real time.
    weir.clock.set(Clock::default().now());
    let receiver = Receiver::start(503).await;
    let made = weir.post("/v1/webhooks", json!({"url": receiver.url, "kinds": ["quota"]})).await.ok();
    let secret = made["secret"].as_str().unwrap();
    exhaust(&weir, "acme").await;
    assert_eq!(deliver(&weir).await, json!([["pending", 1, "HTTP 503"]]));
    assert_eq!(deliver(&weir).await, json!([["pending", 1, "HTTP 503"]]));
    let weir = weir.restart().await;
    weir.clock.advance(Span::seconds(6));
    receiver.answer(307);
    assert_eq!(deliver(&weir).await, json!([["pending", 2, "HTTP 307; redirects are not followed"]]));
    weir.clock.advance(Span::seconds(70));
    receiver.answer(204);
    assert_eq!(deliver(&weir).await, json!([["delivered", 3, "HTTP 204"]]));

    let (received, verifier) = (receiver.take(), standardwebhooks::Webhook::new(secret).unwrap());
    assert_eq!(received.len(), 3);
    for (headers, body) in &received {
        verifier.verify(body.as_bytes(), headers).unwrap();
        verifier.verify(body.replace("acme", "other").as_bytes(), headers).unwrap_err();
        assert_eq!(headers["webhook-id"], received[0].0["webhook-id"]);
    }
    let body: Value = serde_json::from_str(&received[0].1).unwrap();
    assert_eq!([&body["type"], &body["data"]["client"]], ["alert.quota", "acme"]);

    assert_eq!(weir.get("/v1/webhooks").await.ok()[0]["id"], made["id"]);
    weir.delete(&format!("/v1/webhooks/{}", made["id"].as_str().unwrap())).await.ok();
    assert_eq!(deliver(&weir).await, json!([]));
}

#[tokio::test]
async fn a_delivery_is_given_up_after_two_days_and_can_be_tried_again_by_hand() {
    let (weir, receiver) = (Weir::start().await, Receiver::start(500).await);
    weir.post("/v1/webhooks", json!({"url": receiver.url})).await.ok();
    exhaust(&weir, "acme").await;
    for _ in 0..12 {
        deliver(&weir).await;
        weir.clock.advance(Span::hours(27));
    }
    assert_eq!(deliver(&weir).await, json!([["failed", 9, "HTTP 500"]]));
    receiver.answer(200);
    let retry =
        format!("/v1/deliveries/{}/retry", weir.get("/v1/deliveries").await.ok()["items"][0]["id"].as_str().unwrap());
    weir.post(&retry, json!({})).await.ok();
    assert_eq!(deliver(&weir).await, json!([["delivered", 10, "HTTP 200"]]));
    weir.post(&retry, json!({})).await.refused(409, "id");
}

#[tokio::test]
async fn a_receiver_that_asks_for_a_pause_is_sent_nothing_until_it_is_over() {
    let weir = Weir::start().await;
    let receiver = Receiver::start(429).await;
    weir.post("/v1/webhooks", json!({"url": receiver.url})).await.ok();
    for client in ["a", "b", "c"] {
        exhaust(&weir, client).await;
        deliver(&weir).await;
        weir.clock.advance(Span::seconds(190));
    }
    let weir = weir.restart().await;
    deliver(&weir).await;
    assert_eq!(receiver.take().len(), 1);
    receiver.answer(200);
    weir.clock.advance(Span::seconds(30));
    deliver(&weir).await;
    assert_eq!(receiver.take().len(), 3);
}

#[tokio::test]
async fn a_receiver_that_hangs_holds_up_no_other() {
    let weir = Weir::start().await;
    let healthy = Receiver::start(200).await;
    let hanging = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    weir.post("/v1/webhooks", json!({"url": format!("http://{}", hanging.local_addr().unwrap())})).await.ok();
    exhaust(&weir, "a").await;
    let next_round = async {
        let _connection = hanging.accept().await.unwrap();
        weir.post("/v1/webhooks", json!({"url": healthy.url})).await.ok();
        exhaust(&weir, "b").await;
        deliver(&weir).await
    };
    tokio::select! {
        biased;
        _ = deliver(&weir) => panic!("the next round waited for the receiver that hangs"),
        _ = next_round => assert_eq!(healthy.take().len(), 1),
    }
}

#[tokio::test]
async fn a_receiver_that_is_gone_is_left_alone_until_a_test_gets_through() {
    let (weir, receiver) = (Weir::start().await, Receiver::start(410).await);
    let made = weir.post("/v1/webhooks", json!({"url": receiver.url})).await.ok();
    for client in ["a", "b"] {
        exhaust(&weir, client).await;
        assert_eq!(deliver(&weir).await, json!([["failed", 1, "HTTP 410"]]));
    }
    receiver.answer(200);
    let test = weir.post(&format!("/v1/webhooks/{}/test", made["id"].as_str().unwrap()), json!({})).await.ok();
    assert_eq!(test["state"], "delivered");
    exhaust(&weir, "c").await;
    deliver(&weir).await;
    assert_eq!(receiver.take().len(), 3);
}

#[cfg(feature = "dashboard")]
#[tokio::test]
async fn the_pages_say_when_a_webhook_fails_or_has_stopped() {
    let weir = Weir::start().await;
    let receiver = Receiver::start(500).await;
    let (admin, _) = crate::access::operator(&weir, "admin", "admin").await;
    let made = weir.post("/v1/webhooks", json!({"url": receiver.url, "name": "Pager"})).await.ok();
    let route = format!("/v1/webhooks/{}/test", made["id"].as_str().unwrap());
    let test = async || weir.post(&route, json!({})).await.ok();
    let says = async |path: &str, words: &str| crate::lists::page(&admin, path).await.contains(words);
    assert_eq!(test().await["warning"], "The test of Pager failed. HTTP 500.");
    assert!(says("/alerts", " is failing.").await && says("/alerts/webhooks", "Failing").await);

    exhaust(&weir, "acme").await;
    deliver(&weir).await;
    assert!(says("/alerts/webhooks", "Retrying").await);
    receiver.answer(410);
    test().await;
    assert!(says("/alerts", " has stopped.").await && says("/alerts/webhooks", "Held").await);
    assert!(!says("/alerts/webhooks", "Retrying").await);

    receiver.answer(200);
    assert!(test().await["warning"].is_null());
    assert!(!says("/alerts", "The webhook ").await && says("/alerts/webhooks", "Working").await);
}

#[tokio::test]
async fn two_nodes_raise_and_send_each_alert_once() {
    let (one, receiver) = (Weir::on(Backend::Fleet).await, Receiver::start(200).await);
    let two = Weir::with(one.stores.clone(), |config| config.clock = one.clock.clone()).await;
    one.post("/v1/webhooks", json!({"url": receiver.url})).await.ok();
    one.report((0..8).map(|n| json!({"id": n.to_string(), "client": format!("c{n}"), "calls": 1000})).collect()).await;
    tokio::try_join!(one.control.alerts.raise_all(), two.control.alerts.raise_all()).unwrap();
    while tokio::join!(deliver(&one), deliver(&two)).0.to_string().contains("pending") {}
    assert_eq!((receiver.take().len(), &two.get("/v1/alerts").await.ok()["total"]), (8, &json!(8)));
}

#[tokio::test]
async fn a_name_cannot_mention_anyone_or_add_a_link_in_slack() {
    let (weir, receiver) = (Weir::start().await, Receiver::start(200).await);
    weir.post("/v1/webhooks", json!({"url": receiver.url, "format": "slack"})).await.ok();
    weir.put("/v1/clients/a|b>", json!({"name": "<!channel> & co"})).await.ok();
    exhaust(&weir, "a|b>").await;
    deliver(&weir).await;
    let body: Value = serde_json::from_str(&receiver.take()[0].1).unwrap();
    let text = body["text"].as_str().unwrap();
    assert!(text.starts_with("&lt;!channel&gt; &amp; co (a|b&gt;) has used all of its daily quota\n"), "{text}");
    assert_eq!(body["blocks"][1]["text"]["text"], format!("<{}/clients/a%7Cb%3E|Open in Weir>", weir.url));
}

#[tokio::test]
async fn a_webhooks_secret_and_path_are_never_shown_again() {
    let weir = Weir::start().await;
    let hangs_up = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/hush-hush", hangs_up.local_addr().unwrap());
    tokio::spawn(async move { hangs_up.accept().await.map(drop) });
    let made = weir.post("/v1/webhooks", json!({"url": url})).await.ok();
    let test = weir.post(&format!("/v1/webhooks/{}/test", made["id"].as_str().unwrap()), json!({})).await.ok();
    assert!(test["outcome"].as_str().unwrap().starts_with("No answer: "), "{test}");
    for path in ["/v1/webhooks", "/v1/deliveries", "/v1/audit"] {
        let text = weir.get(path).await.ok().to_string();
        assert!(text.contains("hook_") && !text.contains("hush-hush") && !text.contains("whsec_"), "{text}");
    }
    for url in ["", "hooks/alerts", "mailto:"] {
        weir.post("/v1/webhooks", json!({"url": url})).await.refused(400, "url");
    }
    assert_eq!(weir.as_role("billing").await.get("/v1/webhooks").await.status, 403);
}

#[tokio::test]
async fn deliveries_last_30_days_and_alerts_100() {
    let weir = Weir::start().await;
    let receiver = Receiver::start(204).await;
    weir.post("/v1/webhooks", json!({"url": receiver.url})).await.ok();
    exhaust(&weir, "acme").await;
    deliver(&weir).await;
    let raised = weir.clock.now();
    for (path, days) in [("/v1/deliveries", 30), ("/v1/alerts", 100)] {
        for (past, count) in [(Span::ms(0), 1), (Span::SECOND, 0)] {
            weir.clock.set(raised + Span::days(days) + past);
            weir.control.alerts.forget_old().await.unwrap();
            assert_eq!(weir.get(path).await.ok()["items"].as_array().unwrap().len(), count, "{path}");
        }
    }
}

#[tokio::test]
async fn the_manuals_webhook_is_added_and_its_body_is_what_is_sent() {
    let stores = Stores::new(Backend::Sqlite).await;
    let weir = Weir::with(stores, |config| config.public_url = "https://weir.example.com".parse().unwrap()).await;
    let receiver = Receiver::start(204).await;
    let command = block("docs/alerts.md", "/v1/webhooks").replace("https://example.com/weir", &receiver.url);
    assert!(command.contains(&receiver.url) && weir.answer_to(&command).await["secret"].is_string());

    weir.post("/v1/webhooks", json!({"url": format!("{}/budgets", receiver.url), "kinds": ["budget"]})).await.ok();
    weir.report(json!({"id": "1", "client": "acme", "usd": "5.2"})).await;
    weir.control.alerts.raise_all().await.unwrap();
    deliver(&weir).await;
    let bodies: Vec<Value> = receiver.take().iter().map(|(_, body)| json_in(body)).collect();
    let sent = bodies.iter().find(|body| body["type"] == "alert.budget").unwrap();
    let shown =
        block("docs/alerts.md", "alert.budget").replace(r#""id": 2"#, &format!(r#""id": {}"#, sent["data"]["id"]));
    assert_abridges(&shown, sent);
}
