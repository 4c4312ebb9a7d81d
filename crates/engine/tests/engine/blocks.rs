use serde_json::json;
use weir_engine::policy::Entry;

use crate::world::*;

#[test]
fn a_block_shuts_out_what_it_names_until_it_ends_and_beats_a_lift() {
    let call = json!({"key": "one", "ip": "203.0.113.7", "tool": "search"});
    let key_id = World::limited(&["day 9 calls day"]).add_key("one");
    for (mut block, spared) in [
        (json!({"networks": ["203.0.113.0/24"]}), json!({"key": "one", "ip": "203.0.114.7"})),
        (json!({"client": "acme"}), json!({"client": "other", "tool": "acme"})),
        (json!({"key_id": key_id}), acme()),
        (json!({"tool": "search"}), json!({"client": "search", "tool": "recall"})),
        (json!({"client": "acme", "tool": "search"}), json!({"client": "other", "tool": "search"})),
    ] {
        let mut world = World::limited(&["day 9 calls day"]);
        world.add_key("one");
        world.lift(json!({"client": "acme", "limits": {"day": 99}}));
        block["ends"] = json!(time("13:00:00"));
        world.apply(json!({"blocks": [block]}));
        world.expect(call.clone(), "blocked").expect(spared, "ok");
        world.at("12:59:59.999").expect(call.clone(), "blocked").at("13:00:00").expect(call.clone(), "ok");
    }
}

#[test]
fn a_block_shows_in_the_status_apart_from_suspension_and_can_be_removed() {
    let mut world = World::shipped();
    let id = world.apply(json!({"blocks": [{"client": "acme", "ends": "2028-01-01"}]}));
    let status = world.status(acme());
    assert_eq!((&status["block"], &status["suspended"]), (&json!(id), &json!(false)));
    world.replay.policy.put(Entry::Block(id.parse().unwrap(), None));
    world.expect(acme(), "ok");
}

#[test]
fn a_bad_block_names_its_field() {
    for (mut block, field, cause) in [
        (json!({}), "networks", "a block names"),
        (json!({"tool": ""}), "tool", "blank"),
        (json!({"key_id": "key_1"}), "key_id", "no key"),
        (json!({"networks": ["0.0.0.0/0"]}), "networks[0]", "confirm_wide"),
    ] {
        block["ends"] = "2028-01-01".into();
        assert_invalid(World::shipped().plan(json!({"blocks": [block]})), &format!("blocks[0].{field}"), cause);
    }
}
