//! Finds the callers whom an edit would stop at once, whether or not they have called lately.

use serde::Serialize;
use weir_engine::ledger::SLOTS;
use weir_engine::policy::{OnLimit, Window};
use weir_engine::status::LimitStatus;
use weir_engine::values::Quantity;
use weir_engine::{Counters, Policy, Status, Time};
use weir_meter::Readings;

use crate::names::client_name;

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct AlreadyPast {
    pub client: String,
    pub name: String,
    /// For a limit per user, the one who is furthest past it.
    pub user: Option<String>,
    pub limit: String,
    pub used: Quantity,
    pub max: Quantity,
    /// When the limit's period ends, in seconds; 0 for a total.
    pub reset: u64,
}

/// The tier's callers who have used up a calendar limit under `edited`, but not under `saved`. Furthest past first.
pub fn find(readings: Readings, saved: &Policy, edited: &Policy, tier: &str, now: Time) -> Vec<AlreadyPast> {
    let used_up = |policy: &Policy, client: &str, counters: &Counters| -> Vec<LimitStatus> {
        let mut limits = Status::of_client(policy, readings.spend(), client, counters, now).limits;
        limits.retain(|limit| {
            limit.on_limit == OnLimit::Refuse
                && limit.window.period().is_some()
                && limit.used.amount() >= limit.max.amount()
        });
        limits
    };
    let mut found = Vec::new();
    for index in 0..SLOTS {
        readings.visit(index, |slot| {
            for (client, counters) in slot.iter() {
                if edited.tier_of(client, now).name != tier
                    || Status::fullness_of(edited, readings.spend(), client, counters, now) < 1.0
                {
                    continue;
                }
                let stopped_for = used_up(saved, client, counters).iter().map(lasts).max();
                let longest = used_up(edited, client, counters).into_iter().max_by_key(lasts);
                if let Some(limit) = longest.filter(|limit| Some(lasts(limit)) > stopped_for) {
                    found.push(AlreadyPast {
                        client: client.to_string(),
                        name: client_name(edited, client),
                        user: limit.fullest_user.as_deref().map(String::from),
                        limit: limit.name,
                        used: limit.used,
                        max: limit.max,
                        reset: limit.reset,
                    });
                }
            }
        });
    }
    let share = |it: &AlreadyPast| it.used.amount() as f64 / it.max.amount().max(1) as f64;
    found.sort_by(|a, b| share(b).total_cmp(&share(a)).then_with(|| a.client.cmp(&b.client)));
    found
}

/// For how many seconds a limit that is used up stays so.
fn lasts(limit: &LimitStatus) -> u64 {
    if limit.window == Window::Total { u64::MAX } else { limit.reset }
}
