//! One client's state: what it has used, what it holds, and its credits. Maximums are never stored here.
//!
//! A client has one [`Scope`] for itself, one for each key and one for each user. A scope holds a [`Tally`] for each
//! calendar period and a [`Rate`] for each bucket or rolling window. `apply.rs` changes them, and a [`View`] reads them.
//!
//! No check or event costs more for a client's number of keys, users or holds, and neither does a copy.

mod apply;
mod bucket;
mod charge;
mod clock;
mod hold;
mod holds;
mod members;
mod rate;
mod resets;
mod rolling;
mod scope;
mod sweep;
mod tally;
mod target;
mod view;

use std::sync::LazyLock;

pub use charge::{Applied, Charge, Direction, Overage, Step};
pub use clock::Now;
pub use hold::{HeldModel, Hold, HoldName, HoldTerms, Lifts, MAX_OPEN_HOLDS, OnLapse};
pub use view::{Reading, View};

pub use crate::limits::{Excess, Rule, Shape};

pub(crate) use clock::Clock;
pub(crate) use holds::Holds;
pub(crate) use members::Members;
pub(crate) use resets::{Count, Reset, Resets};
pub(crate) use scope::Scope;
pub(crate) use tally::{MAX_EVENT_AGE, MAX_EVENT_LEAD, Retention};
#[cfg(feature = "stored")]
pub(crate) use {
    bucket::Bucket,
    rate::{Rate, RateState},
    rolling::Rolling,
    tally::Tally,
};

use crate::credits::Credits;
use crate::limits::ALL_TOOLS;
use crate::values::{Amounts, Ip, KeyId, Month, Period, Text, Time, When};

/// With more keys, users and holds than this, a look at them all is too long to keep a check waiting.
const LARGE: usize = 64;

/// The counters of the clients that share one lock in memory, and one row in the store.
pub type Slot = hashbrown::HashMap<Text, Box<Counters>>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Counters {
    pub(crate) clock: Clock,
    /// How many charges have been applied.
    pub(crate) charges: u64,
    /// The part of `charges` that did not come from checks.
    pub(crate) reports: u32,
    /// Where its last checked call came from.
    pub(crate) ip: Option<Ip>,
    pub(crate) client: Scope,
    /// `None` until a key is used, as `client` says the same until then.
    pub(crate) keys: Option<Box<Keys>>,
    /// `None` while there are none.
    pub(crate) holds: Option<Box<Holds>>,
    pub(crate) rare: Option<Box<Rare>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Keys {
    /// The usage that named no key. It counts against every key too, which reads it beside its own.
    pub keyless: Scope,
    pub scopes: Members<KeyId, Scope>,
}

/// What most clients do not have, so that it costs them one word.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Rare {
    /// `None` until a user is named, as `client` says the same until then. Calls with no user are under "".
    pub users: Option<Members<Text, Scope>>,
    pub credits: Credits,
    pub resets: Resets,
    /// The last month that a change of renewal day made longer. Tallies learn of it as they are touched.
    pub stretched: Option<Month>,
    /// When an earlier client with this id was erased.
    pub erased: Option<Time>,
}

impl Counters {
    /// Moves the client's time on.
    pub fn advance(&mut self, time: Time) -> Now {
        let now = self.clock.advance(time);
        self.change_holds(|holds| {
            holds.release_lapsed(&now);
            None
        });
        now
    }

    /// The client's time, for a look that changes nothing.
    pub fn now(&self, time: Time) -> Now {
        let mut clock = self.clock;
        clock.advance(time)
    }

    pub fn last_seen(&self) -> Time {
        self.clock.last
    }

    pub fn last_ip(&self) -> Option<Ip> {
        self.ip
    }

    /// Whether another copy of this client's state has been charged something that this one has not.
    pub fn is_behind(&self, other: &Self) -> bool {
        if self.erased() != other.erased() {
            return self.erased() < other.erased();
        }
        self.charges < other.charges || self.reports < other.reports
    }

    /// The keys that have counters of their own.
    pub fn keys(&self) -> impl Iterator<Item = KeyId> {
        self.keys.iter().flat_map(|keys| keys.scopes.iter()).map(|(key, _)| *key)
    }

    /// The users that have counters, in no order.
    pub fn users(&self) -> impl Iterator<Item = &Text> {
        self.user_scopes().into_iter().flat_map(Members::iter).map(|(user, _)| user).filter(|user| !user.is_empty())
    }

    /// How many keys, users and holds it has.
    pub fn size(&self) -> usize {
        let keys = self.keys.as_ref().map_or(0, |keys| keys.scopes.len());
        keys + self.user_scopes().map_or(0, Members::len) + self.holds.as_ref().map_or(0, |holds| holds.len())
    }

    /// Whether a look at all of it should be taken on a copy, outside any lock.
    pub fn is_large(&self) -> bool {
        self.size() > LARGE
    }

    pub fn credits(&self) -> &Credits {
        &self.rare().credits
    }

    /// What the whole client has used in the current period, since any reset.
    pub fn used_in(&self, period: Period, time: Time) -> Amounts {
        self.client.tallied(ALL_TOOLS, period, self.when(time))
    }

    /// The same with all that resets have cleared.
    pub fn used_despite_resets(&self, period: Period, time: Time) -> Amounts {
        let mut used = self.used_in(period, time);
        used += self.rare().resets.cleared_in(period, self.when(time).at);
        used
    }

    /// The last month that they know a change of renewal day to have made longer.
    pub fn stretched_month(&self) -> Option<Month> {
        self.rare.as_ref()?.stretched
    }

    /// Whether they are those of a client that was erased at this time, and not of a later one with its id.
    pub fn predate(&self, erased: Option<Time>) -> bool {
        erased.is_some() && self.erased() < erased
    }

    /// Empties counters that [`Self::predate`] an erasure, and gives them as they were.
    pub(crate) fn start_afresh(&mut self, erased: Option<Time>) -> Option<Box<Self>> {
        if !self.predate(erased) {
            return None;
        }
        let before = std::mem::take(self);
        self.rare_mut().erased = erased;
        Some(Box::new(before))
    }

    pub(crate) fn rare(&self) -> &Rare {
        static NONE: LazyLock<Rare> = LazyLock::new(Rare::default);
        self.rare.as_deref().unwrap_or_else(|| &NONE)
    }

    pub(crate) fn rare_mut(&mut self) -> &mut Rare {
        self.rare.get_or_insert_default()
    }

    fn erased(&self) -> Option<Time> {
        self.rare.as_ref()?.erased
    }

    /// The client's present, for a reader that has no policy: a tally knows its own period.
    fn when(&self, time: Time) -> When {
        let at = self.now(time).calendar;
        When { at, month: self.stretched_month().filter(|month| (month.starts..month.ends).contains(&at)) }
    }

    fn user_scopes(&self) -> Option<&Members<Text, Scope>> {
        self.rare.as_ref()?.users.as_ref()
    }

    fn user_scope(&self, user: &str) -> &Scope {
        static UNUSED: LazyLock<Scope> = LazyLock::new(Scope::default);
        match self.user_scopes() {
            Some(users) => users.get(user).unwrap_or_else(|| &UNUSED),
            None if user.is_empty() => &self.client,
            None => &UNUSED,
        }
    }

    /// Changes the holds, if there are any, and gives the one that the change does.
    fn change_holds(&mut self, change: impl FnOnce(&mut Holds) -> Option<Hold>) -> Option<Hold> {
        let holds = self.holds.as_mut()?;
        let changed = change(holds);
        if holds.is_empty() {
            self.holds = None;
        }
        changed
    }
}
