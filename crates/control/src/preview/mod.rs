//! What a tier's limits would do to real traffic: before an edit is saved, and on trial afterwards.

mod already_past;
mod at_risk;
mod replay;
mod traffic;
mod trials;

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Serialize;
use tokio::task::spawn_blocking;
use weir_engine::policy::{
    CostReview, Entry, Limit, LiveTier, OnLimit, Tier, Window, WorstCase, counters_started_afresh,
};
use weir_engine::values::{Meter, check_name};
use weir_engine::{Policy, Span, Time};
use weir_store::refusals::RefusalLog;

pub use already_past::AlreadyPast;
pub use trials::{Trial, TrialQuery, Trials};

use crate::names::client_name;
use crate::policy::scan;
use crate::reports::Reports;
use crate::{Actor, Need, Result};
use replay::Replayed;

/// The busiest callers of all tiers that are looked at.
const MAX_SCANNED: usize = 250_000;
/// Of those who could have reached a limit, the most that are replayed, and for how long.
const MAX_REPLAYED: usize = 1000;
const TIME_BUDGET: Duration = Duration::from_secs(3);
const MAX_LISTED: usize = 100;

#[derive(Clone, Debug, Default, Serialize, utoipa::ToSchema)]
pub struct Impact {
    pub from: Time,
    pub to: Time,
    /// Null for a new tier.
    pub worst_case_before: Option<WorstCase>,
    pub worst_case_after: WorstCase,
    /// Saving it is a cost review.
    pub needs_reason: bool,
    /// The limits whose counters saving starts at zero.
    pub starts_afresh: Vec<String>,
    /// The tier's callers who made calls yesterday or today.
    pub callers: usize,
    /// Those of them who could have reached a limit, but were left out to bound the work.
    pub not_replayed: usize,
    /// Calls that the saved limits refuse in the replay, and that the new ones do.
    pub refused_before: u64,
    pub refused_after: u64,
    /// How many callers the new limits refuse more often, and less often.
    pub worse_off: usize,
    pub better_off: usize,
    /// The first 100 of both, hardest hit first.
    pub affected: Vec<Affected>,
    /// How many callers have already used up a new calendar limit, idle ones too. They would be refused at once.
    pub stopped_at_once: usize,
    /// The first 100 of them, furthest past first.
    pub already_past: Vec<AlreadyPast>,
    /// Each way in which these figures are an estimate.
    pub estimates: Vec<&'static str>,
}

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct Affected {
    pub client: String,
    pub name: String,
    /// All that it tried, refused ones too.
    pub calls: u64,
    pub refused_before: u64,
    pub refused_after: u64,
    /// The new limit that refuses it first, and when.
    pub limit: Option<String>,
    pub first_refused: Option<Time>,
}

#[derive(Clone)]
pub struct Previews {
    meter: weir_meter::Meter,
    reports: Reports,
    refusals: RefusalLog,
}

/// The policy as it is saved, and as the edit would leave it.
struct Drafts {
    saved: Policy,
    edited: Policy,
}

impl Previews {
    pub(crate) fn new(meter: weir_meter::Meter, reports: Reports, refusals: RefusalLog) -> Self {
        Self { meter, reports, refusals }
    }

    /// Replays the last 24 hours under the tier as it is saved and as it is given. It changes nothing.
    pub async fn tier(&self, actor: &Actor, name: &str, tier: Tier) -> Result<Impact> {
        actor.require(Need::View)?;
        check_name("name", name)?;
        let tier = tier.checked()?;
        let now = self.meter.now();
        let policy = self.meter.policy();
        let saved = policy.tier(name);
        let starts_afresh = saved.map(|saved| counters_started_afresh(&saved.stored, &tier)).unwrap_or_default();
        let edit = Entry::Tier(name.into(), Some(tier));
        let mut draft = policy.draft([]);
        draft.put(edit.clone());

        // Both with the environment's overrides, as they would be enforced.
        let before = saved.map(|saved| &saved.tier);
        let after = &draft.require_tier("name", name)?.tier;
        let limits = refusing_limits(before, after);
        let mut impact = Impact {
            from: (now - Span::DAY).floor(Span::MINUTE),
            to: now,
            worst_case_before: before.map(WorstCase::of),
            worst_case_after: WorstCase::of(after),
            needs_reason: CostReview::of(&policy, &edit, now).is_some(),
            starts_afresh,
            estimates: estimates(&limits, before.into_iter().chain([after])),
            ..Impact::default()
        };
        if saved.is_some() {
            self.meter.fold_if_cheap().await?;
            let looks_far_back = limits.iter().any(|limit| window_of(limit) > Span::DAY);
            let at_risk = self.callers_at_risk(actor, name, limits, &mut impact).await?;
            self.find_already_past(name, edit.clone(), &mut impact).await?;
            self.replay_callers(actor, at_risk, edit, looks_far_back, &mut impact).await?;
        }
        Ok(impact)
    }

    async fn find_already_past(&self, tier: &str, edit: Entry, impact: &mut Impact) -> Result<()> {
        let meter = self.meter.clone();
        let tier = tier.to_owned();
        let find = move |saved: &Policy| {
            let mut edited = saved.clone();
            edited.put(edit);
            already_past::find(meter.readings(), saved, &edited, &tier, meter.now())
        };
        impact.already_past = scan(&self.meter, find).await?;
        impact.stopped_at_once = impact.already_past.len();
        impact.already_past.truncate(MAX_LISTED);
        Ok(())
    }

    async fn replay_callers(
        &self,
        actor: &Actor,
        clients: Vec<String>,
        edit: Entry,
        looks_far_back: bool,
        impact: &mut Impact,
    ) -> Result<()> {
        let drafts = Arc::new(Drafts::new(&self.meter.policy(), &clients, edit, impact.from - Span::DAY));
        let deadline = Instant::now() + TIME_BUDGET;
        for client in clients {
            if Instant::now() >= deadline {
                break;
            }
            let Some(traffic) = self.traffic_of(actor, &client, impact, looks_far_back).await? else { continue };
            let name = client_name(&drafts.saved, &client);
            let drafts = drafts.clone();
            let replay_both = move || {
                let before = traffic.replay(&drafts.saved, deadline)?;
                let after = traffic.replay(&drafts.edited, deadline)?;
                Some((before, after))
            };
            let Some((before, after)) = spawn_blocking(replay_both).await? else { break };
            impact.add(client, name, &before, after);
        }
        impact.affected.sort_by_key(|it| i128::from(it.refused_before) - i128::from(it.refused_after));
        impact.affected.truncate(MAX_LISTED);
        Ok(())
    }
}

impl Drafts {
    /// Each holds these clients, and the lifts that ended after `since`.
    fn new(policy: &Policy, clients: &[String], edit: Entry, since: Time) -> Self {
        let mut saved = policy.draft(clients.iter().map(String::as_str));
        for lift in policy.lifts().filter(|lift| lift.ends > since) {
            saved.put(Entry::Lift(lift.id, Some(lift.clone())));
        }
        let mut edited = saved.clone();
        edited.put(edit);
        leave_out_what_cannot_be_replayed(&mut saved);
        leave_out_what_cannot_be_replayed(&mut edited);
        Self { saved, edited }
    }
}

impl Impact {
    /// The first moment that is not replayed.
    fn end(&self) -> Time {
        self.to + Span::ms(1)
    }

    fn add(&mut self, client: String, name: String, before: &Replayed, after: Replayed) {
        self.not_replayed -= 1;
        self.refused_before = self.refused_before.saturating_add(before.refused);
        self.refused_after = self.refused_after.saturating_add(after.refused);
        self.worse_off += usize::from(after.refused > before.refused);
        self.better_off += usize::from(after.refused < before.refused);
        if after.refused != before.refused {
            self.affected.push(Affected {
                client,
                name,
                calls: after.calls,
                refused_before: before.refused,
                refused_after: after.refused,
                first_refused: after.first.as_ref().map(|first| first.at),
                limit: after.first.map(|first| first.limit),
            });
        }
    }
}

fn refusing_limits(before: Option<&Tier>, after: &Tier) -> Vec<Limit> {
    let both = before.into_iter().chain([after]).flat_map(|tier| &tier.limits);
    both.filter(|limit| limit.on_limit == OnLimit::Refuse && can_be_replayed(limit)).cloned().collect()
}

/// A month of history does not say what was left of credits or of a total, or how long each call took.
fn can_be_replayed(limit: &Limit) -> bool {
    limit.on_limit != OnLimit::Credits && !matches!(limit.window, Window::Total | Window::Concurrent)
}

fn leave_out_what_cannot_be_replayed(draft: &mut Policy) {
    let tiers: Vec<_> = draft.tiers().cloned().collect();
    for LiveTier { name, mut stored, .. } in tiers {
        stored.limits.retain(can_be_replayed);
        draft.put(Entry::Tier(name, Some(stored)));
    }
}

fn window_of(limit: &Limit) -> Span {
    Span::seconds(limit.window_seconds().into())
}

fn estimates<'a>(limits: &[Limit], tiers: impl Iterator<Item = &'a Tier>) -> Vec<&'static str> {
    let mut estimates = Vec::new();
    if limits.iter().any(|limit| limit.window.period().is_none()) {
        estimates.push(
            "History keeps whole minutes, so calls are spread evenly over theirs: \
             rate limits refuse more of a burst than this shows.",
        );
    }
    if limits.iter().any(|limit| limit.meter != Meter::Calls) {
        estimates.push(
            "Tokens and dollars are counted as they were spent, at the end of their minute, and holds are left out.",
        );
    }
    if tiers.flat_map(|tier| &tier.limits).any(|limit| !can_be_replayed(limit)) {
        estimates.push("Limits on credits, on a total and on calls in progress are left out of the replay.");
    }
    if !limits.is_empty() {
        estimates.push(
            "Callers are taken to send what they sent, retries included, whatever the answer. \
             Calls that were stopped for another cause, such as a revoked key, are left out.",
        );
    }
    estimates
}
