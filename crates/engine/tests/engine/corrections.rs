//! What holds of refunds, lapses and repricing, over random tiers and traffic.

use std::collections::BTreeMap;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};
use weir_engine::policy::Window;
use weir_engine::status::LimitStatus;
use weir_engine::values::Amounts;
use weir_engine::{Budget, Counters, Span, Text};

use crate::model::Usage;
use crate::traffic::*;
use crate::world::*;

/// All that a correction puts right: everything but rate limits.
#[derive(Debug, PartialEq)]
struct Books {
    limits: Vec<LimitStatus>,
    budgets: Vec<String>,
    overage: BTreeMap<Text, Amounts>,
}

fn books(world: &World) -> Books {
    let is_calendar = |limit: &LimitStatus| !matches!(limit.window, Window::Bucket | Window::Rolling);
    let limits: Vec<_> = standings(world).into_iter().flat_map(|status| status.limits).filter(is_calendar).collect();
    let mut overage = world.overages();
    overage.retain(|name, _| limits.iter().any(|limit| limit.name == *name));
    let days = (-1..40).map(|days| Budget::day_of(world.now - Span::days(days)));
    let lifts = world.policy().lifts().map(|lift| Budget::Lift(lift.id));
    Books { limits, budgets: days.chain(lifts).map(|budget| world.taken(budget)).collect(), overage }
}

/// With a lift on a limit of its own, which therefore only counts what is spent.
fn lifted_world(limits: &[String]) -> World {
    let mut world = world(&[limits, &["lifted 1000 calls day".into()]].concat());
    world.lift(json!({"client": "acme", "limits": {"lifted": 2000}, "budget_usd": 1_000_000, "ends": "2027-06-01"}));
    world
}

/// Most of them bill.
fn calendar_limits(meters: &'static [&'static str]) -> impl Strategy<Value = Vec<String>> {
    let one = (
        1..20u32,
        select(meters),
        select(&["hour", "day", "month"][..]),
        select(&["", " per=key"][..]),
        select(&["", " tools=search"][..]),
        select(&["overage", "overage", "overage", "refuse"][..]),
    );
    let text = |(name, (max, meter, window, per, tools, on))| {
        format!("l{name} {max} {meter} {window}{per}{tools} on_limit={on}")
    };
    vec(one, 1..=3).prop_map(move |limits| limits.into_iter().enumerate().map(text).collect())
}

/// An event of the model `new`, with a key, after a pause.
#[derive(Clone, Debug)]
struct Use {
    pause_ms: i64,
    age_ms: i64,
    key: usize,
    tool: &'static str,
    /// In units of 20,000.
    input: u64,
    output: u64,
}

fn uses() -> impl Strategy<Value = Vec<Use>> {
    let pause = prop_oneof![0..40_000i64, 0..9_000_000i64];
    let age = prop_oneof![3 => Just(0), 1 => 0..100_000_000i64];
    let one = (pause, age, 0..2usize, select(&["search", "recall"][..]), 1..9u64, 0..3u64);
    vec(
        one.prop_map(|(pause_ms, age_ms, key, tool, input, output)| Use { pause_ms, age_ms, key, tool, input, output }),
        1..25,
    )
}

impl Use {
    fn send(&self, world: &mut World) {
        world.now = world.now + Span::ms(self.pause_ms);
        world.send(json!({
            "key": KEYS[self.key], "tool": self.tool, "time": world.now - Span::ms(self.age_ms), "model": "new",
            "input_tokens": self.input * 20_000, "output_tokens": self.output * 20_000,
        }));
    }
}

/// Some corrections of the latest traffic. Many are rejected.
fn correct(world: &mut World, index: usize, usage: &Usage) {
    let mut event = match index % 5 {
        0 => event_of(usage, world.now),
        1 => json!({"hold": (index % 3).to_string()}),
        2 => json!({"hold": (index % 3).to_string(), "model": "new", "refund": false}),
        3 => json!({"model": format!("new-{}", index / 10), "input_tokens": 100_000, "refund": false}),
        _ => {
            world.price(&format!("new-{}", index / 10), index as u32, 0);
            return;
        }
    };
    event.as_object_mut().unwrap().entry("refund").or_insert(Value::Bool(true));
    world.try_send(event);
}

proptest! {
    #![proptest_config(config(100))]

    #[test]
    fn the_records_of_corrections_replay_to_the_same_counters_and_spend(
        limits in limits(3), steps in steps_with_lapses(), refunded in usage(0),
    ) {
        let mut world = lifted_world(&limits);
        for (index, step) in steps.iter().enumerate() {
            take(&mut world, step);
            correct(&mut world, index, &refunded);
        }
        let counters = world.replay.ledger.read("acme", Counters::clone);
        prop_assert_eq!(&stored_counters(&counters), &counters);
        let live = (standings(&world), books(&world));
        world.restart();
        prop_assert_eq!((standings(&world), books(&world)), live);
    }

    #[test]
    fn a_charge_and_its_refund_leave_the_books_as_they_were(
        limits in prop_oneof![limits(3), calendar_limits(&["calls", "tokens", "usd"])], steps in steps_with_lapses(),
        usage in usage(1), age in prop_oneof![Just(0), 0..100_000i64, 0..300_000_000i64], pause in forward(),
    ) {
        let [mut plain, mut refunded] = [(); 2].map(|()| lifted_world(&limits));
        for step in &steps {
            take(&mut plain, step);
            take(&mut refunded, step);
        }
        let event = event_of(&usage, refunded.now - Span::ms(age));
        refunded.send(event.clone());
        // A hold may lapse meanwhile. One with no key takes keys past their `max` and bills them nothing, so what they
        // pay next depends on the order. A refund undoes the latest overage, and does not work that out again.
        let has_no_key = |step: &Step| matches!(step, Step::ChargedCall(usage, _) if usage.who.key.is_none());
        let is_shared = steps.iter().any(has_no_key) && limits.iter().any(|limit| limit.contains("per=key"));
        let pause = if is_shared { 0 } else { pause };
        take(&mut plain, &Step::Pass(pause));
        take(&mut refunded, &Step::Pass(pause));
        refunded.refund(event);
        prop_assert_eq!(books(&refunded), books(&plain));
    }

    #[test]
    fn repricing_ends_where_the_right_price_would_have(
        limits in calendar_limits(&["usd"]), uses in uses(), priced_after in 0..25usize,
        input in 0..40u32, output in 1..200u32,
    ) {
        let [mut right, mut mended] = [(); 2].map(|()| lifted_world(&limits));
        right.price("new", input, output);
        for (index, one) in uses.iter().enumerate() {
            one.send(&mut right);
            one.send(&mut mended);
            if index == priced_after.min(uses.len() - 1) {
                mended.price("new", input, output);
            }
        }
        prop_assert_eq!(books(&mended), books(&right));
        prop_assert_eq!(mended.estimated(), "0");
    }
}
