//! The latest events, by client, for bringing shared state up to date.
//!
//! Events have one order across the fleet, and each shared state notes the last batch that it holds.
//! So any node can apply what a state lacks, and none can apply it twice.

use std::collections::VecDeque;

use hashbrown::HashMap;
use weir_engine::counters::Charge;
use weir_engine::{Counters, Record, Text};

/// A state that lacks an older event than these is rebuilt from the mirror instead.
const MAX_EVENTS: usize = 100_000;

#[derive(Default)]
pub struct RecentEvents {
    by_client: HashMap<Text, VecDeque<(i64, Charge)>>,
    order: VecDeque<Text>,
    /// The last batch taken in.
    pub newest: i64,
}

impl RecentEvents {
    pub fn starting_after(seq: i64) -> Self {
        Self { newest: seq, ..Self::default() }
    }

    pub fn add(&mut self, seq: i64, records: Vec<Record>) {
        self.newest = seq;
        for record in records {
            self.order.push_back(record.client.clone());
            self.by_client.entry(record.client).or_default().push_back((seq, record.charge));
        }
        for client in self.order.drain(..self.order.len().saturating_sub(MAX_EVENTS)) {
            if self.by_client.get_mut(&client).is_some_and(|events| events.pop_front().is_some() && events.is_empty()) {
                self.by_client.remove(&client);
            }
        }
    }

    /// Applies the client's events from after batch `seq`, and says whether there were any.
    pub fn apply_after(&self, seq: i64, client: &str, counters: &mut Counters) -> bool {
        let Some(events) = self.by_client.get(client) else { return false };
        let missing = events.range(events.partition_point(|(batch, _)| *batch <= seq)..);
        missing.map(|(_, charge)| counters.apply(charge)).count() > 0
    }
}
