use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::{Value, json};
use weir_engine::caller::Downgrade;
use weir_engine::policy::{Entry, Revocation};

use crate::world::*;

const WEIRS_SEED: [u8; 32] = [7; 32];
const PKCS8_ED25519_PREFIX: &str = "302e020100300506032b657004220420";

fn world() -> World {
    let public = ed25519_dalek::SigningKey::from_bytes(&WEIRS_SEED).verifying_key();
    let mut world = World::shipped();
    world.set(|settings| settings.uplift_public_key = Some(BASE64_URL_SAFE_NO_PAD.encode(public)));
    world
}

/// Good until 13:00.
fn claims(id: &str, issued: &str) -> Value {
    json!({"iss": "weir", "sub": "github:42", "jti": id, "iat": time(issued).0 / 1000, "exp": time("13:00:00").0 / 1000})
}

fn sign(claims: &Value, seed: [u8; 32]) -> String {
    let der = [hex::decode(PKCS8_ED25519_PREFIX).unwrap(), seed.to_vec()].concat();
    jsonwebtoken::encode(&Header::new(Algorithm::EdDSA), claims, &EncodingKey::from_ed_der(&der)).unwrap()
}

fn token(id: &str, issued: &str) -> String {
    sign(&claims(id, issued), WEIRS_SEED)
}

#[track_caller]
fn assert_standing(world: &mut World, token: &str, downgrade: Option<Downgrade>) {
    let who = json!({"key": token, "ip": "203.0.113.7"});
    let decision = world.decision(who.clone());
    let wanted = if downgrade.is_some() { ["ip:203.0.113.7", "anonymous"] } else { ["github:42", "read-uplift"] };
    assert_eq!([decision.client.unwrap(), decision.tier.unwrap()], wanted);
    assert_eq!(world.last_record().notes.as_ref().and_then(|notes| notes.downgrade), downgrade);
    let standing = &world.status(who)["token"];
    assert_eq!((&standing["present"], &standing["valid"]), (&json!(true), &json!(downgrade.is_none())));
}

#[test]
fn a_users_tokens_share_sixty_calls_a_second() {
    let mut world = world();
    let passed = ["a", "b"].map(|id| world.passes(40, json!({"key": token(id, "11:00:00")})));
    assert_eq!(passed, [40, 20]);
}

#[test]
fn a_token_expires_by_the_time_passed_in() {
    let (mut world, token) = (world(), token("a", "11:00:00"));
    assert_standing(world.at("12:59:59.999"), &token, None);
    assert_standing(world.at("13:00:00"), &token, Some(Downgrade::Expired));
    assert_eq!(world.status(json!({"key": token, "ip": "203.0.113.7"}))["token"]["expires"], "2027-03-09T13:00:00Z");
    assert_eq!(world.answer(json!({"key": token, "client": "acme"}))["client"], "acme");
    world.expect(json!({"key": token}), "invalid_key");
}

#[test]
fn usage_that_names_only_an_expired_token_is_still_its_users() {
    let (mut world, token) = (world(), token("a", "11:00:00"));
    world.at("13:00:00").report(json!({"key": token, "usd": 1}));
    assert_eq!(world.last_record().client, "github:42");
    assert_eq!(world.status(json!({"key": token}))["token"]["expires"], "2027-03-09T13:00:00Z");
}

#[test]
fn revoking_reaches_one_token_or_all_that_a_user_has_so_far() {
    let mut world = world();
    let [first, second, later] =
        [("a", "10:00:00"), ("b", "10:00:00"), ("c", "11:30:00")].map(|(id, at)| token(id, at));
    let revoke = |id: &str| Entry::Revocation(id.into(), Some(Revocation { at: time("11:00:00") }));
    assert_standing(&mut world, &first, None);
    world.replay.policy.put(revoke("a"));
    assert_standing(&mut world, &first, Some(Downgrade::Revoked));
    assert_standing(&mut world, &second, None);
    world.replay.policy.put(revoke("github:42"));
    assert_standing(&mut world, &second, Some(Downgrade::Revoked));
    assert_standing(&mut world, &later, None);
}

#[test]
fn a_token_that_weir_did_not_sign_is_as_no_key() {
    let claims = claims("a", "11:00:00");
    let encode = |json: &Value| BASE64_URL_SAFE_NO_PAD.encode(json.to_string());
    let mut for_a_client = claims.clone();
    for_a_client["sub"] = "acme".into();
    let good = token("a", "11:00:00");
    for forged in [
        sign(&claims, [8; 32]),
        sign(&for_a_client, WEIRS_SEED),
        good[..good.len() - 4].to_owned(),
        format!("{}.{}.", encode(&json!({"alg": "none"})), encode(&claims)),
        jsonwebtoken::encode(&Header::default(), &claims, &EncodingKey::from_secret(&[9; 32]).unwrap()).unwrap(),
    ] {
        assert_standing(&mut world(), &forged, Some(Downgrade::Forged));
    }
}

#[test]
fn without_a_usable_public_key_no_token_is_valid() {
    for key in [None, Some("c2hvcnQ")] {
        let mut world = World::shipped();
        world.set(|settings| settings.uplift_public_key = key.map(String::from));
        assert_standing(&mut world, &token("a", "11:00:00"), Some(Downgrade::Forged));
    }
}

#[test]
fn another_issuers_token_is_an_invalid_key() {
    let mut claims = claims("a", "11:00:00");
    claims["iss"] = "elsewhere".into();
    world().expect(json!({"key": sign(&claims, WEIRS_SEED), "ip": "203.0.113.7"}), "invalid_key");
}

#[test]
fn one_github_user_can_be_lifted() {
    let mut world = world();
    world.lift(json!({"client": "github:42", "limits": {"second": 70}}));
    assert_eq!(world.passes(80, json!({"key": token("a", "11:00:00")})), 70);
}
