//! Whom a lift covers and when, and the other lifts that it meets there.

use std::collections::BTreeMap;

use weir_engine::policy::{ANONYMOUS, Lift, Limit, Per, READ_UPLIFT, Tier};
use weir_engine::values::{LiftId, MAX_COUNT, Meter, Network, Quantity, address_id};
use weir_engine::{Policy, Spend, Status, Time, Usd};

use crate::{Error, Result};

const MAX_HEADCOUNT: u64 = 1_000_000;
/// At a busy moment, about one person in this many is calling.
const PEOPLE_PER_CALLER: u64 = 10;

pub(super) struct Reach {
    /// `None` until it is granted.
    pub id: Option<LiftId>,
    pub client: Option<String>,
    pub user: Option<String>,
    /// For a client, its tier as the client or the user has it, less the limits that the lift cannot raise.
    pub own_tier: Option<Tier>,
    /// For a client, the address that it last called from.
    pub networks: Vec<Network>,
    pub tiers: Vec<String>,
    /// Never in the past.
    pub starts: Time,
    pub ends: Time,
}

/// Another lift with some of the same callers at the same time. Each may take precedence on a different network.
pub(super) struct Overlap<'a> {
    pub lift: &'a Lift,
    pub wins: bool,
    pub loses: bool,
}

/// What is known of the callers, for suggesting limits.
#[derive(Default)]
pub(super) struct Demand<'a> {
    pub headcount: Option<u64>,
    /// The limit that has been refusing.
    pub limit: Option<&'a str>,
    /// When there is just one caller.
    pub standing: Option<&'a Status>,
}

pub(super) fn default_tiers() -> Vec<String> {
    vec![ANONYMOUS.into(), READ_UPLIFT.into()]
}

/// What [`Reach::own_tier`] is.
pub(super) fn own_tier(policy: &Policy, client: &str, user: Option<&str>, now: Time) -> Option<Tier> {
    let terms = policy.client(client)?.terms();
    let mut tier = terms.laid_on_for(&policy.tier_of(client, now).tier, user.unwrap_or_default());
    if user.is_some() {
        tier.limits.retain(|limit| limit.per == Per::User);
    }
    Some(tier)
}

pub(super) fn check_headcount(headcount: Option<u64>) -> Result<()> {
    match headcount {
        None | Some(1..=MAX_HEADCOUNT) => Ok(()),
        Some(_) => Err(Error::invalid("headcount", "must be 1 to 1,000,000")),
    }
}

impl Reach {
    /// The id of its caller, if it is for one client or one address.
    pub fn only_caller(&self) -> Option<String> {
        match (&self.client, &self.networks[..]) {
            (Some(client), _) => Some(client.clone()),
            (None, [network]) if network.is_within(network.first().caller()) => {
                self.tiers.iter().any(|tier| tier == ANONYMOUS).then(|| address_id(network.first().caller()).into())
            }
            _ => None,
        }
    }

    pub fn touches(&self, other: Network) -> bool {
        self.networks.iter().any(|network| network.overlaps(other))
    }

    /// Each limit of each of its tiers, with that tier's name.
    pub fn limits<'a>(&'a self, policy: &'a Policy) -> impl Iterator<Item = (&'a str, &'a Limit)> {
        let tiers = self.tiers.iter().filter_map(|name| policy.tier(name));
        tiers.flat_map(|tier| {
            let limits = &self.own_tier.as_ref().unwrap_or(&tier.tier).limits;
            limits.iter().map(|limit| (tier.name.as_str(), limit))
        })
    }

    /// Newest first. A lift whose budget is spent is left out, since it no longer applies.
    pub fn overlaps<'a>(&self, policy: &'a Policy, spend: &Spend) -> Vec<Overlap<'a>> {
        let others = policy.lifts().rev().filter(|lift| Some(lift.id) != self.id);
        let meanwhile = others.filter(|lift| lift.starts.max(self.starts) < lift.ends.min(self.ends));
        let applying = meanwhile.filter(|lift| !policy.has_spent_its_budget(spend, lift));
        applying.map(|lift| self.against(lift)).filter(|overlap| overlap.wins || overlap.loses).collect()
    }

    /// A user's own lift wins, then a client's, then the narrower network, then the newer lift.
    fn against<'a>(&self, lift: &'a Lift) -> Overlap<'a> {
        let is_newer = self.id.is_some_and(|id| lift.id > id);
        let mut overlap = Overlap { lift, wins: false, loses: false };
        if lift.client.is_some() {
            // A lift for some other user has no caller in common with this one, or only that one.
            let is_shared = lift.client == self.client && (lift.user.is_none() || lift.user == self.user);
            let is_ahead = is_newer && lift.user == self.user;
            return Overlap { lift, wins: is_shared && is_ahead, loses: is_shared && !is_ahead };
        }
        if !lift.tiers.iter().any(|tier| self.tiers.contains(tier)) {
            return overlap;
        }
        for theirs in &lift.networks {
            for ours in self.networks.iter().filter(|ours| ours.overlaps(*theirs)) {
                let is_ahead = if theirs == ours { is_newer } else { theirs.is_within(*ours) };
                if is_ahead && self.client.is_none() {
                    overlap.wins = true;
                } else {
                    overlap.loses = true;
                }
            }
        }
        overlap
    }

    /// Twice each limit on calls, more for a crowd behind one address, and never less than a lift that it would
    /// replace. A limit that has been refusing, the only one that may be a budget, gets twice what is in force or used.
    pub fn suggest(&self, policy: &Policy, spend: &Spend, demand: &Demand) -> BTreeMap<String, Quantity> {
        let overlaps = self.overlaps(policy, spend);
        let mut suggested: BTreeMap<String, Quantity> = BTreeMap::new();
        for (tier, limit) in self.limits(policy) {
            let is_refusing = demand.limit == Some(limit.name.as_str());
            if limit.meter != Meter::Calls && !is_refusing {
                continue;
            }
            let crowd = if tier == ANONYMOUS { demand.headcount.unwrap_or(1).div_ceil(PEOPLE_PER_CALLER) } else { 1 };
            let in_force = replaced_max(&overlaps, tier, limit);
            let taken = demand.standing.map_or(0, |standing| taken(standing, &limit.name));
            let mut max = limit.amount().saturating_mul(crowd.max(2)).max(in_force);
            // A limit of 0 is meant to shut something off, so usage alone does not raise it.
            if is_refusing || (1..=taken).contains(&max) {
                max = max.max(in_force.max(taken).saturating_mul(2));
            }
            let most = if limit.meter == Meter::Usd { Usd::MAX_INPUT.0 } else { MAX_COUNT };
            let max = max.min(most);
            if max > suggested.get(limit.name.as_str()).map_or(0, |other| other.amount()) {
                suggested.insert(limit.name.to_string(), limit.meter.quantity(max));
            }
        }
        suggested
    }
}

impl Overlap<'_> {
    /// What it gives to one tier's limit, if it names it. That is never less than the tier's own figure.
    pub fn max_for(&self, tier: &str, limit: &Limit) -> Option<u64> {
        let covers_tier = self.lift.client.is_some() || self.lift.tiers.iter().any(|name| name == tier);
        if !covers_tier {
            return None;
        }
        Some(self.lift.max_for(limit)?.max(limit.amount()))
    }
}

/// The most that callers have now, from their tier or from a lift that would give way.
pub(super) fn replaced_max(overlaps: &[Overlap], tier: &str, limit: &Limit) -> u64 {
    let replaced = overlaps.iter().filter(|overlap| overlap.loses);
    replaced.filter_map(|overlap| overlap.max_for(tier, limit)).max().unwrap_or(limit.amount())
}

/// What is used or held of a limit.
pub(super) fn taken(standing: &Status, limit: &str) -> u64 {
    let status = standing.limits.iter().find(|it| it.name == limit);
    status.map_or(0, |it| it.used.amount().saturating_add(it.held.amount()))
}
