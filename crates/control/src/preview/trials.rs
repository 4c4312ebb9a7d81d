//! What shadow limits and `observe` tokens would have refused. These are records, not estimates.

use serde::{Deserialize, Serialize};
use weir_engine::Time;
use weir_engine::values::{DAY_MS, HOUR_MS};

use super::{MAX_LISTED, MAX_SCANNED};
use crate::history::{Dimension, Line, Query, Rank, Series};
use crate::{Actor, Control, Error, Need, Result};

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

impl Control {
    pub async fn trials(&self, actor: &Actor, asked: TrialQuery) -> Result<Trials> {
        actor.require(Need::View)?;
        let to = asked.to.unwrap_or(self.now() + 1);
        let from = asked.from.unwrap_or(to - DAY_MS).floor(HOUR_MS);
        if from >= to {
            return Err(Error::invalid("from", "must be before to"));
        }
        if let Some(tier) = &asked.tier {
            self.policy().require_tier("tier", tier)?;
        }
        self.freshen().await?;
        let ranked = |series| Query {
            rank: Some(Rank::Refused),
            limit: Some(if asked.tier.is_some() { MAX_SCANNED } else { MAX_LISTED }),
            ..Query::new(series, from, to).grouped([Dimension::Client, Dimension::Label])
        };
        let shadowed = self.history(actor, &ranked(Series::Shadowed)).await?;
        let observed = self.history(actor, &ranked(Series::Observed)).await?;

        let policy = self.policy();
        let is_asked = |line: &Line| asked.tier.as_ref().is_none_or(|tier| policy.tier_of(&line.client).name == tier);
        let trial = |line: Line| Trial {
            name: policy.client(&line.client).map(|client| client.name.to_string()).unwrap_or_default(),
            client: line.client,
            cause: line.label,
            would_refuse: line.figures.refused,
        };
        let [shadowed, observed] =
            [shadowed, observed].map(|lines| lines.into_iter().filter(is_asked).take(MAX_LISTED).map(trial).collect());
        Ok(Trials { from, to, shadowed, observed })
    }
}
