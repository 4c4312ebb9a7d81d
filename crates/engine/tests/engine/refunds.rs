use serde_json::{Value, json};
use weir_engine::Budget;

use crate::world::*;

const LIMITS: [&str; 4] = ["hour 9 usd hour", "day 9 usd day", "month 90 calls month", "tokens 90000 tokens day"];

fn refund_of(mut event: Value) -> Value {
    event["refund"] = true.into();
    event
}

#[test]
fn a_refund_gives_back_calls_tokens_and_dollars() {
    let mut world = World::limited(&LIMITS);
    world.send(json!({"calls": 5, "input_tokens": 1000, "usd": 9})).expect(acme(), "budget_exceeded day 43200");
    world.at("12:30:00").refund(json!({"calls": 1, "input_tokens": 300, "usd": "1"}));
    assert_eq!(["hour", "day", "month", "tokens"].map(|name| world.used(name)), ["8", "8", "4", "700"]);
    assert_eq!(world.taken_today(), "8 + 0");
    world.expect(acme(), "ok");
}

#[test]
fn an_event_sent_again_as_a_refund_gives_back_what_it_cost() {
    let mut world = World::limited(&LIMITS);
    for model in ["gpt-4o", "unheard-of"] {
        let event = json!({"model": model, "usage": {"prompt_tokens": 10_000, "completion_tokens": 1000}});
        world.send(event.clone()).refund(event);
        assert_eq!([world.used("day"), world.used("tokens"), world.estimated()], ["0", "0", "0"]);
    }
}

#[test]
fn a_refund_is_in_the_period_of_its_time() {
    let mut world = World::limited(&["hour 9 usd hour", "day 9 usd day", "month 90 usd month"]);
    world.send(json!({"usd": 3})).at("2027-03-10T09:00:00Z").send(json!({"usd": 2}));
    world.at("2027-03-10T10:00:00Z").send(json!({"usd": 1}));
    let used = |world: &World| ["hour", "day", "month"].map(|name| world.used(name));
    assert_eq!(used(world.refund(json!({"usd": 3, "time": time("12:00:00")}))), ["1", "3", "3"]);
    assert_eq!(world.taken(Budget::day_of(time("12:00:00"))), "0 + 0");
    assert_eq!(used(world.refund(json!({"usd": 1, "time": "2027-03-10T09:00:00Z"}))), ["1", "2", "2"]);
    // What its own hour lacks comes from the rest of its day.
    assert_eq!(used(world.refund(json!({"usd": "1.5"}))), ["0", "0.5", "0.5"]);
    world.rejects(refund_of(json!({"usd": 1, "time": "2027-03-01"})), "time: is over 7 days behind");
}

#[test]
fn a_refund_names_the_key_tool_and_model_of_its_charge() {
    let mut world = World::limited(&["own 9 usd day per=key tools=search", "calls 9 calls day per=key"]);
    let one = world.add_key("one");
    world.add_key("two");
    world.expect(json!({"key": "one", "tool": "search"}), "ok");
    world.send(json!({"key": "one", "tool": "search", "model": "m", "usd": 3}));
    for names in [
        json!({"key": "two", "tool": "search", "model": "m"}),
        json!({"key": "one", "tool": "recall", "model": "m"}),
        json!({"key": "one", "tool": "search", "model": "n"}),
        json!({"key": "one", "tool": "search"}),
        json!({"tool": "search", "model": "m"}),
    ] {
        let mut refund = refund_of(names);
        refund["usd"] = 1.into();
        let why =
            "usd: is more than the $0 used on 2027-03-09 with this key, tool and model; a refund must name the same";
        world.rejects(refund, why);
    }
    // The call was counted by the check, which knew of no model.
    world.refund(json!({"key_id": one, "tool": "search", "model": "m", "usd": 1, "calls": 1}));
    let standings = ["own", "calls"].map(|name| world.standing(json!({"key": "one"}), name));
    assert_eq!(standings, ["2 + 0, 7 left", "0 + 0, 9 left"]);
}

#[test]
fn a_refund_that_is_too_large_or_unclear_gives_back_nothing() {
    let mut world = World::limited(&LIMITS);
    world.send(json!({"usd": 5, "time": "2027-03-08"})).send(json!({"calls": 2, "input_tokens": 10, "usd": 3}));
    for (refund, error) in [
        (json!({"calls": 1, "usd": "3.000000001"}), "usd: is more than the $3 used on 2027-03-09"),
        (json!({"calls": 3, "usd": 1}), "calls: is more than the 2 used"),
        (json!({"input_tokens": 11, "usd": 1}), "input_tokens: is more than the 10 tokens used"),
        (json!({"client": "other", "usd": 1}), "usd: is more than the $0 used"),
        (json!({"usd": 0}), "usd: there is nothing to give back"),
        (json!({"refused": 1}), "refused: cannot be refunded"),
        (json!({"hold": "a", "usd": 1}), "hold: a refund gives back a held call or amounts, not both"),
        (json!({"hold": "a"}), "hold: is not open"),
    ] {
        world.rejects(refund_of(refund), error);
    }
}

#[test]
fn nothing_is_given_back_twice() {
    let mut world = World::limited(&LIMITS);
    let refund = refund_of(json!({"id": "r-1", "usd": 2}));
    world.send(json!({"id": "e-1", "usd": 3})).send(refund.clone());
    assert_eq!(world.try_send(refund), "duplicate");
    world.rejects(refund_of(json!({"usd": 2})), "usd: is more than the $1 used");
    world.rejects(refund_of(json!({"id": "e-1", "usd": 3})), "id: was already used");
    assert_eq!(world.used("day"), "1");
}

#[test]
fn a_refund_may_come_before_its_charge_in_one_batch() {
    let mut world = World::limited(&LIMITS);
    let batch =
        json!([{"id": "r", "client": "acme", "refund": true, "usd": 1}, {"id": "e", "client": "acme", "usd": 3}]);
    assert_eq!(world.line("event", batch).unwrap()["accepted"], 2);
    assert_eq!(world.used("day"), "2");
}

#[test]
fn a_refund_gives_nothing_to_a_rate_limit() {
    for window in ["bucket/60", "rolling/60"] {
        let mut world = World::limited(&[format!("rate 2 calls {window}"), "day 2 calls day".into()]);
        world.expect(acme(), "ok").expect(holding("a", "1"), "ok");
        world.refund(json!({"hold": "a"})).refund(json!({"calls": 1}));
        assert_eq!([world.used("rate"), world.used("day")], ["2", "0"]);
    }
}

#[test]
fn a_refund_of_a_hold_releases_it_and_gives_back_its_call_once() {
    for at in ["12:01:00", "13:00:00"] {
        let mut world = World::limited(&["calls 9 calls day per=key tools=search", "budget 9 usd day"]);
        world.add_key("one");
        let hold = json!({"id": "a", "usd": 2, "on_lapse": "charge"});
        world.expect(json!({"key": "one", "tool": "search"}), "ok");
        world.expect(json!({"key": "one", "tool": "search", "units": 3, "hold": hold}), "ok");
        world.at(at).refund(json!({"hold": "a"})).rejects(refund_of(json!({"hold": "a"})), "hold: is not open");
        let standings = ["calls", "budget"].map(|name| world.at("14:00:00").standing(json!({"key": "one"}), name));
        assert_eq!(standings, ["1 + 0, 8 left", "0 + 0, 9 left"]);
        assert_eq!([world.estimated(), world.taken_today()], ["0", "0 + 0"]);
    }
}

#[test]
fn a_refund_undoes_overage_first_and_then_the_allowance() {
    for window in ["hour", "day", "month"] {
        let mut world = World::limited(&[format!("plan 10 calls {window} on_limit=overage")]);
        world.expect(json!({"client": "acme", "units": 8}), "ok").at("12:30:00").send(json!({"calls": 5}));
        // These calls were within the allowance themselves.
        world.refund(json!({"calls": 2, "time": time("12:00:00")}));
        assert_eq!([world.overage("plan"), world.used("plan")], ["1", "11"], "{window}");
        world.refund(json!({"calls": 4}));
        assert_eq!([world.overage("plan"), world.used("plan")], ["0", "7"], "{window}");
        assert_eq!(world.send(json!({"calls": 4})).overage("plan"), "1", "{window}");
    }
}

#[test]
fn a_refund_leaves_the_overage_of_other_periods_and_tools() {
    for (window, later) in [
        ("hour", "2027-03-31T23:00:00Z"),
        ("bucket/60", "2027-03-31T23:00:00Z"),
        ("day", "2027-04-01"),
        ("month", "2027-04-01"),
    ] {
        let mut world = World::limited(&[format!("plan 10 calls {window} on_limit=overage tools=search")]);
        world.at("2027-03-31T22:00:00Z").send(json!({"calls": 11, "tool": "search"}));
        world.at(later).send(json!({"calls": 15, "tool": "search"})).send(json!({"calls": 3}));
        world.refund(json!({"calls": 3, "tool": "search", "time": "2027-03-31T22:00:00Z"})).refund(json!({"calls": 3}));
        assert_eq!(world.overage("plan"), "5", "{window}");
    }
}

#[test]
fn a_refund_undoes_only_its_own_keys_overage() {
    let mut world = World::limited(&["plan 10 calls day on_limit=overage per=key"]);
    world.add_key("one");
    world.add_key("two");
    world.send(json!({"key": "one", "calls": 11})).send(json!({"key": "two", "calls": 15}));
    assert_eq!(world.refund(json!({"key": "one", "calls": 3})).overage("plan"), "5");
}

#[test]
fn a_refund_with_no_key_undoes_the_overage_that_its_charge_pushed_each_key_into() {
    let mut world = World::limited(&["plan 10 calls day on_limit=overage per=key"]);
    world.add_key("one");
    world.add_key("two");
    world.send(json!({"calls": 4}));
    world.send(json!({"key": "one", "calls": 7})).send(json!({"key": "two", "calls": 15}));
    assert_eq!(world.overage("plan"), "10");
    assert_eq!(world.refund(json!({"calls": 3})).overage("plan"), "6");
    // This one came after the keys' use, and billed them nothing.
    assert_eq!(world.send(json!({"calls": 2})).refund(json!({"calls": 2})).overage("plan"), "6");
}

#[test]
fn a_keys_refund_leaves_the_overage_that_usage_with_no_key_ran_up_by_itself() {
    let mut world = World::limited(&["plan 10 calls day on_limit=overage per=key"]);
    world.add_key("one");
    assert_eq!(world.send(json!({"key": "one", "calls": 3})).send(json!({"calls": 12})).overage("plan"), "2");
    assert_eq!(world.refund(json!({"key": "one", "calls": 3})).overage("plan"), "2");
}

#[test]
fn a_refund_undoes_overage_that_was_billed_under_other_terms() {
    let billing = |max: u32| [format!("plan {max} calls month on_limit=overage")];
    let mut world = World::limited(&billing(10));
    world.send(json!({"calls": 13})).at("13:00:00").change_limits(&billing(100));
    assert_eq!(world.refund(json!({"calls": 2})).overage("plan"), "1");

    // The charge is from before the only tier that billed, which the client has since left.
    let mut world = World::limited(&["plan 10 calls month"]);
    world.apply(json!({"tiers": {"billed": tier(&billing(10))}}));
    world.send(json!({"calls": 8})).at("13:00:00").change(json!({"clients": {"acme": {"tier": "billed"}}}));
    world.send(json!({"calls": 5})).at("14:00:00").change(json!({"clients": {"acme": {"tier": "test"}}}));
    assert_eq!(world.refund(json!({"calls": 2, "time": time("12:00:00")})).overage("plan"), "1");
}

#[test]
fn a_refund_reaches_a_limit_that_was_added_in_the_minute_of_its_charge() {
    let mut world = World::limited(&[""; 0]);
    world.at("12:00:20").change_limits(&["search 9 calls day tools=search"]);
    world.at("12:00:40").send(json!({"calls": 3, "tool": "search"}));
    assert_eq!(world.refund(json!({"calls": 1, "tool": "search"})).used("search"), "2");
    assert_eq!(world.at("13:00:00").refund(json!({"calls": 1, "tool": "search"})).used("search"), "1");
}

#[test]
fn a_refund_of_what_a_reset_has_cleared_frees_no_more_room() {
    let mut world = World::limited(&["day 9 usd day", "month 90 usd month"]);
    world.send(json!({"usd": 5})).at("13:00:00").reset("day").send(json!({"usd": 3}));
    world.refund(json!({"usd": 5, "time": time("12:00:00")}));
    assert_eq!([world.used("day"), world.used("month")], ["3", "3"]);
    assert_eq!(world.refund(json!({"usd": 1})).used("day"), "2");
}

#[test]
fn a_lift_gets_back_only_what_was_spent_under_it() {
    let mut world = World::limited(&["day 90 calls day"]);
    world.send(json!({"usd": 4})).at("12:30:00");
    let lift = world.lift(json!({"client": "acme", "limits": {"day": 100}, "budget_usd": 3}));
    let budget = Budget::Lift(lift.parse().unwrap());
    assert_eq!(world.send(json!({"usd": 3})).status(acme())["lift"], Value::Null);
    assert_eq!(world.refund(json!({"usd": 1, "time": time("12:00:00")})).taken(budget), "3 + 0");
    assert_eq!(world.refund(json!({"usd": 1})).taken(budget), "2 + 0");
    assert_eq!(world.status(acme())["lift"], lift);
    assert_eq!(world.refund(json!({"usd": 4})).taken(budget), "0 + 0");
    assert_eq!(world.taken_today(), "1 + 0");
}
