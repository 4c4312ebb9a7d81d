//! What the service should say, worked out the slow and obvious way from lists of all that happened.
//!
//! It uses nothing of the engine, and does its own arithmetic in plain milliseconds and cents.

mod client;
mod events;

use std::collections::BTreeMap;

pub use client::{Client, Lift, Sum};
use client::{Entry, OpenHold};
pub use events::{Event, Kind};

pub const MINUTE_MS: i64 = 60_000;
pub const HOUR_MS: i64 = 60 * MINUTE_MS;
pub const DAY_MS: i64 = 24 * HOUR_MS;
/// The months that a run can reach, and their days.
pub const MONTHS: [(&str, i64); 6] =
    [("2027-03", 31), ("2027-04", 30), ("2027-05", 31), ("2027-06", 30), ("2027-07", 31), ("2027-08", 31)];
const FIRST_OF_MARCH: i64 = 1_803_859_200_000;

/// A rolling minute, a day's calls, a day's cents, a month's cents past which use is billed or drawn from credits,
/// each user's calls in a week, and the calls in progress.
pub const LIMITS: [&str; 6] = ["minute", "day", "budget", "bill", "week", "jobs"];
pub const BUDGET: usize = 2;
pub const BILL: usize = 3;
const WEEK: usize = 4;
const JOBS: usize = 5;
/// The first is none.
pub const USERS: [&str; 3] = ["", "ann", "bob"];
/// The hold of a call that asked for none.
const UNASKED: Hold = Hold { id: u32::MAX, size: Size::Cents(0), seconds: 600, is_charged_on_lapse: false };
/// Tokens come in lots of this many, which cost `FALLBACK_CENTS` until their model has a price.
pub const LOT: u64 = 400;
pub const FALLBACK_CENTS: u64 = 3;

#[derive(Clone, Copy, Debug)]
pub struct Tokens {
    pub model: usize,
    pub lots: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Hold {
    pub id: u32,
    pub size: Size,
    pub seconds: i64,
    pub is_charged_on_lapse: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Size {
    Cents(u64),
    Tokens(Tokens),
}

#[derive(Clone, Default)]
pub struct Model {
    pub wall: i64,
    /// The latest time seen, which says what day it is.
    pub latest: i64,
    /// Time for rates and holds, which runs on after a step back.
    steady: i64,
    pub clients: Vec<Client>,
    /// The cents that a lot of each model costs. Later models have no price yet.
    pub prices: Vec<u64>,
    /// Each event that was accepted, and when.
    seen: BTreeMap<u64, (Event, i64)>,
}

fn end_of_month(month: usize) -> i64 {
    FIRST_OF_MARCH + MONTHS[..=month].iter().map(|(_, days)| days * DAY_MS).sum::<i64>()
}

/// The calendar's.
fn month_of(at: i64) -> usize {
    (0..).find(|month| at < end_of_month(*month)).unwrap()
}

/// The first of March was a Monday.
fn week_of(at: i64) -> i64 {
    (at - FIRST_OF_MARCH) / (7 * DAY_MS)
}

impl Model {
    pub fn set_clock(&mut self, wall: i64) {
        self.steady += (wall - if wall >= self.latest { self.latest } else { self.wall }).max(0);
        self.wall = wall;
        self.latest = self.latest.max(wall);
    }

    /// Puts the clock wrong, or right again, with no time passing.
    pub fn jump(&mut self, by: i64) {
        self.wall += by;
        self.latest = self.wall;
    }

    pub fn is_behind(&self) -> bool {
        self.wall < self.latest
    }

    /// A limit's max, used and held.
    pub fn standing(&self, client: usize, user: usize, limit: usize) -> [u64; 3] {
        let client = &self.clients[client];
        let lift = client.lifts.iter().rfind(|lift| lift.limit == limit && self.latest < lift.ends);
        let max = client.maxes[limit].max(lift.map_or(0, |lift| lift.max));
        let is_in_period = |at: i64| match limit {
            BILL => client.month_of(at) == client.month_of(self.latest),
            WEEK => week_of(at) == week_of(self.latest),
            _ => at / DAY_MS == self.latest / DAY_MS,
        };
        let used = match limit {
            0 => client.sum(|entry| entry.steady.is_some_and(|at| self.steady - at < MINUTE_MS)).calls,
            1 => client.sum(|entry| is_in_period(entry.at)).calls,
            WEEK => client.sum(|entry| entry.user == user && is_in_period(entry.at)).calls,
            JOBS => 0,
            _ => client.sum(|entry| is_in_period(entry.at)).cents,
        };
        let holds = client.holds.iter();
        let held = match limit {
            BUDGET | BILL => holds.filter(|it| is_in_period(it.at) && it.is_open(self.steady)).map(|it| it.cents).sum(),
            JOBS => holds.filter(|hold| self.steady < hold.lapses).count() as u64,
            _ => 0,
        };
        [max, used as u64, held]
    }

    /// Says whether the call is allowed, and counts it either way.
    pub fn check(&mut self, number: usize, user: usize, units: u64, asked: Option<Hold>) -> bool {
        let client = &self.clients[number];
        let mut hold = self.open(asked.unwrap_or(UNASKED), user, units);
        let cents = hold.cents.max(1);
        let needs = [units, units, cents, cents, units, 1];
        let past_max = |limit: usize| {
            let [max, used, held] = self.standing(number, user, limit);
            (held + needs[limit]).saturating_sub(max.saturating_sub(used))
        };
        let mut fits = (0..client.maxes.len()).all(|limit| limit == BILL || past_max(limit) == 0);
        if let Some(balance) = client.balance() {
            // Holds of an earlier month take none of this one's allowance, but they do take credits.
            let open = client.holds.iter().filter(|it| it.is_open(self.steady));
            let earlier = open.filter(|it| client.month_of(it.at) != client.month_of(self.latest));
            let set_aside: u64 = earlier.map(|it| it.credits).sum();
            fits &= past_max(BILL) == 0 || (past_max(BILL) + set_aside) as i64 <= balance;
            hold.credits = past_max(BILL).min(hold.cents);
        }

        let client = &mut self.clients[number];
        if !fits || client.suspended {
            client.refused += 1;
            return false;
        }
        client.enter(Entry { steady: Some(self.steady), ..Entry::of_calls(self.latest, user, units as i64) });
        if client.maxes.len() > JOBS {
            client.holds.push(hold);
        }
        true
    }

    fn open(&self, hold: Hold, user: usize, calls: u64) -> OpenHold {
        let (cents, unpriced) = match hold.size {
            Size::Cents(cents) => (cents, None),
            Size::Tokens(tokens) => self.price(tokens),
        };
        OpenHold {
            id: hold.id,
            user,
            credits: 0,
            at: self.latest,
            lapses: self.steady + hold.seconds * 1000,
            is_charged_on_lapse: hold.is_charged_on_lapse,
            has_model: matches!(hold.size, Size::Tokens(_)),
            calls,
            cents,
            unpriced,
        }
    }

    /// What they cost, and the tokens again if that is at the fallback.
    fn price(&self, tokens: Tokens) -> (u64, Option<Tokens>) {
        match self.prices.get(tokens.model) {
            Some(cents) => (cents * tokens.lots, None),
            None => (FALLBACK_CENTS * tokens.lots, Some(tokens)),
        }
    }

    pub fn has_holds_to_charge(&self) -> bool {
        self.clients.iter().flat_map(|client| &client.holds).any(|hold| hold.is_due(self.steady))
    }

    pub fn charge_lapsed_holds(&mut self) {
        for client in &mut self.clients {
            let mut due: Vec<OpenHold> = client.holds.extract_if(.., |hold| hold.is_due(self.steady)).collect();
            due.sort_by_key(|hold| hold.lapses);
            for hold in due {
                client.charge_what_was_held(hold, self.wall);
            }
        }
    }

    pub fn reprice(&mut self) {
        for client in &mut self.clients {
            for mut estimate in std::mem::take(&mut client.estimates) {
                if let Some(tokens) = estimate.unpriced
                    && let Some(price) = self.prices.get(tokens.model)
                    && !client.is_final(estimate.entry.at, self.wall)
                {
                    let cents = (price * tokens.lots) as i64;
                    // What a hold held is an estimate at any price.
                    let estimated = if estimate.of_hold.is_some() { cents } else { 0 };
                    let sum = Sum { cents, estimated, ..estimate.entry.sum };
                    let repriced = Entry { sum, ..estimate.entry };
                    client.replace(estimate.entry, repriced);
                    estimate.entry = repriced;
                    estimate.unpriced = None;
                }
                client.estimates.push(estimate);
            }
        }
    }
}
