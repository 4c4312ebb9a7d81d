//! A refused call passes once its wait is up, and not a second sooner.

use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use serde_json::json;
use weir_engine::{Budget, Check, Counters, Decision, Mode, Reason, Span, Time, Usd, decide};

use crate::traffic::*;
use crate::world::*;

/// What the check would be told at `at`, with nothing changed by asking.
fn trial(world: &World, check: &Check, at: Time) -> Decision {
    let caller = world.policy().identify(check.named(), at).unwrap();
    let mut counters = world.replay.ledger.read("acme", Counters::clone);
    let spend = world.replay.ledger.spend().clone();
    decide(world.policy(), &spend, &caller, check, &mut counters, at, Mode::Enforce).decision
}

#[derive(Clone, Debug)]
struct RandomLift {
    limit: usize,
    max: u32,
    after_ms: i64,
    lasts_ms: i64,
}

fn lift() -> impl Strategy<Value = RandomLift> {
    (0..3usize, 1..20u32, 0..120_000i64, 1..90_000i64).prop_map(|(limit, max, after_ms, lasts_ms)| RandomLift {
        limit,
        max,
        after_ms,
        lasts_ms,
    })
}

impl RandomLift {
    fn grant(&self, world: &mut World, limits: &[String], budget_usd: Option<u32>) {
        let starts = world.now + Span::ms(self.after_ms);
        let ends = starts + Span::ms(self.lasts_ms);
        let limits = json!({format!("l{}", self.limit % limits.len()): self.max});
        world.lift(
            json!({"client": "acme", "limits": limits, "starts": starts, "ends": ends, "budget_usd": budget_usd}),
        );
    }
}

fn lifted_world(limits: &[String], lifts: &[RandomLift]) -> World {
    let mut world = world(limits);
    for lift in lifts {
        lift.grant(&mut world, limits, None);
    }
    world
}

fn holds_weigh_on_a_lifts_budget(world: &World) -> bool {
    let mut budgeted = world.policy().lifts().filter(|lift| lift.budget_usd.is_some());
    budgeted.any(|lift| world.replay.ledger.spend().taken(Budget::Lift(lift.id)).held > Usd(0))
}

fn assert_waits_are_true(mut world: World, steps: &[Step]) {
    for step in steps {
        let Some((check, refusal)) = take(&mut world, step) else { continue };
        let Some(wait) = refusal.retry_after.filter(|_| refusal.reason != Some(Reason::Held)) else { continue };
        let [sooner, then] = [wait - 1, wait].map(|wait| trial(&world, &check, world.now + Span::seconds(wait as i64)));
        assert!(!sooner.allowed, "{} passes sooner", verdict(&refusal));
        // Only a rate limit's wait allows for holds, and only for its own.
        let is_own_rate = then.limit == refusal.limit && refusal.reason == Some(Reason::RateLimited);
        let is_excused = then.reason == Some(Reason::Held) && (!is_own_rate || holds_weigh_on_a_lifts_budget(&world));
        assert!(then.allowed || is_excused, "{}, then {}", verdict(&refusal), verdict(&then));
    }
}

proptest! {
    #![proptest_config(config(200))]

    #[test]
    fn a_call_passes_after_its_wait_and_not_a_second_sooner(
        limits in limits(3), lifts in vec(lift(), 0..3), steps in steps(forward()),
    ) {
        assert_waits_are_true(lifted_world(&limits, &lifts), &steps);
    }

    #[test]
    fn waits_are_true_beside_holds_that_are_charged_on_lapsing(
        limits in limits(3), lifts in vec(lift(), 0..3), steps in steps_with_lapses(),
    ) {
        assert_waits_are_true(lifted_world(&limits, &lifts), &steps);
    }

    #[test]
    fn waits_are_true_under_the_budgets_of_the_service_and_of_a_lift(
        limits in limits(3), lift in lift(), lift_budget in 1..12u32, daily_budget in option::of(4..30u64),
        steps in steps_with_lapses(),
    ) {
        let mut world = world(&limits);
        world.set(|settings| settings.daily_budget_usd = daily_budget.map(Usd::dollars));
        RandomLift { after_ms: lift.after_ms / 50, ..lift }.grant(&mut world, &limits, Some(lift_budget));
        assert_waits_are_true(world, &steps);
    }

    #[test]
    fn waits_are_true_on_credits_and_across_a_renewal_day(
        limits in limits(3), renews in renews(), credits in 1..9u32, steps in steps_with_lapses(),
    ) {
        assert_waits_are_true(with_credits(world_renewing(&limits, renews), credits), &steps);
    }

    #[test]
    fn a_limits_wait_is_true_however_the_clock_steps(limits in limits(1), steps in steps(either_way())) {
        assert_waits_are_true(world(&limits), &steps);
    }
}

#[test]
fn a_rate_limits_wait_allows_for_its_holds_though_another_limit_is_in_the_way_at_a_lifts_start() {
    let mut world = World::limited(&["calls 1 calls rolling/30", "tokens 10 tokens rolling/60"]);
    world.lift(json!({"client": "acme", "limits": {"tokens": 12}, "starts": time("12:00:10")}));
    world.expect(json!({"client": "acme", "hold": {"tokens": 5, "seconds": 45}}), "ok");
    world.send(json!({"input_tokens": 7, "time": time("11:59:05")}));
    let call = json!({"client": "acme", "hold": {"tokens": 8}});
    world.expect(call.clone(), "rate_limited tokens 45").at("12:00:45").expect(call, "ok");
}

#[test]
fn a_rate_limits_wait_ends_with_a_hold_that_is_charged_on_lapsing() {
    let mut world = World::limited(&["it 10 tokens rolling/7"]);
    world.lift(json!({"client": "acme", "limits": {"it": 11}, "starts": time("12:00:10")}));
    world.expect(json!({"client": "acme", "hold": {"tokens": 8, "seconds": 90, "on_lapse": "charge"}}), "ok");
    let call = json!({"client": "acme", "hold": {"tokens": 8}});
    world.send(json!({"input_tokens": 5})).expect(call.clone(), "rate_limited it 90").at("12:01:30").expect(call, "ok");
}

#[test]
fn a_call_waits_as_under_a_lift_whose_budget_is_only_held() {
    let mut world = World::limited(&["it 1 calls bucket/60"]);
    world.lift(json!({"client": "acme", "limits": {"it": 6}, "budget_usd": 1}));
    world.expect(json!({"client": "acme", "units": 6, "hold": {"usd": 1, "seconds": 5}}), "ok");
    world.expect(acme(), "rate_limited it 10").at("12:00:10").expect(acme(), "ok");
}

#[test]
fn a_call_has_no_wait_if_the_lift_that_it_needs_ends_first() {
    for (limit, refusal) in [
        ("it 1 calls day", "quota_exceeded it"),
        ("it 1 calls day on_limit=credits", "quota_exceeded it"),
        ("it 1 calls rolling/60", "rate_limited it"),
    ] {
        let mut world = World::limited(&[limit]);
        let two = json!({"client": "acme", "units": 2});
        world.lift(json!({"client": "acme", "limits": {"it": 2}, "ends": time("12:00:10")}));
        world.expect(acme(), "ok").expect(two.clone(), refusal);

        let starts = time("2027-03-11T12:00:00Z");
        world.lift(json!({"client": "acme", "limits": {"it": 2}, "starts": starts, "ends": starts + Span::HOUR}));
        world.expect(two, &format!("{refusal} 172800"));
    }
}
