//! Recorded spend that policy depends on: the service's day and each lift's total.

use hashbrown::HashMap;

use crate::values::{DAY_MS, LiftId, Time, Usd};

#[derive(Clone, Debug, Default)]
pub struct Spend {
    days: HashMap<Time, Usd>,
    lifts: HashMap<LiftId, Usd>,
}

impl Spend {
    pub fn on_day(&self, at: Time) -> Usd {
        self.days.get(&at.floor(DAY_MS)).copied().unwrap_or_default()
    }

    pub fn under_lift(&self, lift: LiftId) -> Usd {
        self.lifts.get(&lift).copied().unwrap_or_default()
    }

    pub fn add_to_day(&mut self, at: Time, usd: Usd) {
        *self.days.entry(at.floor(DAY_MS)).or_default() += usd;
    }

    pub fn add_to_lift(&mut self, lift: LiftId, usd: Usd) {
        *self.lifts.entry(lift).or_default() += usd;
    }

    /// Counts a record's cost, on the day that it was charged to.
    pub fn add(&mut self, record: &crate::Record, at: Time) {
        let usd = record.charge.used.usd();
        if usd.0 > 0 {
            self.add_to_day(at, usd);
            record.lifts().iter().for_each(|lift| self.add_to_lift(*lift, usd));
        }
    }
}
