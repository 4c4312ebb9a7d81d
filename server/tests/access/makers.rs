//! One-time links die with whatever made them, and revoking a token shows what does not.

use serde_json::{Value, json};

use super::{PASSWORD, operator, token_of};
use crate::support::{ADMIN_TOKEN, Api, Backend, Stores, Weir};

on_every_backend!(
    links_die_with_their_token_and_not_with_a_namesake,
    links_die_with_a_demoted_or_removed_operator,
    revoking_lists_what_lives_on,
);

const ALIVE: [u16; 3] = [200; 3];
const DEAD: [u16; 3] = [410; 3];

/// One link of each kind.
struct Links {
    invitation: Value,
    password: Value,
    organiser: Value,
}

impl Links {
    /// `name` is for the operators that they concern.
    async fn made_by(maker: &Api, name: &str) -> Self {
        let (_, joined) = operator(maker, &format!("{name} joined"), "admin").await;
        Self {
            invitation: maker.post("/v1/operators", json!({"name": name, "role": "admin"})).await.ok(),
            password: maker.post(&format!("/v1/operators/{}/link", joined["id"]), json!({})).await.ok(),
            organiser: maker.post("/v1/invitations", json!({"name": name})).await.ok(),
        }
    }

    async fn use_on(&self, node: &Api) -> [u16; 3] {
        [join(node, &self.invitation).await, join(node, &self.password).await, ask(node, &self.organiser).await]
    }
}

fn secret(link: &Value) -> &str {
    token_of(link["url"].as_str().unwrap())
}

async fn join(node: &Api, link: &Value) -> u16 {
    node.with_token("").post("/v1/join", json!({"token": secret(link), "password": PASSWORD})).await.status
}

async fn ask(node: &Api, link: &Value) -> u16 {
    let request = json!({"token": secret(link), "networks": "203.0.113.0/24", "ends": "2027-03-11", "headcount": 9});
    node.with_token("").post("/v1/ask", request).await.status
}

/// The API through a new admin token, and the path that revokes it.
async fn admin_token(maker: &Api, name: &str) -> (Api, String) {
    let made = maker.post("/v1/tokens", json!({"name": name, "role": "admin"})).await.ok();
    (maker.with_token(made["token"].as_str().unwrap()), format!("/v1/tokens/{}", made["id"].as_str().unwrap()))
}

/// The names under each kind.
fn names(revoked: &Value) -> Value {
    let mut names = json!({});
    for group in revoked["lives_on"].as_array().unwrap() {
        let items = group["items"].as_array().unwrap();
        names[group["kind"].as_str().unwrap()] = items.iter().map(|item| item["name"].clone()).collect();
    }
    names
}

async fn links_die_with_their_token_and_not_with_a_namesake(weir: Weir) {
    let (kept, _) = admin_token(&weir, "deploy").await;
    let (revoked, path) = admin_token(&weir, "deploy").await;
    let (_, namesake) = operator(&weir, "deploy", "admin").await;
    let kept_links = Links::made_by(&kept, "kept").await;
    let revoked_links = Links::made_by(&revoked, "revoked").await;
    let used = revoked.post("/v1/invitations", json!({"name": "used"})).await.ok();
    assert_eq!(ask(&weir, &used).await, 200);

    weir.delete(&path).await.ok();
    weir.delete(&format!("/v1/operators/{}", namesake["id"])).await.ok();
    let weir = weir.restart().await;
    admin_token(&weir, "deploy").await;

    assert_eq!(revoked_links.use_on(&weir).await, DEAD);
    assert_eq!(kept_links.use_on(&weir).await, ALIVE);
    let listed = weir.get(&format!("/v1/invitations/{}", revoked_links.organiser["id"])).await.ok();
    assert_eq!(listed["state"], "revoked");
    assert_eq!(weir.get(&format!("/v1/ask?token={}", secret(&used))).await.ok()["state"], "waiting");
}

async fn links_die_with_a_demoted_or_removed_operator(weir: Weir) {
    let (ada, record) = operator(&weir, "ada", "operator").await;
    let path = format!("/v1/operators/{}", record["id"]);
    let before_promotion = ada.post("/v1/invitations", json!({"name": "fair"})).await.ok();
    weir.patch(&path, json!({"role": "admin"})).await.ok();
    assert_eq!(ask(&weir, &before_promotion).await, 200);

    let links = Links::made_by(&ada, "demoted").await;
    weir.patch(&path, json!({"role": "viewer"})).await.ok();
    weir.patch(&path, json!({"role": "admin"})).await.ok();
    assert_eq!(links.use_on(&weir).await, DEAD);

    let links = Links::made_by(&ada, "removed").await;
    weir.delete(&path).await.ok();
    operator(&weir, "ada", "admin").await;
    assert_eq!(links.use_on(&weir).await, DEAD);
}

#[tokio::test]
async fn links_die_for_good_when_the_admin_token_is_changed_or_unset() {
    let changed = "another-admin-token-of-at-least-32-characters";
    for (value, statuses) in [(Some(ADMIN_TOKEN), ALIVE), (Some(changed), DEAD), (None, DEAD)] {
        let weir = Weir::start().await;
        let links = Links::made_by(&weir, "ada").await;
        let spare = Links::made_by(&weir, "spare").await;
        let weir = Weir::with(weir.stop().await, |config| config.admin_token = value.map(Into::into)).await;
        assert_eq!(links.use_on(&weir).await, statuses, "{value:?}");
        let restored = Weir::with(weir.stop().await, |_| {}).await;
        assert_eq!(spare.use_on(&restored).await, statuses, "after {value:?}");
    }
}

#[tokio::test]
async fn links_die_on_every_node_at_once() {
    let weir = Weir::on(Backend::Fleet).await;
    let other = Weir::with(weir.stores.clone(), |config| config.clock = weir.clock.clone()).await;
    let (token, path) = admin_token(&weir, "deploy").await;
    assert_eq!(Links::made_by(&token, "early").await.use_on(&other).await, ALIVE);
    let links = Links::made_by(&token, "late").await;
    weir.delete(&path).await.ok();
    assert_eq!(links.use_on(&other).await, DEAD);
}

#[tokio::test]
async fn revoking_lists_the_keys_of_an_events_teams() {
    let weir = Weir::start().await;
    let (token, path) = admin_token(&weir, "deploy").await;
    let event = json!({"name": "hack", "ends": "2027-03-11", "budget_usd": 50, "team_cap_usd": 20, "teams": 2});
    token.post("/v1/hackathons", event).await.ok();
    token.post("/v1/hackathons/hack/teams", json!({"team": "Stoats"})).await.ok();
    assert_eq!(names(&weir.delete(&path).await.ok())["keys"], json!(["hack", "hack", "hack"]));
}

async fn revoking_lists_what_lives_on(weir: Weir) {
    let (token, path) = admin_token(&weir, "deploy").await;
    let (namesake, _) = admin_token(&weir, "deploy").await;
    namesake.issue_key("another's").await;

    operator(&token, "invited", "viewer").await;
    token.post("/v1/operators", json!({"name": "not joined", "role": "admin"})).await.ok();
    let (_, removed) = operator(&token, "ada", "viewer").await;
    weir.delete(&format!("/v1/operators/{}", removed["id"])).await.ok();
    let (ada, record) = operator(&weir, "ada", "admin").await;
    let link = token.post(&format!("/v1/operators/{}/link", record["id"]), json!({})).await.ok();
    let (_, promoted) = operator(&ada, "promoted", "viewer").await;
    assert_eq!(join(&weir, &link).await, 200);
    token.patch(&format!("/v1/operators/{}", promoted["id"]), json!({"role": "admin"})).await.ok();

    admin_token(&token, "<spare>").await;
    weir.delete(&admin_token(&token, "revoked").await.1).await.ok();
    token.post("/v1/webhooks", json!({"name": "hook", "url": "http://127.0.0.1:1/"})).await.ok();
    for _ in 0..21 {
        token.issue_key("acme").await;
    }
    let (revoked_key, _) = token.issue_key("acme").await;
    weir.delete(&format!("/v1/clients/acme/keys/{revoked_key}")).await.ok();
    let lift = json!({"networks": ["198.51.100.0/24"], "limits": {"second": 900}, "ends": "2027-03-11", "note": "fair", "reason": "a test"});
    token.post("/v1/lifts", lift).await.ok();
    token.post("/v1/blocks", json!({"tool": "crawl", "ends": "2027-03-11", "note": "abuse"})).await.ok();
    token.post("/v1/invitations", json!({"name": "unused"})).await.ok();
    let asked = token.post("/v1/invitations", json!({"name": "asked"})).await.ok();
    assert_eq!(ask(&weir, &asked).await, 200);

    let dry_run = weir.delete(&format!("{path}?dry_run=true")).await.ok();
    let expected = json!({
        "operators": ["invited"], "passwords": ["ada"], "roles": ["promoted"], "tokens": ["<spare>"],
        "webhooks": ["hook"], "keys": vec!["acme"; 20], "lifts": ["fair"], "blocks": ["abuse"], "invitations": ["asked"],
    });
    assert_eq!(names(&dry_run), expected);
    assert_eq!(dry_run["lives_on"][5]["count"], 21);
    assert_eq!(dry_run["lives_on"][0]["items"][0]["uncertain"], false);
    token.get("/v1/tokens").await.ok();

    if cfg!(feature = "dashboard") {
        let (viewer, _) = operator(&weir, "viewer", "admin").await;
        let id = path.rsplit('/').next().unwrap();
        let shown = viewer.post("/api/admin/token_survivors", json!({"id": id})).await.text;
        assert!(shown.contains("Tokens (1): <spare>") && shown.contains("and 1 more"), "{shown}");
    }
    assert_eq!(weir.delete(&path).await.ok()["lives_on"], dry_run["lives_on"]);
}

#[tokio::test]
async fn an_upgrade_voids_the_links_that_grant_access_and_know_only_a_name() {
    let stores = Stores::new(Backend::Sqlite).await;
    std::fs::write(stores.folder.path().join("weir.db"), include_bytes!("../fixtures/0.1.0.sqlite")).unwrap();
    sqlx::any::install_default_drivers();
    let database = sqlx::AnyPool::connect(&stores.database_url).await.unwrap();
    for sql in [
        "INSERT INTO links SELECT $1, '/join', id, 'revoked token', 9000000000000 FROM operators",
        "UPDATE invitations SET sha256 = $1",
    ] {
        let hash = weir_engine::values::Hash::of("old").to_string();
        assert_eq!(sqlx::query(sql).bind(hash).execute(&database).await.unwrap().rows_affected(), 1);
    }
    database.close().await;

    let weir = Weir::with(stores, |_| {}).await;
    let link = json!({"url": "?token=old"});
    assert_eq!(join(&weir, &link).await, 410);
    assert_eq!(ask(&weir, &link).await, 200);
}

#[tokio::test]
async fn what_the_log_knows_only_by_name_is_listed_as_uncertain() {
    let weir = Weir::start().await;
    let (token, path) = admin_token(&weir, "deploy").await;
    operator(&token, "ada", "admin").await;
    operator(&weir, "bo", "admin").await;
    weir.run_sql("UPDATE audit SET token = 'unknown'").await;
    let revoked = weir.delete(&path).await.ok();
    assert_eq!(names(&revoked), json!({"operators": ["ada"]}));
    assert_eq!(revoked["lives_on"][0]["items"][0]["uncertain"], true);
}
