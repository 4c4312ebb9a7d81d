//! History: one table of figures by series, time, client, key, tool, model and label.

mod names;
mod packed;
mod parts;
mod prune;
mod query;
mod ranking;
mod roll_up;
mod usage;

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};
use weir_engine::Usd;
use weir_engine::values::{Amounts, DAY_MS, HOUR_MS, MINUTE_MS, Meter};

pub(crate) use names::Names;
pub use names::{Heard, OTHER};
pub(crate) use packed::Row;
pub(crate) use parts::Reading;
pub(crate) use query::recorded_spend;
pub use query::{Dimension, Line, Query, Rank};
pub(crate) use roll_up::RollUp;
pub use usage::{Point, Usage, UsageQuery};

/// The client that anonymous callers are merged into after a week.
pub const ALL_ADDRESSES: &str = "ip:*";
/// The slot of the rows that total all clients.
const TOTALS: i64 = -1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Figures {
    pub calls: u64,
    pub refused: u64,
    pub tokens: u64,
    pub usd: Usd,
}

impl Figures {
    /// In the meter's own unit.
    pub fn of(&self, meter: Meter) -> u64 {
        Amounts::new(self.calls, self.tokens, self.usd)[meter]
    }
}

impl AddAssign for Figures {
    fn add_assign(&mut self, more: Self) {
        self.calls = self.calls.saturating_add(more.calls);
        self.refused = self.refused.saturating_add(more.refused);
        self.tokens = self.tokens.saturating_add(more.tokens);
        self.usd += more.usd;
    }
}

impl std::iter::Sum for Figures {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |mut sum, figures| {
            sum += figures;
            sum
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Minute,
    Hour,
    Day,
}

impl Step {
    pub fn ms(self) -> i64 {
        self.series().step_ms()
    }

    pub fn series(self) -> Series {
        match self {
            Self::Minute => Series::Minutes,
            Self::Hour => Series::Hours,
            Self::Day => Series::Days,
        }
    }
}

/// What a row counts. The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Series {
    /// All usage, at three grains.
    Minutes = 0,
    Hours = 1,
    Days = 2,
    /// Usage under a lift, labelled with its id.
    Lifted = 3,
    /// Calls that only a lift let through, labelled with its id.
    Rescued = 4,
    /// In `refused`, what a shadow limit would have refused, labelled with its name.
    Shadowed = 5,
    /// In `refused`, what an `observe` token let through, labelled with the reason.
    Observed = 6,
    /// The excess to bill, in its meter's column, labelled with the limit's name.
    Overage = 7,
    /// Checks and refusals, labelled with the address (IPv6: the /64) that they came from. It has no totals.
    Addresses = 8,
    /// Events charged at the fallback price, by model; `calls` counts the events.
    Unpriced = 9,
    /// Uplift tokens that were set aside, labelled with why.
    Downgraded = 10,
}

impl Series {
    pub const ALL: [Self; 11] = [
        Self::Minutes,
        Self::Hours,
        Self::Days,
        Self::Lifted,
        Self::Rescued,
        Self::Shadowed,
        Self::Observed,
        Self::Overage,
        Self::Addresses,
        Self::Unpriced,
        Self::Downgraded,
    ];

    pub fn step_ms(self) -> i64 {
        match self {
            Self::Minutes => MINUTE_MS,
            Self::Days | Self::Overage | Self::Unpriced => DAY_MS,
            _ => HOUR_MS,
        }
    }

    /// How long its rows are kept; `None` is for good.
    pub fn kept_ms(self) -> Option<i64> {
        match self {
            Self::Minutes | Self::Addresses => Some(48 * HOUR_MS),
            Self::Hours | Self::Shadowed | Self::Observed | Self::Downgraded => Some(35 * DAY_MS),
            Self::Days | Self::Overage | Self::Unpriced | Self::Lifted | Self::Rescued => None,
        }
    }
}
