//! What shadow limits and `observe` tokens would have refused. These are records, not estimates.

use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;
use weir_engine::{Policy, Span, Time};

use super::{MAX_LISTED, MAX_SCANNED, Previews};
use crate::history::{Dimension, Line, Query, Rank, Series};
use crate::names::client_name;
use crate::{Actor, Error, Need, Result};

#[derive(Clone, Debug, Default, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default, deny_unknown_fields)]
pub struct TrialQuery {
    /// Only the callers who are now in this tier.
    pub tier: Option<String>,
    /// Rounded down to an hour. Defaults to a day before `to`; 35 days are kept.
    pub from: Option<Time>,
    /// Defaults to now.
    pub to: Option<Time>,
}

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct Trials {
    pub from: Time,
    pub to: Time,
    /// Each lists at most 100, most refused first.
    pub shadowed: Vec<Trial>,
    pub observed: Vec<Trial>,
}

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct Trial {
    /// Empty for a key that nobody owns.
    pub client: String,
    pub name: String,
    /// The shadow limit's name, or the reason that an `observe` token was spared.
    pub cause: String,
    pub would_refuse: u64,
}

impl Previews {
    pub async fn trials(&self, actor: &Actor, asked: TrialQuery) -> Result<Trials> {
        actor.require(Need::View)?;
        let to = asked.to.unwrap_or(self.meter.now() + Span::ms(1));
        let from = asked.from.unwrap_or(to - Span::DAY).floor(Span::HOUR);
        if from >= to {
            return Err(Error::invalid("from", "must be before to"));
        }
        if let Some(tier) = &asked.tier {
            self.meter.policy().require_tier("tier", tier)?;
        }
        self.meter.fold_if_cheap().await?;
        let ranked = |series| Query {
            rank: Some(Rank::Refused),
            limit: Some(if asked.tier.is_some() { MAX_SCANNED } else { MAX_LISTED }),
            ..Query::new(series, from, to).grouped([Dimension::Client, Dimension::Label])
        };
        let shadowed = self.reports.history(actor, &ranked(Series::Shadowed)).await?;
        let observed = self.reports.history(actor, &ranked(Series::Observed)).await?;

        let policy = self.meter.policy();
        // Finding a tier's callers may take a look at every client.
        let trials = spawn_blocking(move || {
            let tier = asked.tier.as_deref();
            Trials {
                from,
                to,
                shadowed: listed(&policy, tier, shadowed, to),
                observed: listed(&policy, tier, observed, to),
            }
        });
        Ok(trials.await?)
    }
}

/// The first lines, of those whose callers are in the tier if one is given.
fn listed(policy: &Policy, tier: Option<&str>, lines: Vec<Line>, now: Time) -> Vec<Trial> {
    let is_asked = |line: &Line| tier.is_none_or(|tier| policy.tier_of(&line.client, now).name == tier);
    let trial = |line: Line| Trial {
        name: client_name(policy, &line.client),
        client: line.client,
        cause: line.label,
        would_refuse: line.figures.refused,
    };
    lines.into_iter().filter(is_asked).take(MAX_LISTED).map(trial).collect()
}
