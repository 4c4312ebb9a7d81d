//! The limits in force for one caller: its tier's or its own, raised by the lifts that cover it.

use smallvec::SmallVec;

use super::{Lift, Policy};
use crate::caller::Caller;
use crate::limits::InForce;
use crate::spend::{Budget, Spend, Taken};
use crate::values::{LiftId, Time, Usd};

/// Whether what open holds have set aside counts against a budget.
#[derive(Clone, Copy, PartialEq)]
pub enum OpenHolds {
    Counted,
    Ignored,
}

pub struct Resolved<'a> {
    pub limits: SmallVec<[InForce<'a>; 4]>,
    /// The lifts that raise something, the one that takes precedence first.
    pub lifts: SmallVec<[LiftId; 2]>,
}

impl Resolved<'_> {
    /// The limits that a call of this tool counts against.
    pub(crate) fn covering(&self, tool: &str) -> impl Iterator<Item = &InForce<'_>> {
        self.limits.as_slice().iter().filter(move |it| it.limit.covers(tool))
    }
}

impl Policy {
    /// By recorded spend alone: a lift applies until its budget is spent.
    pub fn resolve<'a>(&self, spend: &Spend, caller: &Caller<'a>, at: Time) -> Resolved<'a> {
        self.resolve_with(caller, |lift| self.is_in_force(spend, lift, at).then_some(lift))
    }

    /// For a call that asks to hold `need`: a lift applies only while that fits in its budget, beside `holds`.
    pub fn resolve_for_call<'a>(
        &self,
        spend: &Spend,
        caller: &Caller<'a>,
        at: Time,
        need: Usd,
        holds: OpenHolds,
    ) -> Resolved<'a> {
        self.resolve_with(caller, |lift| {
            let has_room = |budget: Usd| {
                let Taken { spent, held } = spend.taken(Budget::Lift(lift.id));
                let held = if holds == OpenHolds::Counted { held } else { Usd(0) };
                spent.0.saturating_add(held.0).saturating_add(need.0.max(1)) <= budget.0
            };
            let applies = (lift.starts..lift.ends).contains(&at) && lift.budget_usd.is_none_or(has_room);
            applies.then_some(lift)
        })
    }

    /// For usage at an earlier time, by a caller [`Self::as_of`] then. `granted` are the lifts that its call is
    /// known to have passed under.
    pub fn resolve_past<'a>(
        &self,
        spend: &Spend,
        caller: &Caller<'a>,
        at: Time,
        granted: Option<&[LiftId]>,
    ) -> Resolved<'a> {
        self.resolve_with(caller, |lift| {
            let lift = self.lift_as_of(lift, at)?;
            let applies = match granted {
                Some(granted) => granted.contains(&lift.id),
                None => self.is_in_force(spend, lift, at),
            };
            applies.then_some(lift)
        })
    }

    /// `applying` gives the terms of each lift that covers the caller, if it applies.
    fn resolve_with<'a, 'p>(
        &'p self,
        caller: &Caller<'a>,
        applying: impl Fn(&'p Lift) -> Option<&'p Lift>,
    ) -> Resolved<'a> {
        let mut resolved = Resolved { limits: caller.tier.in_force().collect(), lifts: SmallVec::new() };
        if caller.terms.has_own_limits() {
            for it in &mut resolved.limits {
                it.max = caller.terms.max_for(it.limit, &caller.user).unwrap_or(it.max);
                it.unlifted = it.max;
            }
        }
        if self.lifts.is_empty() {
            return resolved;
        }

        // One bit for each limit that a lift of higher precedence has already named.
        let mut settled = 0u64;
        for lift in self.lifts.around(caller).filter_map(applying) {
            for (index, it) in resolved.limits.iter_mut().enumerate() {
                let Some(max) = lift.max_for(it.limit) else { continue };
                let is_settled = settled & (1 << index) != 0;
                settled |= 1 << index;
                if is_settled || max <= it.max {
                    continue;
                }
                it.max = max;
                it.lift = Some(lift.id);
                if !resolved.lifts.contains(&lift.id) {
                    resolved.lifts.push(lift.id);
                }
            }
        }
        resolved
    }

    /// When a lift on one of the caller's limits next starts or ends, or it moves to its next tier.
    pub(crate) fn next_change(&self, caller: &Caller, limit: &str, after: Time) -> Option<Time> {
        let lifts = self.lifts.around(caller).filter(|lift| lift.limits.contains_key(limit));
        lifts.flat_map(Lift::edges).chain(moves_at(caller)).filter(|edge| *edge > after).min()
    }

    /// Whether any lift that covers the caller has a budget.
    pub(crate) fn has_lift_budget(&self, caller: &Caller) -> bool {
        self.lifts.around(caller).any(|lift| lift.budget_usd.is_some())
    }

    /// Whether that happens to any of its limits after `after`, and by `until`.
    pub(crate) fn has_change_ahead(&self, caller: &Caller, after: Time, until: Time) -> bool {
        let mut changes = self.lifts.around(caller).flat_map(Lift::edges).chain(moves_at(caller));
        changes.any(|edge| after < edge && edge <= until)
    }

    pub fn is_in_force(&self, spend: &Spend, lift: &Lift, at: Time) -> bool {
        (lift.starts..lift.ends).contains(&at) && !self.has_spent_its_budget(spend, lift)
    }

    pub fn has_spent_its_budget(&self, spend: &Spend, lift: &Lift) -> bool {
        lift.budget_usd.is_some_and(|budget| spend.under_lift(lift.id) >= budget)
    }

    /// `None` if there is no limit on it.
    pub fn max_of(&self, budget: Budget) -> Option<Usd> {
        match budget {
            Budget::Day(_) => self.settings.daily_budget_usd,
            Budget::Lift(id) => self.lift(id)?.budget_usd,
        }
    }

    /// Whether today's spend has reached the service-wide budget.
    pub fn is_over_budget(&self, spend: &Spend, now: Time) -> bool {
        self.settings.daily_budget_usd.is_some_and(|budget| spend.on_day(now) >= budget)
    }
}

fn moves_at(caller: &Caller) -> Option<Time> {
    caller.terms.next_tier.as_ref().map(|next| next.at)
}
