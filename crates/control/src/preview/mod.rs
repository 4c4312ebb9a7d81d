//! What a tier's limits would do to real traffic: before an edit is saved, and on trial afterwards.

mod replay;
mod trials;

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Serialize;
use weir_engine::policy::{
    ADDRESS_PREFIX, CostReview, Entry, Limit, OnLimit, Tier, Window, WorstCase, counters_started_afresh,
};
use weir_engine::values::{DAY_MS, Ip, MINUTE_MS, Meter, Period, check_name};
use weir_engine::{Policy, Time};

pub use trials::{Trial, TrialQuery, Trials};

use crate::history::{Dimension, Line, Query, Rank, Series};
use crate::{Actor, Control, Error, Need, Result};
use replay::Traffic;

/// The busiest callers of all tiers that are looked at.
const MAX_SCANNED: usize = 250_000;
/// Of those who could have reached a limit, the most that are replayed, and for how long.
const MAX_REPLAYED: usize = 1000;
const TIME_BUDGET: Duration = Duration::from_secs(3);
/// The rows of history that are read for one caller.
const MAX_LINES: usize = 100_000;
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

impl Control {
    /// Replays the last 24 hours under the tier as it is saved and as it is given. It changes nothing.
    pub async fn preview_tier(&self, actor: &Actor, name: &str, tier: Tier) -> Result<Impact> {
        actor.require(Need::View)?;
        check_name("name", name)?;
        let (tier, now) = (tier.checked()?, self.now());
        let saved = self.policy().tier(name).map(|saved| saved.stored.clone());
        let starts_afresh = saved.as_ref().map(|saved| counters_started_afresh(saved, &tier)).unwrap_or_default();
        let edit = Entry::Tier(name.into(), Some(tier));
        let from = (now - DAY_MS).floor(MINUTE_MS);
        let mut impact = Impact { from, to: now, starts_afresh, ..Impact::default() };

        // Both with the environment's overrides, as they would be enforced.
        let limits: Vec<Limit> = {
            let policy = self.policy();
            let mut draft = policy.draft([]);
            draft.put(edit.clone());
            let (before, after) = (policy.tier(name).map(|it| &it.tier), &draft.require_tier("name", name)?.tier);
            impact.worst_case_before = before.map(WorstCase::of);
            impact.worst_case_after = WorstCase::of(after);
            impact.needs_reason = CostReview::of(&policy, &edit).is_some();
            let both = before.into_iter().chain([after]).flat_map(|tier| &tier.limits);
            both.filter(|limit| limit.on_limit == OnLimit::Refuse).cloned().collect()
        };
        impact.estimates = estimates(&limits);
        if saved.is_some() {
            self.freshen().await?;
            let at_risk = self.callers_at_risk(actor, name, &limits, &mut impact).await?;
            let looks_far_back = limits.iter().any(|limit| i64::from(limit.window_seconds()) * 1000 > DAY_MS);
            self.replay_callers(actor, at_risk, edit, looks_far_back, &mut impact).await?;
        }
        Ok(impact)
    }

    /// The tier's callers who used enough to reach one of these limits, the likeliest first.
    async fn callers_at_risk(
        &self,
        actor: &Actor,
        tier: &str,
        limits: &[Limit],
        impact: &mut Impact,
    ) -> Result<Vec<String>> {
        let days = Query::new(Series::Days, impact.from, impact.to + 1).grouped([Dimension::Client]);
        let lines = self.history(actor, &Query { rank: Some(Rank::Calls), limit: Some(MAX_SCANNED), ..days }).await?;
        if lines.len() == MAX_SCANNED {
            impact.estimates.push("Only the service's 250,000 busiest callers were looked at.");
        }
        let is_one_month = Period::Month.start(impact.to) <= impact.from;
        // The caller's use as a share of what the limit allows in a day; none if it cannot have reached it.
        let pressure = |line: &Line, limit: &Limit| {
            let refused = if limit.meter == Meter::Calls { line.figures.refused } else { 0 };
            let mut used = line.figures.of(limit.meter);
            if limit.window == Window::Month {
                let month = self.ledger.read(&line.client, |counters| counters.used_in(Period::Month, impact.to));
                used = used.max(month[limit.meter]);
            }
            let used = used.saturating_add(refused);
            let is_all_known = limit.window_seconds() <= 86_400 || (limit.window == Window::Month && is_one_month);
            let windows = (86_400.0 / f64::from(limit.window_seconds())).max(1.0);
            (used >= limit.amount() || !is_all_known).then(|| used as f64 / (limit.amount() as f64 * windows + 1.0))
        };
        let (mut callers, mut at_risk) = (0, Vec::new());
        for some in lines.chunks(1000) {
            {
                let policy = self.policy();
                for line in some.iter().filter(|it| !it.client.is_empty() && policy.tier_of(&it.client).name == tier) {
                    callers += 1;
                    let most = limits.iter().filter_map(|limit| pressure(line, limit)).max_by(f64::total_cmp);
                    at_risk.extend(most.map(|most| (most, &line.client)));
                }
            }
            tokio::task::yield_now().await;
        }
        at_risk.sort_by(|(a, _), (b, _)| b.total_cmp(a));
        (impact.callers, impact.not_replayed) = (callers, at_risk.len());
        Ok(at_risk.into_iter().take(MAX_REPLAYED).map(|(_, client)| client.clone()).collect())
    }

    async fn replay_callers(
        &self,
        actor: &Actor,
        clients: Vec<String>,
        edit: Entry,
        looks_far_back: bool,
        impact: &mut Impact,
    ) -> Result<()> {
        let (from, to) = (impact.from, impact.to + 1);
        let saved = self.draft_with_lifts(&clients, from - DAY_MS);
        let mut edited = saved.clone();
        edited.put(edit);
        let policies = Arc::new([saved, edited]);
        let deadline = Instant::now() + TIME_BUDGET;
        for client in clients.into_iter().take_while(|_| Instant::now() < deadline) {
            let read = |series, from, to| Query {
                client: Some(client.clone()),
                by_time: true,
                limit: Some(MAX_LINES),
                ..Query::new(series, from, to).grouped([Dimension::Key, Dimension::Tool])
            };
            // The replay starts at midnight, so that the day's counters are right when the 24 hours begin.
            let midnight = from.floor(DAY_MS);
            let long_ago = if looks_far_back { midnight - 31 * DAY_MS } else { midnight };
            let earlier = self.history(actor, &read(Series::Days, long_ago, midnight)).await?;
            let minutes = self.history(actor, &read(Series::Minutes, midnight, to)).await?;
            if earlier.len().max(minutes.len()) == MAX_LINES {
                continue;
            }
            let ip = address_in(&client).or_else(|| self.ledger.read(&client, |counters| counters.last_ip()));
            let name = policies[0].client(&client).map(|it| it.name.to_string()).unwrap_or_default();
            let (traffic, policies) =
                (Traffic { client: client.clone(), ip, from, earlier, minutes }, policies.clone());
            let both = move || Some((traffic.replay(&policies[0], deadline)?, traffic.replay(&policies[1], deadline)?));
            let replayed = tokio::task::spawn_blocking(both).await.map_err(|why| Error::Internal(why.to_string()))?;
            let Some((before, after)) = replayed else { break };

            impact.not_replayed -= 1;
            impact.refused_before = impact.refused_before.saturating_add(before.refused);
            impact.refused_after = impact.refused_after.saturating_add(after.refused);
            impact.worse_off += usize::from(after.refused > before.refused);
            impact.better_off += usize::from(after.refused < before.refused);
            if after.refused != before.refused {
                let (first_refused, limit) = after.first.unzip();
                let (calls, refused_before, refused_after) = (after.calls, before.refused, after.refused);
                impact.affected.push(Affected {
                    client,
                    name,
                    calls,
                    refused_before,
                    refused_after,
                    limit,
                    first_refused,
                });
            }
        }
        impact.affected.sort_by_key(|it| i128::from(it.refused_before) - i128::from(it.refused_after));
        impact.affected.truncate(MAX_LISTED);
        Ok(())
    }

    fn draft_with_lifts(&self, clients: &[String], since: Time) -> Policy {
        let policy = self.policy();
        let mut draft = policy.draft(clients.iter().map(String::as_str));
        for lift in policy.lifts().filter(|lift| lift.ends > since) {
            draft.put(Entry::Lift(lift.id, Some(lift.clone())));
        }
        draft
    }
}

/// An address that an anonymous caller's id stands for.
fn address_in(client: &str) -> Option<Ip> {
    client.strip_prefix(ADDRESS_PREFIX)?.split('/').next()?.parse().ok()
}

fn estimates(limits: &[Limit]) -> Vec<&'static str> {
    let any = |is: fn(&Limit) -> bool| limits.iter().any(is);
    let all = [
        (
            any(|limit| limit.window.period().is_none()),
            "History keeps whole minutes, so calls are spread evenly over theirs: rate limits refuse more of a burst than this shows.",
        ),
        (
            any(|limit| limit.meter != Meter::Calls),
            "Tokens and dollars are counted as they were spent, at the end of their minute, and holds are left out.",
        ),
        (!limits.is_empty(), "Callers are taken to send what they sent, retries included, whatever the answer."),
    ];
    all.into_iter().filter_map(|(applies, text)| applies.then_some(text)).collect()
}
