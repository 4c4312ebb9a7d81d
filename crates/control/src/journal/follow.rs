//! Applies committed batches to this node's memory, each exactly once and in order.
//!
//! A node alone follows only its events. In a fleet each node follows every stream, so its memory
//! mirrors the record: that is what shows the whole fleet live, and what lost counters are rebuilt from.

use std::sync::Arc;

use parking_lot::Mutex;
use weir_engine::record::Kind;
use weir_engine::{Record, Text};

use super::{EVENTS, Positions, READ_ROWS, batch, fold_marks, read_after};
use crate::upkeep::Coalesced;
use crate::{Control, Result};

#[derive(Default)]
pub struct Follower {
    pub positions: Mutex<Positions>,
    pub(super) catch_up: Coalesced,
}

impl Control {
    /// Brings memory up to everything that was committed before this call.
    pub async fn follow(&self) -> Result<()> {
        let control = self.clone();
        // In a task of its own, so that callers with a deadline cannot keep a long catch-up from ending.
        self.detach(async move { control.follower.catch_up.run(control.read_new_batches()).await }).await
    }

    async fn read_new_batches(&self) -> Result<()> {
        let mut connection = self.store.read().acquire().await?;
        loop {
            // The marks first: this node's own folds never pass its positions.
            let (folded, _) = fold_marks(&mut connection).await?;
            let mut positions = self.follower.positions.lock().clone();
            let followed = folded.keys().filter(|stream| **stream == EVENTS || self.fleet.is_some());
            positions = followed.map(|stream| (*stream, positions.get(stream).copied().unwrap_or(0))).collect();

            let rows = read_after(&mut connection, &mut positions).await?;
            let mut is_whole = rows.iter().try_fold(true, |whole, row| {
                Ok::<_, crate::Error>(whole && self.absorb(row.stream, row.seq, &row.body()?)?)
            })?;
            if rows.len() < READ_ROWS {
                is_whole &= positions.iter().all(|(stream, seq)| *seq >= folded[stream]);
            }
            if !is_whole {
                tracing::warn!("this node fell behind the journal; reloading its counters");
                self.recover().await?;
                return self.sync_policy().await;
            }
            if rows.len() < READ_ROWS {
                return Ok(());
            }
        }
    }

    pub(super) fn absorb_own(&self, seq: i64, body: &[u8]) {
        let absorbed = match self.spool {
            // Its place in the journal is noted when it is drained.
            Some(_) => self.take_in_batch(body, false).map(drop),
            None => self.absorb(self.stream, seq, body).map(drop),
        };
        if let Err(cause) = absorbed {
            tracing::error!(%cause, "cannot read back a batch");
        }
    }

    /// Takes in one committed batch. Says false if an earlier one of its stream is missing.
    pub(crate) fn absorb(&self, stream: i64, seq: i64, body: &[u8]) -> Result<bool> {
        let mut positions = self.follower.positions.lock();
        let position = positions.entry(stream).or_default();
        if seq != *position + 1 {
            return Ok(seq <= *position);
        }
        *position = seq;

        // A node alone charged its own checks as it decided them.
        let noted = self.take_in_batch(body, stream != self.stream || self.fleet.is_some())?;
        if let Some(fleet) = self.fleet.as_ref().filter(|_| stream == EVENTS) {
            fleet.remember_events(seq, noted);
        }
        Ok(true)
    }

    /// Returns the records that are more than a plain call.
    fn take_in_batch(&self, body: &[u8], must_charge: bool) -> Result<Vec<Record>> {
        self.folder.note_unfolded(body.len());
        let (mut plain_calls, mut noted, mut spent) = (0, Vec::new(), Vec::new());
        let mut sample = None;
        for frame in batch::frames(body) {
            plain_calls += u64::from(frame.is_plain());
            if frame.is_plain() && !must_charge && sample.is_some() {
                continue;
            }
            let record = frame.record()?;
            if must_charge && record.is_charged() {
                let applied = self.ledger.update(&record.client, |counters| record.apply(counters));
                if record.charge.used.usd().0 > 0 {
                    spent.push((noted.len(), applied.at));
                }
            }
            if frame.is_plain() {
                sample = Some(record.client);
            } else {
                noted.push(record);
            }
        }

        if must_charge && (!spent.is_empty() || noted.iter().any(|record| record.first_seen_in().is_some())) {
            let mut policy = self.policy.write();
            spent.iter().for_each(|(index, at)| policy.spend.add(&noted[*index], *at));
            noted.iter().for_each(|record| policy.meet_in(record));
        }
        self.live.observe(self.now(), plain_calls, sample, &noted);
        self.announce(&noted);
        Ok(noted)
    }

    fn announce(&self, records: &[Record]) {
        let is_stirred = |record: &&Record| match record.kind {
            Kind::Event { .. } | Kind::Adjustment => true,
            _ => record.notes.as_ref().is_some_and(|notes| notes.crossed_mark),
        };
        let mut clients: Vec<Text> = records.iter().filter(is_stirred).map(|record| record.client.clone()).collect();
        if !clients.is_empty() {
            clients.dedup();
            let _ = self.stirred.send(Arc::from(clients));
        }
    }
}
