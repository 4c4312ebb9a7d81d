//! The terms that tiers, clients and lifts had before recent changes, by which late usage is judged.

use std::sync::Arc;

use hashbrown::HashMap;

use super::index::CowMap;
use super::{Client, Entry, Lift, Policy};
use crate::caller::Caller;
use crate::limits::LiveTier;
use crate::values::{LiftId, Span, Text, Time};

/// Longer than a month stays open to corrections, even one that a change of renewal day has nearly doubled.
pub const PAST_KEPT: Span = Span::days(70);

#[derive(Clone, Debug, Default)]
pub(super) struct Past {
    /// `None` stands for a time when it did not exist.
    tiers: Arc<HashMap<Text, Versions<Option<LiveTier>>>>,
    lifts: Arc<HashMap<LiftId, Versions<Option<Lift>>>>,
    /// Each client's tier and terms.
    pub(super) clients: CowMap<Text, Versions<Client>>,
    /// Nothing has changed since.
    last_change: Time,
}

/// Oldest first.
type Versions<T> = Vec<Version<T>>;

#[derive(Clone, Debug)]
pub(super) struct Version<T> {
    value: T,
    until: Time,
}

/// The versions that had not ended yet at a time, starting with the one that held then.
fn since<T>(versions: Option<&Versions<T>>, at: Time) -> impl Iterator<Item = &T> {
    versions.into_iter().flatten().filter(move |version| at < version.until).map(|version| &version.value)
}

fn push<T>(versions: &mut Versions<T>, value: T, until: Time) {
    versions.retain(|version| until - version.until < PAST_KEPT);
    versions.push(Version { value, until });
}

impl Policy {
    /// Notes terms that held until a change replaced them. Call it in the order of the changes.
    pub fn remember(&mut self, terms: Entry, until: Time) {
        match terms {
            Entry::Tier(name, stored) => {
                let tier = stored.map(|stored| self.live_tier(name.clone(), stored));
                push(Arc::make_mut(&mut self.past.tiers).entry(name).or_default(), tier, until);
            }
            Entry::Lift(id, lift) => push(Arc::make_mut(&mut self.past.lifts).entry(id).or_default(), lift, until),
            Entry::Client(id, Some(client)) => {
                let mut versions = self.past.clients.get(&id).cloned().unwrap_or_default();
                push(&mut versions, client.terms_only(), until);
                self.past.clients.insert(id, versions);
            }
            _ => return,
        }
        self.past.last_change = self.past.last_change.max(until);
    }

    /// The caller in the tier and on the terms that it had at a time, as that tier was then.
    pub fn as_of<'a>(&'a self, caller: Caller<'a>, at: Time) -> Caller<'a> {
        if at >= self.past.last_change && caller.terms.next_tier.is_none() {
            return caller;
        }
        let client = since(self.past.clients.get(&caller.client), at).next().or(self.client(&caller.client));
        let name = client.map_or(&caller.tier.name, |client| client.tier_at(at));
        // A tier that was made later is taken as it first was.
        let tier = since(self.past.tiers.get(name), at).flatten().next().or(self.tier(name));
        Caller { tier: tier.unwrap_or(caller.tier), terms: client.map_or(caller.terms, Client::terms), ..caller }
    }

    /// In order, the times after `at` and up to `now` at which the caller's limits may have changed.
    pub(crate) fn changes_of_terms(&self, caller: &Caller, at: Time, now: Time) -> Vec<Time> {
        let edits = self.past.clients.get(&caller.client).map_or(&[][..], Vec::as_slice);
        let mut times: Vec<Time> = edits.iter().map(|version| version.until).collect();
        let mut tiers = vec![&self.tier_of(&caller.client, now).name];
        for client in edits.iter().map(|version| &version.value).chain(self.client(&caller.client)) {
            tiers.push(&client.tier);
            if let Some(next) = &client.terms().next_tier {
                tiers.push(&next.tier);
                times.push(next.at);
            }
        }
        for versions in tiers.into_iter().filter_map(|name| self.past.tiers.get(name)) {
            times.extend(versions.iter().map(|version| version.until));
        }
        for lift in self.lifts.around(caller) {
            times.extend(lift.edges());
            times.extend(self.past.lifts.get(&lift.id).into_iter().flatten().map(|version| version.until));
        }
        times.retain(|time| at < *time && *time <= now);
        times.sort();
        times.dedup();
        times
    }

    /// A lift as it was at a time, if it had been granted by then.
    pub(super) fn lift_as_of<'a>(&'a self, lift: &'a Lift, at: Time) -> Option<&'a Lift> {
        match since(self.past.lifts.get(&lift.id), at).next() {
            Some(then) => then.as_ref(),
            None => Some(lift),
        }
    }

    /// Lays the overrides that are now set on past tiers too.
    pub(super) fn override_past_tiers(&mut self) {
        let mut tiers = HashMap::clone(&self.past.tiers);
        for version in tiers.values_mut().flatten() {
            version.value = version.value.take().map(|tier| self.live_tier(tier.name, tier.stored));
        }
        self.past.tiers = Arc::new(tiers);
    }
}
