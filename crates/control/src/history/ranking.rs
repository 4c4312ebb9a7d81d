//! The clients that used the most over a long range, summed from packed days.

use std::cmp::Reverse;

use hashbrown::HashMap;

use super::{Dimension, Figures, Line, Query, Rank, Reading};
use crate::{Control, Result};

impl Rank {
    /// The order that [`Query`] asks of SQL.
    fn key(self, figures: &Figures) -> Reverse<(u64, u64)> {
        Reverse(match self {
            Self::Calls => (figures.calls, 0),
            Self::Refused => (figures.refused, 0),
            Self::Tokens => (figures.tokens, 0),
            Self::Usd => (figures.usd.0, figures.calls),
        })
    }
}

impl Control {
    /// `None` for a query that is something else, or that no packed day would shorten.
    pub(super) async fn rank_clients(&self, query: &Query) -> Result<Option<Vec<Line>>> {
        let (Some(rank), Some(limit), 0) = (query.rank, query.limit, query.offset) else { return Ok(None) };
        if query.group_by != [Dimension::Client] || query.by_time || query.slots.is_some() {
            return Ok(None);
        }
        let reading = Reading::begin(self, query).await?;
        if !reading.has_copies(self).await? {
            return Ok(None);
        }
        let mut top = Vec::new();
        for part in reading.parts() {
            let part = reading.read(self, part).await?;
            let mut sums: HashMap<&str, Figures> = HashMap::new();
            part.visit(|row| *sums.entry(row.client).or_default() += row.figures)?;
            let mut sums = Vec::from_iter(sums);
            if sums.len() > limit {
                sums.select_nth_unstable_by_key(limit, |(client, figures)| (rank.key(figures), *client));
            }
            let line = |(client, figures): (&str, Figures)| Line { client: client.into(), figures, ..Line::default() };
            top.extend(sums.into_iter().take(limit).map(line));
        }
        top.sort_unstable_by(|a, b| (rank.key(&a.figures), &a.client).cmp(&(rank.key(&b.figures), &b.client)));
        top.truncate(limit);
        Ok(Some(top))
    }
}
