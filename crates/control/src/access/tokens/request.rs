//! A new token, as an admin describes it.

use serde::Deserialize;
use weir_engine::policy::{Ceilings, Token, TokenRole};
use weir_engine::values::{Hash, Meter, TokenId};
use weir_engine::{Invalid, Policy, Time};

use crate::names::checked_name;

#[derive(Clone, Debug, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TokenRequest {
    pub name: String,
    pub role: TokenRole,
    /// For a backend token: allow everything, and record what would have been refused.
    #[serde(default)]
    pub observe: bool,
    /// When it stops working. An alert comes first.
    pub expires: Option<Time>,
    /// For a provisioner: the tiers whose clients it manages. Left out, all of them.
    pub tiers: Option<Vec<String>>,
    #[serde(default)]
    pub ceilings: Ceilings,
}

impl TokenRequest {
    pub fn new(name: impl Into<String>, role: TokenRole) -> Self {
        Self { name: name.into(), role, observe: false, expires: None, tiers: None, ceilings: Ceilings::default() }
    }

    pub(super) fn build(self, policy: &Policy, sha256: Hash, now: Time) -> Result<Token, Invalid> {
        let Self { name, role, observe, expires, tiers, ceilings } = self;
        let name = checked_name(&name)?;
        if observe && role != TokenRole::Backend {
            return Err(Invalid::new("observe", "applies only to a backend token"));
        }
        if expires.is_some_and(|expires| expires <= now) {
            return Err(Invalid::new("expires", "must be in the future"));
        }
        for (field, is_given) in [("tiers", tiers.is_some()), ("ceilings", ceilings != Ceilings::default())] {
            if is_given && role != TokenRole::Provisioner {
                return Err(Invalid::new(field, "applies only to a provisioner token"));
            }
        }
        let tiers = tiers.map(|tiers| checked_tiers(policy, tiers)).transpose()?;
        let ceilings = checked_ceilings(policy, tiers.as_deref(), ceilings)?;
        let id = TokenId(policy.next_id(now));
        Ok(Token { id, name, role, observe, sha256, created: now, expires, tiers, ceilings })
    }
}

fn checked_tiers(policy: &Policy, mut tiers: Vec<String>) -> Result<Vec<String>, Invalid> {
    if tiers.is_empty() {
        return Err(Invalid::new("tiers", "must name a tier; leave it out for all of them"));
    }
    for tier in &tiers {
        policy.require_tier("tiers", tier)?;
    }
    tiers.sort();
    tiers.dedup();
    Ok(tiers)
}

/// Puts each in its meter's own form, which says whether it is in dollars.
fn checked_ceilings(policy: &Policy, tiers: Option<&[String]>, mut ceilings: Ceilings) -> Result<Ceilings, Invalid> {
    for (name, ceiling) in &mut ceilings.credits {
        let invalid = |why| Invalid::new(format!("ceilings.credits.{name:.64}"), why);
        let meter = Meter::ALL.into_iter().find(|meter| meter.as_str() == name);
        let meter = meter.ok_or_else(|| invalid("is not a meter; the meters are calls, tokens and usd"))?;
        *ceiling = meter.quantity(ceiling.of(meter).map_err(invalid)?);
    }
    for (name, ceiling) in &mut ceilings.limits {
        let invalid = |why| Invalid::new(format!("ceilings.limits.{name:.64}"), why);
        let own = policy.tiers().filter(|tier| tiers.is_none_or(|tiers| tiers.iter().any(|own| *own == tier.name)));
        let mut meters = own.filter_map(|tier| tier.stored.limit(name)).map(|limit| limit.meter);
        let meter = meters.next().ok_or_else(|| invalid("none of its tiers has a limit of this name"))?;
        if meters.any(|other| other != meter) {
            return Err(invalid("names limits on different meters; give `tiers` in which it means one thing"));
        }
        *ceiling = meter.quantity(ceiling.of(meter).map_err(invalid)?);
    }
    Ok(ceilings)
}
