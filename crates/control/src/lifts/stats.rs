//! What happened under a lift.

use std::collections::BTreeMap;

use serde::Serialize;
use weir_engine::Time;
use weir_engine::values::{HOUR_MS, LiftId};

use super::preview::{MAX_LINES, Traffic};
use crate::history::{Dimension, Figures, Query, Rank, Series};
use crate::{Actor, Control, Result};

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct LiftStats {
    #[serde(flatten)]
    pub traffic: Traffic,
    /// Calls let through that would have been refused.
    pub rescued: u64,
    /// Every hour of the lift so far, oldest first.
    pub hours: Vec<LiftHour>,
}

#[derive(Clone, Debug, Default, Serialize, utoipa::ToSchema)]
pub struct LiftHour {
    pub time: Time,
    #[serde(flatten)]
    pub figures: Figures,
    pub rescued: u64,
}

impl Control {
    pub async fn lift_stats(&self, actor: &Actor, id: LiftId) -> Result<LiftStats> {
        let lift = self.lift(actor, id)?.lift;
        self.freshen().await?;
        // An edit may have moved the lift's dates away from calls that it had already covered.
        let under = |series| Query { label: Some(id.to_string()), ..Query::new(series, Time(0), Time::MAX) };
        let by_caller = Query { rank: Some(Rank::Calls), limit: Some(MAX_LINES), ..under(Series::Lifted) };
        let callers = self.history(actor, &by_caller.grouped([Dimension::Client])).await?;

        let until = lift.ends.min(self.now() + 1);
        let so_far = (lift.starts.floor(HOUR_MS).0..until.0).step_by(HOUR_MS as usize).filter(|_| lift.starts < until);
        let mut hours: BTreeMap<Time, LiftHour> = so_far.map(|start| (Time(start), LiftHour::default())).collect();
        for line in self.history(actor, &Query { by_time: true, ..under(Series::Lifted) }).await? {
            hours.entry(line.time).or_default().figures = line.figures;
        }
        for line in self.history(actor, &Query { by_time: true, ..under(Series::Rescued) }).await? {
            hours.entry(line.time).or_default().rescued = line.figures.calls;
        }
        let hours: Vec<LiftHour> = hours.into_iter().map(|(time, hour)| LiftHour { time, ..hour }).collect();
        let partial = callers.len() == MAX_LINES;
        let traffic = Traffic { total: hours.iter().map(|hour| hour.figures).sum(), ..Traffic::of(callers, partial) };
        Ok(LiftStats { traffic, rescued: hours.iter().map(|hour| hour.rescued).sum(), hours })
    }
}
