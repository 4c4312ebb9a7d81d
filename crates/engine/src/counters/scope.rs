//! The counters of a whole client, or of one of its keys.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::bucket::Bucket;
use super::charge::{Excess, Rule, Shape};
use super::clock::Now;
use super::rolling::Rolling;
use crate::event::MAX_AGE_MS;
use crate::values::{Amounts, HOUR_MS, Meter, Period, Time};

/// Why a tally is worth its memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Need {
    /// A limit may come to read it.
    Maybe,
    Limited,
    /// Late events still add to its overage after its period ends.
    Billed,
}

/// What was used in one calendar period.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Tally {
    counter: u32,
    period: Period,
    need: Need,
    /// The period's length, so that no check needs the calendar to find its month.
    hours: u16,
    ends: Time,
    used: Amounts,
}

impl Tally {
    fn is_spent(&self, at: Time) -> bool {
        self.ends + if self.need == Need::Billed { MAX_AGE_MS } else { 0 } <= at
    }

    fn holds(&self, at: Time) -> bool {
        at < self.ends && self.ends - at <= i64::from(self.hours) * HOUR_MS
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum State {
    Bucket(Bucket),
    Rolling(Rolling),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Rate {
    counter: u32,
    seconds: u32,
    state: State,
}

impl Rate {
    fn window_ms(&self) -> i64 {
        i64::from(self.seconds) * 1000
    }

    fn used(&self, max: u64, now: &Now) -> u64 {
        match &self.state {
            State::Bucket(bucket) => bucket.used(now.steady, max, self.window_ms()),
            State::Rolling(rolling) => rolling.used(now.steady, self.window_ms()),
        }
    }

    fn add(&mut self, max: u64, amount: u64, age_ms: i64, now: &Now) {
        let window_ms = self.window_ms();
        match &mut self.state {
            State::Bucket(bucket) => bucket.add(now.steady, max, window_ms, amount),
            State::Rolling(_) if amount == 0 => {}
            State::Rolling(rolling) => rolling.add(now.steady, window_ms, now.steady - age_ms, amount),
        }
    }

    fn is_spent(&self, now: &Now) -> bool {
        match &self.state {
            State::Bucket(bucket) => bucket.is_spent(now.steady, self.window_ms()),
            State::Rolling(rolling) => rolling.is_spent(now.steady, self.window_ms()),
        }
    }
}

/// Usage to add: how much, in which period, and how long ago for the rate limits.
pub(super) struct Use<'a> {
    pub amounts: Amounts,
    pub at: Time,
    pub age_ms: i64,
    pub periods: &'a [Period],
    /// It has already happened, so no limit could have turned it away.
    pub is_reported: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Scope {
    /// The usual three periods and one rate are kept inline: a check's cost is mostly cache misses.
    tallies: SmallVec<[Tally; 3]>,
    rates: SmallVec<[Rate; 1]>,
}

impl Scope {
    pub fn tallied(&self, counter: u32, period: Period, at: Time) -> Amounts {
        let tally = self.tallies.iter().find(|it| it.counter == counter && it.period == period && it.holds(at));
        tally.map(|tally| tally.used).unwrap_or_default()
    }

    /// What is used of a rule's shape, in the given counter.
    #[inline]
    pub fn used(&self, rule: &Rule, counter: u32, max: u64, now: &Now) -> u64 {
        match rule.shape {
            Shape::Calendar(period) => self.tallied(counter, period, now.calendar)[rule.meter],
            _ => self.rate(counter).map_or(0, |rate| rate.used(max, now)),
        }
    }

    /// Wall-clock ms until no more than `room` is used.
    pub fn wait_ms(&self, rule: &Rule, counter: u32, max: u64, room: u64, now: &Now) -> i64 {
        if let Shape::Calendar(period) = rule.shape {
            // An event dated a little ahead may already have filled the next period.
            let mut ends = period.end(now.calendar);
            while self.tallied(counter, period, ends)[rule.meter] > room {
                ends = period.end(ends);
            }
            return ends - now.wall;
        }
        let wait_ms = self.rate(counter).map_or(0, |rate| match &rate.state {
            State::Bucket(bucket) => bucket.wait_ms(now.steady, max, rate.window_ms(), room),
            State::Rolling(rolling) => rolling.wait_ms(now.steady, rate.window_ms(), room),
        });
        if wait_ms > 0 { now.wall_ms(wait_ms) } else { 0 }
    }

    /// Adds usage to the plain periods and to `rules`, and reports each excess that is billed.
    pub fn add(&mut self, usage: &Use, rules: &[&Rule], now: &Now, mut bill: impl FnMut(&Rule, u64)) {
        for period in usage.periods {
            self.tally_mut(0, *period, usage.at, now).used += usage.amounts;
        }
        for (index, rule) in rules.iter().enumerate() {
            let amount = usage.amounts[rule.meter];
            let is_counted = rules[..index].iter().any(|other| other.shares_counter(rule) && other.meter == rule.meter);
            let excess = match rule.shape {
                Shape::Calendar(period) if usage.periods.contains(&period) => {
                    let tally = self.tally_mut(rule.counter, period, usage.at, now);
                    if rule.counter != 0 && !is_counted {
                        tally.used[rule.meter] = tally.used[rule.meter].saturating_add(amount);
                    }
                    let need = if matches!(rule.excess, Excess::Bill(_)) { Need::Billed } else { Need::Limited };
                    tally.need = tally.need.max(need);
                    tally.used[rule.meter].saturating_sub(rule.max).min(amount)
                }
                Shape::Bucket { seconds } | Shape::Rolling { seconds } if usage.age_ms < i64::from(seconds) * 1000 => {
                    self.add_to_rate(rule, usage, is_counted, now)
                }
                _ => 0,
            };
            if excess > 0 {
                bill(rule, excess);
            }
        }
    }

    /// Returns the part that did not fit in a limit that does not refuse.
    fn add_to_rate(&mut self, rule: &Rule, usage: &Use, is_counted: bool, now: &Now) -> u64 {
        let (amount, age_ms) = (usage.amounts[rule.meter], usage.age_ms);
        let mut add_what_fits = |counter: u32, max: u64| {
            let rate = self.rate_mut(counter, rule.shape);
            let room = max.saturating_sub(rate.used(max, now));
            let fits = match rule.excess {
                Excess::Bill(_) => amount.min(room),
                _ if usage.is_reported || amount <= room => amount,
                _ => 0,
            };
            rate.add(max, fits, age_ms, now);
            amount - fits
        };
        let excess = match (&rule.excess, rule.unlifted) {
            (Excess::Refuse, None) => 0,
            (Excess::Refuse, Some(unlifted)) => {
                add_what_fits(rule.twin(unlifted), unlifted);
                0
            }
            _ => add_what_fits(rule.judged_by(), rule.max),
        };
        if !is_counted && (rule.excess == Excess::Refuse || rule.judged_by() != rule.counter) {
            self.rate_mut(rule.counter, rule.shape).add(rule.max, amount, age_ms, now);
        }
        excess
    }

    /// Takes back what [`Self::add`] added for a call.
    pub fn remove(&mut self, usage: &Use, rules: &[&Rule], now: &Now) {
        let amount = usage.amounts[Meter::Calls];
        let is_named =
            |counter: u32, shape: Shape| rules.iter().any(|rule| (rule.counter, rule.shape) == (counter, shape));
        for tally in self.tallies.iter_mut().filter(|tally| tally.holds(usage.at)) {
            if tally.counter == 0 || is_named(tally.counter, Shape::Calendar(tally.period)) {
                tally.used[Meter::Calls] = tally.used[Meter::Calls].saturating_sub(amount);
            }
        }
        for rate in &mut self.rates {
            let window_ms = rate.window_ms();
            if rules.iter().any(|rule| rate.counter == rule.counter || rate.counter == rule.judged_by()) {
                match &mut rate.state {
                    State::Bucket(bucket) => bucket.remove(window_ms, amount),
                    State::Rolling(rolling) => rolling.remove(now.steady - usage.age_ms, amount),
                }
            }
        }
    }

    pub fn raise(&mut self, rule: &Rule, used: u64, at: Time, now: &Now) {
        if let Shape::Calendar(period) = rule.shape {
            let tally = self.tally_mut(rule.counter, period, at, now);
            tally.used[rule.meter] = tally.used[rule.meter].max(used);
            tally.need = tally.need.max(Need::Limited);
        }
    }

    pub fn reset(&mut self, rule: &Rule, now: &Now) {
        match rule.shape {
            Shape::Calendar(period) => self.tally_mut(rule.counter, period, now.calendar, now).used[rule.meter] = 0,
            _ => self.rates.retain(|rate| rate.counter != rule.counter && rate.counter != rule.judged_by()),
        }
    }

    /// Drops what has run out, and says whether nothing is left that is needed at least as much as `least`.
    /// A period is kept for `grace_ms` after its end.
    pub fn sweep(&mut self, now: &Now, least: Need, grace_ms: i64) -> bool {
        self.tallies.retain(|tally| !tally.is_spent(now.calendar - grace_ms));
        self.rates.retain(|rate| !rate.is_spent(now));
        self.rates.is_empty() && self.tallies.iter().all(|tally| tally.need < least)
    }

    fn rate(&self, counter: u32) -> Option<&Rate> {
        self.rates.iter().find(|rate| rate.counter == counter)
    }

    fn rate_mut(&mut self, counter: u32, shape: Shape) -> &mut Rate {
        let index = self.rates.iter().position(|rate| rate.counter == counter).unwrap_or_else(|| {
            let (seconds, state) = match shape {
                Shape::Bucket { seconds } => (seconds, State::Bucket(Bucket::default())),
                Shape::Rolling { seconds } => (seconds, State::Rolling(Rolling::default())),
                Shape::Calendar(_) => unreachable!("calendar limits are tallied"),
            };
            self.rates.reserve_exact(1);
            self.rates.push(Rate { counter, seconds, state });
            self.rates.len() - 1
        });
        &mut self.rates[index]
    }

    fn tally_mut(&mut self, counter: u32, period: Period, at: Time, now: &Now) -> &mut Tally {
        let found = self.tallies.iter().position(|it| it.counter == counter && it.period == period && it.holds(at));
        let index = found.unwrap_or_else(|| {
            self.tallies.retain(|tally| !tally.is_spent(now.calendar));
            self.tallies.reserve_exact(1);
            let ends = period.end(at);
            let hours = ((ends - period.start(at)) / HOUR_MS) as u16;
            self.tallies.push(Tally { counter, period, need: Need::Maybe, hours, ends, used: Amounts::default() });
            self.tallies.len() - 1
        });
        &mut self.tallies[index]
    }
}
