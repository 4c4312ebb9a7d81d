//! The layout of a client's counters, and of a slot of them. Times are in ms.

use serde::{Deserialize, Serialize};

use super::hold::TermsExtra;
use super::numbers::{Address, Figures, Numbered};
use super::scope::StoredScope;
use super::terms::{StoredGrant, StoredMonth};
use super::{List, Unreadable, convert_all};
use crate::counters::{Clock, Count, Counters, Hold, HoldTerms, Holds, Keys, Rare, Reset, Scope, Slot};
use crate::credits::{Draw, Granted};
use crate::values::{KeyId, Text, Time};

#[derive(Serialize, Deserialize)]
struct StoredClient<'a> {
    id: &'a str,
    counters: StoredCounters<'a>,
}

#[derive(Serialize, Deserialize)]
struct StoredCounters<'a> {
    latest: i64,
    last: i64,
    steady: i64,
    charges: u64,
    reports: u32,
    ip: Option<Address>,
    #[serde(borrow)]
    client: StoredScope<'a>,
    keys: Vec<StoredKeyScope<'a>>,
    holds: Vec<StoredHold<'a>>,
    extras: Vec<CountersExtra<'a>>,
}

#[derive(Serialize, Deserialize)]
enum CountersExtra<'a> {
    /// Read, but no longer written.
    CalendarReset {
        count: StoredCount,
        at: i64,
    },
    /// Without it, each key's scope includes the usage that named no key.
    KeysApart,
    Leap {
        from: i64,
        to: i64,
    },
    Users(#[serde(borrow)] Vec<(&'a str, StoredScope<'a>)>),
    /// There is one for each, as for grants and draws.
    Reset {
        count: StoredCount,
        user: &'a str,
        starts: i64,
        ends: i64,
        at: i64,
        cleared: u64,
    },
    Grant {
        grant: StoredGrant<'a>,
        at: i64,
        left: u64,
    },
    Draw {
        meter: u8,
        grant: Option<&'a str>,
        from: i64,
        amount: u64,
    },
    Stretched(StoredMonth),
    Erased(i64),
}

#[derive(Serialize, Deserialize)]
struct StoredCount {
    counter: u32,
    period: u8,
    meter: u8,
}

#[derive(Serialize, Deserialize)]
struct StoredKeyScope<'a> {
    key: Option<u64>,
    #[serde(borrow)]
    scope: StoredScope<'a>,
}

#[derive(Serialize, Deserialize)]
struct StoredHold<'a> {
    id: &'a str,
    key: Option<u64>,
    ip: Option<Address>,
    tool: &'a str,
    amounts: Figures,
    at: i64,
    lapses: i64,
    expires: i64,
    calls: u64,
    extras: Vec<HoldExtra<'a>>,
}

#[derive(Serialize, Deserialize)]
enum HoldExtra<'a> {
    Terms(#[serde(borrow)] TermsExtra<'a>),
    User(&'a str),
}

/// Appends one client's counters to `out`.
pub fn write_counters(counters: &Counters, out: &mut Vec<u8>) {
    super::write(&StoredCounters::of(counters), out);
}

pub fn read_counters(bytes: &[u8]) -> Result<Counters, Unreadable> {
    super::read::<StoredCounters>(bytes)?.into_live()
}

/// Appends a slot's clients to `out`, in no order.
pub fn write_slot(slot: &Slot, out: &mut Vec<u8>) {
    let clients = slot.iter().map(|(id, counters)| StoredClient { id, counters: StoredCounters::of(counters) });
    super::write(&List::of(slot.len(), clients), out);
}

pub fn read_slot(bytes: &[u8]) -> Result<Slot, Unreadable> {
    let clients: Vec<StoredClient> = super::read(bytes)?;
    let mut slot = Slot::with_capacity(clients.len());
    for client in clients {
        slot.insert(client.id.into(), Box::new(client.counters.into_live()?));
    }
    Ok(slot)
}

impl<'a> StoredCounters<'a> {
    fn of(counters: &'a Counters) -> Self {
        Self {
            latest: counters.clock.latest.0,
            last: counters.clock.last.0,
            steady: counters.clock.steady,
            charges: counters.charges,
            reports: counters.reports,
            ip: counters.ip.map(Address::from),
            client: StoredScope::of(&counters.client),
            keys: counters.keys.as_deref().map(StoredKeyScope::all_of).unwrap_or_default(),
            holds: counters.holds().into_iter().map(StoredHold::of).collect(),
            extras: CountersExtra::all_of(counters),
        }
    }

    fn into_live(self) -> Result<Counters, Unreadable> {
        let are_apart = self.extras.iter().any(|extra| matches!(extra, CountersExtra::KeysApart));
        let keyless = if are_apart { KeylessUsage::Apart } else { KeylessUsage::Included };
        let mut counters = Counters {
            clock: Clock { latest: Time(self.latest), last: Time(self.last), steady: self.steady, ..Clock::default() },
            charges: self.charges,
            reports: self.reports,
            ip: self.ip.map(Into::into),
            client: self.client.into_live()?,
            keys: keys_of(convert_all(self.keys, StoredKeyScope::into_live)?, keyless),
            holds: holds_of(self.holds.into_iter().map(StoredHold::into_live)),
            rare: None,
        };
        for extra in self.extras {
            extra.add_to(&mut counters)?;
        }
        Ok(counters)
    }
}

/// Where the stored scope of a key has the usage that named no key.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum KeylessUsage {
    Apart,
    Included,
}

/// The first scope is the keyless one.
pub(super) fn keys_of(scopes: Vec<(Option<KeyId>, Scope)>, keyless: KeylessUsage) -> Option<Box<Keys>> {
    let mut keys = None::<Box<Keys>>;
    for (key, mut scope) in scopes {
        let keys = keys.get_or_insert_default();
        let Some(key) = key else {
            keys.keyless = scope;
            continue;
        };
        if keyless == KeylessUsage::Included {
            scope.leave_out(&keys.keyless);
        }
        keys.scopes.insert(key, scope);
    }
    keys
}

pub(super) fn holds_of(oldest_first: impl Iterator<Item = Hold>) -> Option<Box<Holds>> {
    let mut holds = None::<Box<Holds>>;
    for hold in oldest_first {
        holds.get_or_insert_default().open(hold);
    }
    holds
}

impl<'a> CountersExtra<'a> {
    fn all_of(counters: &'a Counters) -> Vec<Self> {
        let mut extras = Vec::new();
        if counters.keys.is_some() {
            extras.push(Self::KeysApart);
        }
        let Clock { leapt_from, leapt_to, .. } = counters.clock;
        if leapt_to != Time(0) {
            extras.push(Self::Leap { from: leapt_from.0, to: leapt_to.0 });
        }
        let Some(Rare { users, credits, resets, stretched, erased }) = counters.rare.as_deref() else { return extras };
        if let Some(users) = users {
            let mut stored = Vec::with_capacity(users.len());
            stored.extend(users.iter().map(|(user, scope)| (user.as_str(), StoredScope::of(scope))));
            extras.push(Self::Users(stored));
        }
        for Reset { count, user, period, at, cleared } in resets.iter() {
            let count =
                StoredCount { counter: count.counter, period: count.period.number(), meter: count.meter.number() };
            let starts = period.start.0;
            let ends = period.end.0;
            extras.push(Self::Reset { count, user, starts, ends, at: at.0, cleared: *cleared });
        }
        for Granted { grant, at, left } in &credits.grants {
            extras.push(Self::Grant { grant: StoredGrant::of(grant), at: at.0, left: *left });
        }
        for Draw { meter, grant, from, amount } in &credits.draws {
            extras.push(Self::Draw { meter: meter.number(), grant: grant.as_deref(), from: from.0, amount: *amount });
        }
        extras.extend(stretched.map(|month| Self::Stretched(month.into())));
        extras.extend(erased.map(|at| Self::Erased(at.0)));
        extras
    }

    fn add_to(self, counters: &mut Counters) -> Result<(), Unreadable> {
        match self {
            Self::KeysApart => {}
            Self::Leap { from, to } => {
                counters.clock.leapt_from = Time(from);
                counters.clock.leapt_to = Time(to);
            }
            Self::Users(stored) => {
                let users = counters.rare_mut().users.get_or_insert_default();
                for (user, scope) in stored {
                    users.insert(user.into(), scope.into_live()?);
                }
            }
            Self::CalendarReset { count, at } => {
                let count = count.into_live()?;
                let period = count.period.around(Time(at));
                counters.rare_mut().resets.add(Reset {
                    count,
                    user: Text::default(),
                    period,
                    at: Time(at),
                    cleared: 0,
                });
            }
            Self::Reset { count, user, starts, ends, at, cleared } => {
                let period = Time(starts)..Time(ends);
                let reset = Reset { count: count.into_live()?, user: user.into(), period, at: Time(at), cleared };
                counters.rare_mut().resets.add(reset);
            }
            Self::Grant { grant, at, left } => {
                counters.rare_mut().credits.grants.push(Granted { grant: grant.into_live()?, at: Time(at), left });
            }
            Self::Draw { meter, grant, from, amount } => {
                let meter = Numbered::from_number(meter)?;
                let draw = Draw { meter, grant: grant.map(Text::from), from: Time(from), amount };
                counters.rare_mut().credits.draws.push(draw);
            }
            Self::Stretched(month) => counters.rare_mut().stretched = Some(month.into()),
            Self::Erased(at) => counters.rare_mut().erased = Some(Time(at)),
        }
        Ok(())
    }
}

impl StoredCount {
    fn into_live(self) -> Result<Count, Unreadable> {
        let period = Numbered::from_number(self.period)?;
        Ok(Count { counter: self.counter, period, meter: Numbered::from_number(self.meter)? })
    }
}

impl<'a> StoredKeyScope<'a> {
    fn all_of(keys: &'a Keys) -> Vec<Self> {
        let keyless = Self { key: None, scope: StoredScope::of(&keys.keyless) };
        let others = keys.scopes.iter().map(|(key, scope)| Self { key: Some(key.0), scope: StoredScope::of(scope) });
        [keyless].into_iter().chain(others).collect()
    }

    fn into_live(self) -> Result<(Option<KeyId>, Scope), Unreadable> {
        Ok((self.key.map(KeyId), self.scope.into_live()?))
    }
}

impl<'a> StoredHold<'a> {
    fn of(hold: &'a Hold) -> Self {
        let user = (!hold.user.is_empty()).then_some(HoldExtra::User(&hold.user));
        Self {
            id: &hold.terms.id,
            key: hold.key.map(|key| key.0),
            ip: hold.ip.map(Address::from),
            tool: &hold.tool,
            amounts: hold.terms.amounts.into(),
            at: hold.at.0,
            lapses: hold.lapses,
            expires: hold.expires.0,
            calls: hold.calls,
            extras: TermsExtra::all_of(&hold.terms).map(HoldExtra::Terms).chain(user).collect(),
        }
    }

    fn into_live(self) -> Hold {
        let mut terms = HoldTerms { id: self.id.into(), amounts: self.amounts.into(), ..HoldTerms::default() };
        let mut user = Text::default();
        for extra in self.extras {
            match extra {
                HoldExtra::Terms(extra) => extra.add_to(&mut terms),
                HoldExtra::User(name) => user = name.into(),
            }
        }
        Hold {
            terms,
            key: self.key.map(KeyId),
            user,
            ip: self.ip.map(Into::into),
            tool: self.tool.into(),
            calls: self.calls,
            at: Time(self.at),
            expires: Time(self.expires),
            lapses: self.lapses,
        }
    }
}
