//! The clients that used the most over a long range, summed from packed days.

use std::cmp::{Ordering, Reverse};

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
        let order = |a: &Line, b: &Line| (rank.key(&a.figures), &a.client).cmp(&(rank.key(&b.figures), &b.client));
        let mut top = Vec::new();
        for part in reading.parts() {
            let part = reading.read(self, part).await?;
            let mut sums: HashMap<&str, Figures> = HashMap::new();
            part.visit(|row| *sums.entry(row.client).or_default() += row.figures)?;
            let line = |(client, figures): (&str, Figures)| Line { client: client.into(), figures, ..Line::default() };
            let mut sums = Vec::from_iter(sums);
            keep_least(&mut sums, limit, |a, b| (rank.key(&a.1), a.0).cmp(&(rank.key(&b.1), b.0)));
            top.extend(sums.into_iter().map(line));
            keep_least(&mut top, limit, order);
        }
        top.sort_unstable_by(order);
        Ok(Some(top))
    }
}

fn keep_least<T>(items: &mut Vec<T>, count: usize, order: impl Fn(&T, &T) -> Ordering) {
    if items.len() > count {
        items.select_nth_unstable_by(count, order);
        items.truncate(count);
    }
}
