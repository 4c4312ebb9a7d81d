//! What is worth an alert. Each look reads the state of things, so nothing rests on a message that could be lost.

use std::sync::Arc;

use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::TryRecvError;
use weir_engine::ledger::SLOTS;
use weir_engine::policy::{ADDRESS_PREFIX, OnLimit};
use weir_engine::status::{LimitStatus, warning_mark};
use weir_engine::values::{DAY_MS, HOUR_MS, Meter, Period, Quantity};
use weir_engine::{Counters, Policy, Status, Text, Time};

use super::AlertKind;
use super::message::{called, clock, dollars, path, spend_path};
use super::raise::Finding;
use crate::lifts::Invitation;
use crate::sources::{Source, SourceState};
use crate::{Actor, Control, Result};

/// The clients that may have just crossed a mark. Any that were missed are found by the next full look.
pub fn drain(stirred: &mut Receiver<Arc<[Text]>>) -> Vec<Text> {
    let mut clients = hashbrown::HashSet::new();
    for _ in 0..=stirred.len() {
        match stirred.try_recv() {
            Ok(some) => clients.extend(some.iter().cloned()),
            Err(TryRecvError::Lagged(_)) => {}
            Err(_) => break,
        }
    }
    clients.into_iter().collect()
}

impl Control {
    /// The service's budget, and these clients' quotas and budgets.
    pub(super) async fn watch_limits(&self, clients: Vec<Text>) -> Result<()> {
        let now = self.now();
        let mut findings = Vec::from_iter(service_budget(&self.policy(), now));
        for some in clients.chunks(256) {
            for client in some {
                let policy = self.policy();
                findings.extend(self.ledger.read(client, |counters| full_limits(&policy, client, counters, now)));
            }
            tokio::task::yield_now().await;
        }
        self.raise(findings).await
    }

    pub(super) async fn watch_everyone(&self) -> Result<()> {
        let (now, mut findings) = (self.now(), Vec::new());
        for slot in 0..SLOTS {
            {
                let policy = self.policy();
                self.ledger.visit(slot, |slot| {
                    findings.extend(slot.iter().flat_map(|(id, counters)| full_limits(&policy, id, counters, now)));
                });
            }
            if slot % 8 == 0 {
                tokio::task::yield_now().await;
            }
        }
        self.raise(findings).await?;
        self.raise(self.spikes().await?).await
    }

    pub(super) async fn watch_service(&self) -> Result<()> {
        let now = self.now();
        let mut findings = ending_lifts(&self.policy(), now);
        findings.extend(self.folded_sources().await?.into_iter().filter_map(|source| silence(source, now)));
        findings
            .extend(self.waiting_requests(&Actor::system()).await?.into_iter().filter_map(|it| new_request(it, now)));
        for it in self.unpriced_since(now - weir_engine::event::MAX_AGE_MS).await? {
            let (title, cure) = match it.model.as_str() {
                "" => ("Events report tokens but no model".into(), "Send model or usd with them."),
                model => (format!("Model {model} has no price"), "Give it a price."),
            };
            let detail =
                format!("The high fallback price has been charged: {} in the last week. {cure}", dollars(it.usd));
            let cause = format!("{}/{}", it.last_day.0, it.model);
            findings.push(Finding::new(AlertKind::UnpricedModel, cause, title, detail, "/prices".into()));
        }
        self.raise(findings).await
    }
}

/// The highest mark that is reached, in percent.
fn mark(used: u64, max: u64) -> Option<u8> {
    [(100, max), (80, warning_mark(max))].into_iter().find(|(_, at)| max > 0 && used >= *at).map(|(mark, _)| mark)
}

fn service_budget(policy: &Policy, now: Time) -> Option<Finding> {
    let (budget, spent) = (policy.settings().daily_budget_usd?, policy.spend.on_day(now));
    let (mark, day) = (mark(spent.0, budget.0)?, Period::Day.start(now));
    let (title, effect) = match mark {
        100 => ("The service's daily budget is spent", "Every charged call is refused until 00:00 UTC."),
        _ => ("The service has spent 80% of its daily budget", "At 100%, every charged call is refused."),
    };
    let detail = format!("{} of {} today. {effect}", dollars(spent), dollars(budget));
    let (cause, path) = (format!("{}/{budget}/{mark}", day.0), spend_path("", day, day + DAY_MS));
    Some(Finding { urgent: true, ..Finding::new(AlertKind::ServiceBudget, cause, title.into(), detail, path) })
}

fn full_limits(policy: &Policy, client: &str, counters: &Counters, now: Time) -> Vec<Finding> {
    // Nobody can be asked to act for an anonymous caller.
    if client.starts_with(ADDRESS_PREFIX) || Status::fullness_of(policy, client, counters, now) < 0.79 {
        return Vec::new();
    }
    let finding = |limit: LimitStatus| {
        let period = limit.window.period().filter(|_| limit.on_limit != OnLimit::Shadow)?;
        let mark = mark(limit.used.amount(), limit.max.amount())?;
        let (start, end) = (period.start(now), period.end(now));
        let (kind, noun, amounts, path) = match (limit.used, limit.max) {
            (Quantity::Usd(used), Quantity::Usd(max)) => {
                let amounts = format!("{} of {}", dollars(used), dollars(max));
                (AlertKind::Budget, "budget", amounts, spend_path(client, start, end))
            }
            (used, max) => {
                let unit = if limit.meter == Meter::Tokens { "tokens" } else { "calls" };
                (AlertKind::Quota, "quota", format!("{used} of {max} {unit}"), path("clients", client))
            }
        };
        let span = ["hourly", "daily", "monthly"][period as usize];
        let share = if mark == 100 { "all" } else { "80%" };
        let title = format!("{} has used {share} of its {span} {noun}", called(policy, client));
        let effect = match (mark, limit.on_limit) {
            (100, OnLimit::Refuse) => "Calls are refused until",
            (100, _) => "The rest is billed as overage until",
            _ => "It starts again at",
        };
        let detail = format!("{amounts} on the limit “{}”. {effect} {}.", limit.name, clock(end));
        // A raised `max` has new thresholds, which are told in their turn.
        let cause = format!("{}/{span}/{}/{}/{mark}/{client}", start.0, limit.name, limit.max);
        let urgent = mark == 100 && limit.on_limit == OnLimit::Refuse;
        Some(Finding { urgent, client: client.into(), ..Finding::new(kind, cause, title, detail, path) })
    };
    Status::of_client(policy, client, counters, now).limits.into_iter().filter_map(finding).collect()
}

/// Lifts in their last hour, or their last quarter if that is shorter.
fn ending_lifts(policy: &Policy, now: Time) -> Vec<Finding> {
    let lifts = policy.lifts().filter(|lift| policy.is_in_force(lift, now));
    let ending = lifts.filter(|lift| lift.ends - now <= HOUR_MS.min((lift.ends - lift.starts) / 4));
    let finding = |lift: &weir_engine::policy::Lift| {
        let target = lift.client.clone().or(lift.networks.first().map(ToString::to_string)).unwrap_or_default();
        let title =
            format!("The lift for {:.80} is about to end", if lift.note.is_empty() { &target } else { &lift.note });
        let detail = format!("The usual limits return at {}. Extend it if it is still needed.", clock(lift.ends));
        let (cause, path) = (format!("{}/{}", lift.id, lift.ends.0), path("lifts", &lift.id.to_string()));
        Finding {
            client: lift.client.clone().unwrap_or_default(),
            ..Finding::new(AlertKind::LiftEnding, cause, title, detail, path)
        }
    };
    ending.map(finding).collect()
}

/// Once for each day on which a source is last heard, so one that reports now and then is not told of hourly.
fn silence(source: Source, now: Time) -> Option<Finding> {
    (source.state == SourceState::Silent && now - source.last_heard < 7 * DAY_MS).then(|| {
        let title = format!("Source {} has gone silent", source.name);
        let detail = format!(
            "Its last event came at {}. Usage that is not reported is not limited or billed.",
            clock(source.last_heard)
        );
        let cause = format!("{}/{}", source.last_heard.floor(DAY_MS).0, source.source);
        Finding::new(AlertKind::SilentSource, cause, title, detail, "/settings/sources".into())
    })
}

fn new_request(invitation: Invitation, now: Time) -> Option<Finding> {
    let request = invitation.request.filter(|request| now - request.at < 7 * DAY_MS)?;
    let title = format!("{:.80} asks for a lift", invitation.name);
    let detail =
        format!("For {} people, from {} until {}.", request.headcount, clock(request.starts), clock(request.ends));
    Some(Finding::new(AlertKind::NewRequest, invitation.id.to_string(), title, detail, "/requests".into()))
}
