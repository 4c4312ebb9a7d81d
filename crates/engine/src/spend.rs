//! What the budgets that belong to no one client are held against: the service's by day, and each lift's in total.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use hashbrown::HashMap;
use parking_lot::Mutex;

use crate::counters::{Charge, Direction, Hold, MAX_EVENT_LEAD, Now, OnLapse, Step};
use crate::record::{Kind, Record};
use crate::values::{LiftId, Span, Time, Usd};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Budget {
    /// The service's, for the UTC day that starts then.
    Day(Time),
    Lift(LiftId),
}

impl Budget {
    pub fn day_of(at: Time) -> Self {
        Self::Day(at.floor(Span::DAY))
    }

    /// Those that a charge's hold sets dollars aside in, if it has one that does.
    pub fn held_by(charge: &Charge) -> impl Iterator<Item = Self> {
        let terms = match &charge.step {
            Step::Hold { terms, .. } if terms.amounts.usd().0 > 0 => Some(terms),
            _ => None,
        };
        terms.into_iter().flat_map(|terms| {
            let lifts = terms.lifts.iter().flatten().copied().map(Self::Lift);
            lifts.chain([Self::day_of(charge.time)])
        })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Taken {
    pub spent: Usd,
    /// By open holds.
    pub held: Usd,
}

/// Its lock is never held while another is taken. A check takes it only for a hold, or when a budget applies.
#[derive(Debug)]
pub struct Spend {
    totals: Mutex<Totals>,
    /// No hold is released by itself before this time.
    next_lapse: AtomicI64,
}

#[derive(Clone, Debug, Default)]
struct Totals {
    taken: HashMap<Budget, Taken>,
    /// What open holds have set aside, by when they give it up. A lapse that releases leaves no record.
    lapses: BTreeMap<(Time, Budget), Usd>,
}

impl Default for Spend {
    fn default() -> Self {
        Self { totals: Mutex::default(), next_lapse: AtomicI64::new(Time::MAX.0) }
    }
}

impl Clone for Spend {
    fn clone(&self) -> Self {
        let totals = self.totals.lock();
        Self { totals: Mutex::new(totals.clone()), next_lapse: AtomicI64::new(totals.next_lapse().0) }
    }
}

impl Spend {
    pub fn taken(&self, budget: Budget) -> Taken {
        self.totals.lock().taken.get(&budget).copied().unwrap_or_default()
    }

    /// What is held against today's budget. A wrong clock may have charged it to the next day or two, so those count.
    pub(crate) fn taken_today(&self, now: &Now) -> Taken {
        let totals = self.totals.lock();
        let mut taken = Taken::default();
        for ahead in 0..=2 {
            let day = now.wall.floor(Span::DAY) + Span::days(ahead);
            let may_have_early_events = now.calendar < day && day - now.wall <= MAX_EVENT_LEAD;
            if !may_have_early_events && let Some(of_day) = totals.taken.get(&Budget::Day(day)) {
                taken.spent += of_day.spent;
                taken.held += of_day.held;
            }
        }
        taken
    }

    /// Each budget that has dollars held in it, and how many.
    pub fn all_held(&self) -> Vec<(Budget, Usd)> {
        let totals = self.totals.lock();
        totals.taken.iter().filter(|(_, taken)| taken.held.0 > 0).map(|(budget, taken)| (*budget, taken.held)).collect()
    }

    pub fn on_day(&self, at: Time) -> Usd {
        self.taken(Budget::day_of(at)).spent
    }

    pub fn under_lift(&self, lift: LiftId) -> Usd {
        self.taken(Budget::Lift(lift)).spent
    }

    pub fn add_to_day(&self, at: Time, usd: Usd) {
        self.totals.lock().change(Budget::day_of(at), Direction::Add, usd);
    }

    pub fn add_to_lift(&self, lift: LiftId, usd: Usd) {
        self.totals.lock().change(Budget::Lift(lift), Direction::Add, usd);
    }

    /// Counts a charged record's cost, on the day that it was charged to.
    pub fn add(&self, record: &Record, at: Time) {
        let usd = record.charge.used.usd();
        if usd.0 == 0 || matches!(record.kind, Kind::CreditCorrection { .. }) {
            return;
        }
        let direction = record.direction();
        let mut totals = self.totals.lock();
        totals.change(Budget::day_of(at), direction, usd);
        for lift in record.lifts() {
            totals.change(Budget::Lift(*lift), direction, usd);
        }
        if let Kind::Correction(correction) = &record.kind {
            for share in &correction.lifts {
                totals.change(Budget::Lift(share.lift), direction, share.amounts.usd());
            }
        }
    }

    /// Sets a hold's dollars aside, until it is released or lapses.
    pub fn hold(&self, hold: &Hold) {
        let usd = hold.terms.amounts.usd();
        if usd.0 == 0 {
            return;
        }
        let mut totals = self.totals.lock();
        for budget in budgets_of(hold) {
            totals.taken.entry(budget).or_default().held += usd;
            *totals.lapses.entry((released_at(hold), budget)).or_default() += usd;
        }
        self.next_lapse.fetch_min(released_at(hold).0, Relaxed);
    }

    pub fn release(&self, hold: &Hold) {
        if hold.terms.amounts.usd().0 == 0 {
            return;
        }
        let mut totals = self.totals.lock();
        for budget in budgets_of(hold) {
            totals.release(released_at(hold), budget, hold.terms.amounts.usd());
        }
    }

    /// Sets aside the dollars of a hold that has been granted but is not recorded yet, until a time at the latest.
    pub fn reserve(&self, charge: &Charge, until: Time) {
        let Step::Hold { terms, .. } = &charge.step else { return };
        let usd = terms.amounts.usd();
        let mut totals = self.totals.lock();
        for budget in Budget::held_by(charge) {
            totals.taken.entry(budget).or_default().held += usd;
            *totals.lapses.entry((until, budget)).or_default() += usd;
        }
        self.next_lapse.fetch_min(until.0, Relaxed);
    }

    /// Undoes [`Self::reserve`], given the same.
    pub fn unreserve(&self, charge: &Charge, until: Time) {
        let Step::Hold { terms, .. } = &charge.step else { return };
        let mut totals = self.totals.lock();
        for budget in Budget::held_by(charge) {
            totals.release(until, budget, terms.amounts.usd());
        }
    }

    /// Call it with the present time, before reading what is held.
    pub fn release_lapsed(&self, now: Time) {
        if now.0 < self.next_lapse.load(Relaxed) {
            return;
        }
        let mut totals = self.totals.lock();
        while let Some((&(at, budget), &usd)) = totals.lapses.first_key_value()
            && at <= now
        {
            totals.release(at, budget, usd);
        }
        self.next_lapse.store(totals.next_lapse().0, Relaxed);
    }

    /// Takes all of its figures from `other`.
    pub fn replace(&self, other: Self) {
        let mut totals = self.totals.lock();
        *totals = other.totals.into_inner();
        self.next_lapse.store(totals.next_lapse().0, Relaxed);
    }
}

impl Totals {
    fn change(&mut self, budget: Budget, direction: Direction, usd: Usd) {
        direction.apply(&mut self.taken.entry(budget).or_default().spent, usd);
    }

    /// Does nothing for a hold that has already lapsed.
    fn release(&mut self, at: Time, budget: Budget, usd: Usd) {
        let Some(held) = self.lapses.get_mut(&(at, budget)) else { return };
        let released = usd.min(*held);
        *held -= released;
        if held.0 == 0 {
            self.lapses.remove(&(at, budget));
        }
        self.taken.entry(budget).or_default().held -= released;
    }

    fn next_lapse(&self) -> Time {
        self.lapses.first_key_value().map_or(Time::MAX, |((at, _), _)| *at)
    }
}

fn budgets_of(hold: &Hold) -> impl Iterator<Item = Budget> {
    hold.lifts().iter().copied().map(Budget::Lift).chain([Budget::day_of(hold.at)])
}

/// One that is charged when it lapses is released by the record of that.
fn released_at(hold: &Hold) -> Time {
    match hold.terms.on_lapse {
        OnLapse::Release => hold.expires,
        OnLapse::Charge => Time::MAX,
    }
}
