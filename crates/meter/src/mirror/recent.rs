//! The latest events, by client, for bringing shared state up to date.
//!
//! Events have one order across the fleet, and each shared state notes the last batch that it holds.
//! So any node can apply what a state lacks, and none can apply it twice.

use std::collections::VecDeque;

use bytes::Bytes;
use hashbrown::HashMap;
use weir_engine::counters::Charge;
use weir_engine::{Record, Text};
use weir_store::journal::batch;

/// A state that lacks an older event than these is rebuilt from the mirror instead.
const MAX_EVENTS: usize = 100_000;

/// Events are numbered as they come, and each leads back to its client's one before.
#[derive(Default)]
pub struct RecentEvents {
    events: VecDeque<RecentEvent>,
    /// The number of the first of `events`.
    oldest: usize,
    latest_by_client: HashMap<Text, usize>,
}

struct RecentEvent {
    /// The batch that it came in.
    seq: i64,
    /// Left as it is stored, which is a sixth of the size: on most nodes it is never needed.
    frame: Bytes,
    before: Option<usize>,
}

impl RecentEvents {
    /// `records` are those of the frames of `body` that are not plain calls.
    pub fn add(&mut self, seq: i64, body: &[u8], records: &[Record]) {
        let body = Bytes::copy_from_slice(body);
        let frames = batch::frames(&body).filter(|frame| !frame.is_plain());
        for (frame, record) in frames.zip(records).filter(|(_, record)| record.is_charged()) {
            let before = self.latest_by_client.insert(record.client.clone(), self.oldest + self.events.len());
            self.events.push_back(RecentEvent { seq, frame: body.slice_ref(frame.bytes), before });
        }
        let too_many = self.events.len().saturating_sub(MAX_EVENTS);
        self.events.drain(..too_many);
        self.oldest += too_many;
        if self.latest_by_client.len() > 2 * MAX_EVENTS {
            self.latest_by_client.retain(|_, latest| *latest >= self.oldest);
        }
    }

    /// The client's events from after batch `seq`, oldest first.
    pub fn after(&self, seq: i64, client: &str) -> impl Iterator<Item = Charge> + use<'_> {
        let event = |number: usize| self.events.get(number.checked_sub(self.oldest)?);
        let latest = self.latest_by_client.get(client).and_then(|number| event(*number));
        let newest_first = std::iter::successors(latest, |later| event(later.before?));
        let missing: Vec<&RecentEvent> = newest_first.take_while(|event| event.seq > seq).collect();
        let frames = missing.into_iter().rev().flat_map(|event| batch::frames(&event.frame));
        frames.map(|frame| frame.record().expect("it was read when it was added").charge)
    }

    pub fn forget(&mut self, client: &str) {
        self.latest_by_client.remove(client);
    }
}
