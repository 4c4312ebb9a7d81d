//! How much the policy may hold. Every node keeps all of it in memory.

use weir_engine::policy::Entry;
use weir_engine::{Invalid, Policy, Time};

use crate::{Error, Result};

const MAX_TIERS: usize = 1000;
const MAX_PRICES: usize = 100_000;
/// Of each, among those that have not ended.
const MAX_LIFTS_OR_BLOCKS: usize = 10_000;

/// Refuses entries that would take the policy past a bound. Edits and removals always fit.
pub(super) fn check(policy: &Policy, entries: &[Entry], now: Time) -> Result<()> {
    let fits = |what: &str, max: usize, held: usize, is_new: &dyn Fn(&Entry) -> bool| {
        let added = entries.iter().filter(|entry| is_new(entry)).count();
        if added == 0 || held + added <= max {
            return Ok(());
        }
        Err(Error::TooLarge(Invalid::new("body", format!("there can be at most {max} {what}"))))
    };
    fits(
        "tiers",
        MAX_TIERS,
        policy.tiers().count(),
        &|it| matches!(it, Entry::Tier(name, Some(_)) if policy.tier(name).is_none()),
    )?;
    fits(
        "prices",
        MAX_PRICES,
        policy.prices().count(),
        &|it| matches!(it, Entry::Price(model, Some(_)) if policy.price(model).is_none()),
    )?;
    let max_clients = policy.max_clients.unwrap_or(usize::MAX);
    fits(
        "clients; WEIR_MAX_CLIENTS sets that",
        max_clients,
        policy.clients().len(),
        &|it| matches!(it, Entry::Client(id, Some(_)) if policy.client(id).is_none()),
    )?;
    let lifts = policy.lifts().filter(|lift| now < lift.ends).count();
    fits(
        "lifts that have not ended",
        MAX_LIFTS_OR_BLOCKS,
        lifts,
        &|it| matches!(it, Entry::Lift(id, Some(_)) if policy.lift(*id).is_none()),
    )?;
    let blocks = policy.blocks().filter(|block| now < block.ends).count();
    fits(
        "blocks that have not ended",
        MAX_LIFTS_OR_BLOCKS,
        blocks,
        &|it| matches!(it, Entry::Block(id, Some(_)) if policy.block(*id).is_none()),
    )
}
