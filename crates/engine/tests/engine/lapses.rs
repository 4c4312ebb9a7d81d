//! Holds by model, holds that are charged on lapsing, and the real figures that replace those estimates.

use serde_json::{Value, json};
use weir_engine::{Budget, Span};

use crate::world::*;

const LIMITS: [&str; 3] = ["day 9 usd day", "month 90 usd month", "tokens 900000 tokens month"];

/// It holds $0.035, and 11,000 tokens.
fn by_model(id: &str) -> Value {
    json!({"client": "acme", "hold": {"id": id, "model": "gpt-4o", "input_tokens": 10_000, "output_tokens": 1000}})
}

fn with_hold(mut check: Value, field: &str, value: impl Into<Value>) -> Value {
    check["hold"][field] = value.into();
    check
}

/// It costs $0.003 on the model of [`by_model`].
fn real_figure(hold: &str) -> Value {
    json!({"hold": hold, "usage": {"prompt_tokens": 800, "completion_tokens": 100}})
}

#[test]
fn a_hold_by_model_is_the_most_that_its_tokens_could_cost() {
    // Anthropic's input may all be written to the one-hour cache, at $6 a million.
    for (model, held) in [("gpt-4o", "0.035"), ("claude-sonnet-4-5", "0.075"), ("unheard-of", "0.225")] {
        let mut world = World::limited(&LIMITS);
        world.expect(with_hold(by_model("a"), "model", model), "ok");
        assert!(world.standing(acme(), "day").starts_with(&format!("0 + {held},")), "{model}");
        assert_eq!(world.standing(acme(), "tokens"), "0 + 11000, 889000 left");
    }
    World::limited(&["day 0.03 usd day"]).expect(by_model("a"), "too_large day");
}

#[test]
fn a_lapse_charges_a_hold_by_model_and_releases_any_other_unless_it_says_otherwise() {
    for (check, charged) in [
        (by_model("a"), "0.035"),
        (with_hold(by_model("a"), "on_lapse", "release"), "0"),
        (with_hold(by_model("a"), "usd", 2), "0"),
        (holding("a", "2"), "0"),
        (with_hold(holding("a", "2"), "on_lapse", "charge"), "2"),
    ] {
        let mut world = World::limited(&LIMITS);
        assert_eq!(world.expect(check.clone(), "ok").at("12:09:59.999").used("day"), "0");
        world.at("12:10:00").at("12:20:00");
        assert!(world.standing(acme(), "day").starts_with(&format!("{charged} + 0,")), "{check}");
        assert_eq!([world.estimated(), world.taken_today()], [charged.into(), format!("{charged} + 0")]);
    }
}

#[test]
fn a_hold_that_is_due_weighs_until_its_charge_is_recorded_and_can_still_be_settled() {
    let mut world = World::limited(&LIMITS);
    world.expect(by_model("a"), "ok");
    world.now = time("13:00:00");
    world.sweep();
    assert_eq!([world.standing(acme(), "day"), world.taken_today()], ["0 + 0.035, 8.965 left", "0 + 0.035"]);
    world.report(real_figure("a"));
    assert_eq!(world.at("14:00:00").standing(acme(), "day"), "0.003 + 0, 8.997 left");
}

#[test]
fn a_lapse_and_its_real_figure_land_in_the_holds_period() {
    for (before, after, month) in [
        ("2027-03-09T23:55:00Z", "2027-03-10T00:05:00Z", ["0.035", "0.003"]),
        ("2027-03-31T23:55:00Z", "2027-04-01T00:05:00Z", ["0", "0"]),
    ] {
        let mut world = World::limited(&LIMITS);
        let its_day = Budget::day_of(time(before));
        world.at(before).expect(by_model("a"), "ok").at(after);
        assert_eq!([world.used("day"), world.used("month"), world.taken(its_day)], ["0", month[0], "0.035 + 0"]);
        world.send(real_figure("a"));
        assert_eq!([world.used("day"), world.used("month"), world.taken(its_day)], ["0", month[1], "0.003 + 0"]);
        assert_eq!(world.taken_today(), "0 + 0");
    }
}

#[test]
fn a_lapse_at_a_months_end_is_billed_in_that_month_until_its_real_figure_comes() {
    let mut world = World::limited(&["plan 1 usd month on_limit=overage"]);
    world.at("2027-03-31T23:55:00Z").send(json!({"usd": "0.99"})).expect(by_model("a"), "ok");
    assert_eq!(world.at("2027-04-01T00:05:00Z").overage("plan"), "0.025");
    assert_eq!(world.send(json!({"hold": "a", "usd": "0.02"})).overage("plan"), "0.01");
}

#[test]
fn a_lapse_and_its_real_figure_land_on_the_holds_key_and_tool_but_in_no_rate_limit() {
    let mut world = World::limited(&["own 9 usd day per=key tools=search", "rate 9 usd rolling/3600"]);
    world.add_key("one");
    world.add_key("two");
    let standings = |world: &World| ["one", "two"].map(|key| world.standing(json!({"key": key}), "own"));
    world.expect(json!({"key": "one", "tool": "search", "hold": by_model("a")["hold"]}), "ok").at("12:10:00");
    assert_eq!(standings(&world), ["0.035 + 0, 8.965 left", "0 + 0, 9 left"]);
    world.send(real_figure("a"));
    assert_eq!(standings(&world), ["0.003 + 0, 8.997 left", "0 + 0, 9 left"]);
    assert_eq!(world.standing(acme(), "rate"), "0 + 0, 9 left");
}

#[test]
fn the_real_figure_replaces_an_estimate_once() {
    let mut world = World::limited(&LIMITS);
    let mut event = real_figure("a");
    event["id"] = "e".into();
    world.expect(by_model("a"), "ok").at("12:30:00").send(event.clone());
    assert_eq!([world.used("day"), world.used("tokens"), world.estimated()], ["0.003", "900", "0"]);
    assert_eq!(world.try_send(event), "duplicate");
    // Any other event of that hold is more usage, and takes nothing away.
    assert_eq!(world.send(json!({"hold": "a", "usd": 1})).used("day"), "1.003");
}

#[test]
fn the_real_figure_replaces_the_oldest_estimate_of_its_id_whichever_lapsed_first() {
    let mut world = World::limited(&LIMITS);
    let charged = |usd, seconds: u32| with_hold(with_hold(holding("a", usd), "on_lapse", "charge"), "seconds", seconds);
    world.expect(charged("2", 1800), "ok").at("12:01:00").expect(charged("1", 60), "ok");
    assert_eq!(world.at("12:05:00").at("13:00:00").used("day"), "3");
    assert_eq!(world.send(json!({"hold": "a", "usd": "0.5"})).used("day"), "1.5");
}

#[test]
fn an_estimate_can_be_replaced_for_seven_days() {
    let mut world = World::limited(&LIMITS);
    world.expect(by_model("a"), "ok").expect(by_model("b"), "ok").at("12:10:00");
    assert_eq!(world.at("2027-03-16T12:10:00Z").send(real_figure("a")).used("month"), "0.038");
    world.now = world.now + Span::ms(1);
    world.rejects(real_figure("b"), "hold: was charged as an estimate over 7 days ago");
    // It is not in the way of a later hold with the same id.
    world.expect(by_model("b"), "ok").at("2027-03-16T13:00:00Z").send(real_figure("b"));
    assert_eq!(world.used("month"), "0.041");
}

#[test]
fn an_estimate_in_a_final_month_stands() {
    let mut world = World::limited(&LIMITS);
    world.at("2027-03-31T23:55:00Z").expect(by_model("a"), "ok").at("2027-04-01T00:05:00Z");
    world.at("2027-04-08").rejects(real_figure("a"), "hold: was charged as an estimate in a month that is final");
}

#[test]
fn an_event_that_names_no_model_takes_its_holds() {
    for event in [real_figure("a"), json!({"hold": "a", "input_tokens": 800, "output_tokens": 100})] {
        let mut world = World::limited(&LIMITS);
        world.expect(by_model("a"), "ok").send(event);
        assert_eq!((world.last_record().model(), &*world.last_cost()), ("gpt-4o", "0.003"));
    }
    let mut world = World::limited(&LIMITS);
    world.expect(by_model("a"), "ok").send(json!({"hold": "a", "model": "gpt-4o-mini", "input_tokens": 1000}));
    assert_eq!((world.last_record().model(), &*world.last_cost()), ("gpt-4o-mini", "0.00015"));
}

#[test]
fn an_event_with_a_hold_and_a_model_but_no_usage_is_charged_what_was_held() {
    let unknown = json!({"hold": "a", "model": "gpt-4o", "input_tokens": null, "output_tokens": null, "usage": null});
    for (check, held) in [(by_model("a"), "0.035"), (holding("a", "0.5"), "0.5")] {
        let mut world = World::limited(&LIMITS);
        world.expect(check, "ok").send(unknown.clone());
        assert_eq!(world.last_cost(), format!("~{held}"));
        // Neither saying so again nor the hold's time running out adds to it.
        world.send(unknown.clone()).at("13:00:00");
        assert_eq!([world.used("day"), world.taken_today()], [held.into(), format!("{held} + 0")]);
        world.send(real_figure("a"));
        assert_eq!([world.used("day"), world.estimated()], ["0.003", "0"]);
        world.rejects(unknown.clone(), "hold: is not open");
    }
}

#[test]
fn an_event_with_a_hold_and_neither_a_model_nor_usage_releases_it() {
    for at in ["12:01:00", "13:00:00"] {
        let mut world = World::limited(&LIMITS);
        world.expect(by_model("a"), "ok").at(at).send(json!({"hold": "a"})).at("14:00:00");
        assert_eq!([world.standing(acme(), "day"), world.used("tokens")], ["0 + 0, 9 left", "0"]);
        assert_eq!([world.estimated(), world.taken_today()], ["0", "0 + 0"]);
    }
}

#[test]
fn a_restart_neither_loses_a_lapse_nor_charges_it_again() {
    let mut world = World::limited(&LIMITS);
    world.expect(by_model("a"), "ok").restart();
    world.at("12:10:00").restart();
    assert_eq!(world.at("12:20:00").standing(acme(), "day"), "0.035 + 0, 8.965 left");
}

#[test]
fn a_free_calls_hold_is_judged_by_the_limits_that_it_touches() {
    let mut world = World::limited(&["calls 1 calls day", "tokens 5 tokens day", "budget 9 usd day"]);
    let free = |hold| json!({"client": "acme", "units": 0, "hold": hold});
    world.send(json!({"calls": 1, "input_tokens": 5, "usd": 0}));
    assert_eq!(world.answer(free(json!({"id": "a", "usd": 5})))["hold"], "a");
    assert_eq!([world.standing(acme(), "budget"), world.used("calls")], ["0 + 5, 4 left", "1"]);
    world.expect(free(json!({"usd": 5})), "held budget 1");
    world.expect(free(json!({"tokens": 1})), "quota_exceeded tokens 43200");
    world.expect(json!({"client": "acme", "mcp": {"method": "ping"}, "hold": {"usd": 5}}), "held budget 1");
    world.restart();
    assert_eq!(world.standing(acme(), "budget"), "0 + 5, 4 left");
    world.change(json!({"clients": {"acme": {"suspended": true}}})).expect(free(json!({"usd": 1})), "suspended");
}
