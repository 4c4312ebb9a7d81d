//! The cost review: which changes raise worst-case spend, and from what to what.

use serde::{Deserialize, Serialize};

use super::tier::{Limit, OnLimit, Per, Tier, Window};
use super::{Entry, Lift, Policy};
use crate::counters::Rule;
use crate::values::{Meter, Usd};

/// The most that a caller can spend before Weir refuses. `None` is no bound.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct WorstCase {
    pub day_usd: Option<Usd>,
    pub month_usd: Option<Usd>,
    /// The bound holds for each key, not for the client.
    pub per_key: bool,
}

impl WorstCase {
    pub fn of(tier: &Tier) -> Self {
        let caps = || spend_caps(tier).filter(|limit| limit.tools.is_none());
        let over = |seconds: u64| {
            let windows = |limit: &Limit| {
                seconds.div_ceil(limit.window_seconds().into()) + u64::from(limit.window == Window::Bucket)
            };
            caps().map(|limit| (Usd(limit.amount().saturating_mul(windows(limit))), limit.per == Per::Key)).min()
        };
        let (day, month) = (over(86_400), over(31 * 86_400));
        Self {
            day_usd: day.map(|day| day.0),
            month_usd: month.map(|month| month.0),
            per_key: day.is_some_and(|day| day.1),
        }
    }
}

impl std::fmt::Display for WorstCase {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match (self.day_usd, self.month_usd) {
            (Some(day), Some(month)) => {
                write!(f, "${day} a day and ${month} a month{}", if self.per_key { " per key" } else { "" })
            }
            _ => f.write_str("no limit"),
        }
    }
}

/// A change that raises worst-case spend, and so needs a reason.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct CostReview {
    pub what: String,
    pub before: WorstCase,
    pub after: WorstCase,
}

impl CostReview {
    /// Reviews a change against the policy as it stands before it.
    pub fn of(policy: &Policy, change: &Entry) -> Option<Self> {
        Self::among(policy, policy, change)
    }

    /// The same for one of several changes. `draft` holds the tiers as they will be after all of them.
    pub fn among(policy: &Policy, draft: &Policy, change: &Entry) -> Option<Self> {
        let moved = |who: &str, from: &str, to: &str| {
            let what = format!("{who} moves from {from} to {to}");
            Self::between(what, &policy.tier(from)?.tier, &draft.tier(to)?.tier)
        };
        match change {
            Entry::Tier(name, Some(after)) => {
                Self::between(format!("tier {name} is loosened"), &policy.tier(name)?.stored, after)
            }
            Entry::Client(id, Some(after)) => {
                let before = policy.client(id).filter(|before| before.tier != after.tier)?;
                moved(&format!("client {id}"), &before.tier, &after.tier)
            }
            Entry::Lift(_, Some(lift)) => Self::of_lift(policy, lift),
            Entry::Settings(_, Some(after)) => {
                let before = policy.settings();
                let worst = |day_usd: Option<Usd>| WorstCase {
                    day_usd,
                    month_usd: day_usd.map(|day| Usd(day.0.saturating_mul(31))),
                    per_key: false,
                };
                if loosens(before.daily_budget_usd, after.daily_budget_usd) {
                    let what = "the service's daily budget is raised".to_owned();
                    return Some(Self {
                        what,
                        before: worst(before.daily_budget_usd),
                        after: worst(after.daily_budget_usd),
                    });
                }
                moved("each new client", &before.default_tier, &after.default_tier)
            }
            _ => None,
        }
    }

    fn between(what: String, before: &Tier, after: &Tier) -> Option<Self> {
        let kept = spend_caps(before).all(|old| spend_caps(after).any(|new| is_as_strict(new, old)));
        (!kept).then(|| Self { what, before: WorstCase::of(before), after: WorstCase::of(after) })
    }

    fn of_lift(policy: &Policy, lift: &Lift) -> Option<Self> {
        // Whichever limits the lift raises, its budget was the one bound on what all of its callers spend together.
        if let Some(budget) = policy.lift(lift.id).and_then(|old| old.budget_usd).filter(|_| lift.budget_usd.is_none())
        {
            let before = WorstCase { day_usd: Some(budget), month_usd: Some(budget), per_key: false };
            return Some(Self { what: "a lift's own budget is removed".into(), before, after: WorstCase::default() });
        }
        // Ending a lift early, or tightening its budget, raises nothing.
        if policy.lift(lift.id).is_some_and(|old| {
            (&old.limits, &old.networks, &old.client, &old.tiers)
                == (&lift.limits, &lift.networks, &lift.client, &lift.tiers)
                && (lift.ends <= lift.starts || (old.starts <= lift.starts && lift.ends <= old.ends))
                && !loosens(old.budget_usd, lift.budget_usd)
        }) {
            return None;
        }
        lift.tier_names(policy).into_iter().find_map(|name| {
            let before = &policy.tier(name)?.tier;
            let mut after = before.clone();
            for limit in &mut after.limits {
                let raised = lift.limits.get(limit.name.as_str()).and_then(|max| max.of(limit.meter).ok());
                limit.max = limit.meter.quantity(raised.unwrap_or(0).max(limit.amount()));
            }
            Self::between(format!("a lift raises the budget of tier {name}"), before, &after)
        })
    }
}

/// The limits whose counters start at zero when a tier changes from `before` to `after`.
pub fn counters_started_afresh(before: &Tier, after: &Tier) -> Vec<String> {
    let is_kept = |limit: &&Limit| {
        let always_counted = limit.window.period().is_some() && limit.tools.is_none();
        always_counted || before.limits.iter().any(|old| Rule::of(limit).carries_on_from(&Rule::of(old)))
    };
    after.limits.iter().filter(|limit| !is_kept(limit)).map(|limit| limit.name.to_string()).collect()
}

fn loosens(before: Option<Usd>, after: Option<Usd>) -> bool {
    before.is_some_and(|before| after.is_none_or(|after| after > before))
}

fn spend_caps(tier: &Tier) -> impl Iterator<Item = &Limit> {
    tier.limits.iter().filter(|limit| limit.meter == Meter::Usd && limit.on_limit == OnLimit::Refuse)
}

fn is_as_strict(new: &Limit, old: &Limit) -> bool {
    let covers_as_much = match &old.tools {
        Some(tools) => tools.iter().all(|tool| new.covers(tool)),
        None => new.tools.is_none(),
    };
    covers_as_much
        && new.amount() <= old.amount()
        && new.window_seconds() >= old.window_seconds()
        && (new.window != Window::Bucket || old.window == Window::Bucket)
        && (new.per == Per::Client || old.per == Per::Key)
}
