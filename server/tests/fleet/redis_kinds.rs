use std::process::Command;

use serde_json::{Value, json};

use super::{acme, allowed_across, cluster_of, expecting_outages, limit_acme, on_redis, recovered, three_nodes};
use crate::support::{Flavour, Process, Redis, Weir, eventually, free_port};

#[tokio::test]
async fn a_cluster_is_exact_and_survives_losing_a_primary() {
    let mut members = cluster_of(Flavour::Valkey, 3, 1, "1000").await;
    let urls: Vec<String> = members.iter().map(Redis::url).collect();
    let nodes = three_nodes(&on_redis(urls.join(",")).await, expecting_outages).await;
    limit_acme(&nodes).await;
    assert_eq!(allowed_across(&nodes, 48, &acme()).await, 100);
    let crowd: Value = (0..60).map(|client| json!({"client": format!("c{client}"), "units": 8})).collect();
    let allowed = |decisions: &Value| decisions.as_array().unwrap().iter().filter(|it| it["allowed"] == true).count();
    assert_eq!(allowed(&nodes[0].check(crowd.clone()).await), 60);
    assert!(
        members[..3].iter().all(|member| member.run(&["DBSIZE"]).trim() != "0"),
        "every primary holds some clients"
    );

    drop(members.remove(0));
    let look: Value = (0..60).map(|client| json!({"client": format!("c{client}"), "units": 0})).collect();
    for node in &nodes {
        let is_whole = async || {
            Some(node.post("/v1/check", look.clone()).await)
                .filter(|it| it.status == 200 && !it.text.contains("degraded"))
        };
        eventually("a replica has taken over", is_whole).await;
    }
    recovered(&nodes).await;
    assert_eq!(allowed(&nodes[1].check(crowd.clone()).await), 60);
    assert_eq!(allowed(&nodes[2].check(crowd).await), 0);
}

#[tokio::test]
async fn tls_and_a_password_work_and_a_wrong_one_is_named_but_not_shown() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name).display().to_string();
    let (certificate, key) = (path("certificate.pem"), path("key.pem"));
    let mut openssl = Command::new("openssl");
    openssl.args([
        "req",
        "-x509",
        "-newkey",
        "ec",
        "-pkeyopt",
        "ec_paramgen_curve:P-256",
        "-nodes",
        "-subj",
        "/CN=redis",
    ]);
    openssl.args(["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=critical,CA:FALSE"]);
    assert!(openssl.args(["-keyout", &key, "-out", &certificate]).output().unwrap().status.success());
    let port = free_port().to_string();
    let tls =
        ["--tls-port", &port, "--tls-cert-file", &certificate, "--tls-key-file", &key, "--tls-auth-clients", "no"];
    let _redis = Redis::start(free_port(), &[&tls[..], &["--requirepass", "sesame"]].concat());

    let stores = on_redis(format!("rediss://:sesame@127.0.0.1:{port}")).await;
    let node = Process::spawn(Process::command(&stores).env("SSL_CERT_FILE", &certificate));
    assert_eq!(node.allowed(25, acme()).await, 20);

    let wrong = format!("rediss://:barley@127.0.0.1:{port}");
    let refused =
        Process::command(&stores).env("SSL_CERT_FILE", &certificate).env("WEIR_REDIS_URL", wrong).output().unwrap();
    let said = String::from_utf8_lossy(&refused.stderr);
    assert!(!refused.status.success() && said.contains("WEIR_REDIS_URL") && !said.contains("barley"), "{said}");
    let untrusted = Process::command(&stores).output().unwrap();
    assert!(!untrusted.status.success() && String::from_utf8_lossy(&untrusted.stderr).contains("certificate"));
}

#[tokio::test]
async fn only_the_stated_commands_and_keys_are_needed_and_each_key_expires_within_an_hour() {
    let redis = Redis::start(free_port(), &[]);
    let rights = ["~weir:*", "+eval", "+info", "+time", "+del", "+expire", "+@string"];
    redis.run(&[&["ACL", "SETUSER", "weir", "on", ">secret"][..], &rights].concat());
    let stores = on_redis(format!("redis://weir:secret@127.0.0.1:{}", redis.port)).await;
    let nodes = [Weir::with(stores, |_| {}).await];
    let each = json!({"name": "each", "meter": "calls", "window": "day", "max": 2, "per": "user"});
    nodes[0].limit_client("acme", json!([each])).await;
    // So many users that their state has a log, which takes other commands.
    let crowd: Value = (0..200).map(|user| json!({"client": "acme", "user": format!("u{user}")})).collect();
    for is_allowed in [true, true, false] {
        let decisions = nodes[0].check(crowd.clone()).await;
        assert!(decisions.as_array().unwrap().iter().all(|it| it["allowed"] == is_allowed && it["degraded"].is_null()));
    }
    assert_eq!(nodes[0].allowed(20, json!({"ip": "203.0.113.7"})).await, 10);

    let keys = redis.run(&["KEYS", "*"]);
    assert_eq!(keys.lines().count(), 2, "{keys}");
    for key in keys.lines() {
        let seconds: i64 = redis.run(&["TTL", key]).trim().parse().unwrap();
        assert!((1..=3600).contains(&seconds), "{key} lasts {seconds} s");
    }
    nodes[0].delete("/v1/clients/acme").await.ok();
    assert_eq!(redis.run(&["DBSIZE"]).trim(), "1");
}
