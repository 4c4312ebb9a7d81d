//! Rebuilds memory from the record: the folded counters, then the journal that is not folded yet.

use weir_engine::ledger::{SLOTS, Slot};

use super::{EVENTS, batch, fold_marks, pages, read_after};
use crate::history::recorded_spend;
use crate::store::meta;
use crate::{Control, Result};

const SLOTS_PER_READ: usize = 128;

impl Control {
    pub(crate) async fn recover(&self) -> Result<()> {
        let mut snapshot = self.store.snapshot().await?;
        let (mut positions, folding) = fold_marks(&mut snapshot).await?;
        let folded_slots = meta(&mut snapshot, "fold_slot").await?;
        let mut spend = recorded_spend(&mut snapshot, self.now()).await?;

        // Sorted by slot first, so that replaying works in the processor's cache.
        let mut unfolded = vec![Vec::new(); SLOTS];
        loop {
            let rows = read_after(&mut snapshot, &mut positions).await?;
            if rows.is_empty() {
                break;
            }
            for row in rows {
                // A fold that was cut short has already taken its batches into the slots that it reached.
                let first_slot = if row.seq <= folding[&row.stream] { folded_slots } else { 0 };
                for frame in batch::frames(&row.body()?).filter(|frame| frame.slot() as i64 >= first_slot) {
                    unfolded[frame.slot()].extend_from_slice(frame.bytes);
                }
            }
        }

        let mut slots: Vec<Slot> = Vec::with_capacity(SLOTS);
        let mut first_sights = Vec::new();
        for first in (0..SLOTS).step_by(SLOTS_PER_READ) {
            let stored = pages::read(&mut snapshot, first..first + SLOTS_PER_READ).await?;
            for (index, frames) in unfolded.iter_mut().enumerate().skip(first).take(SLOTS_PER_READ) {
                let mut slot = stored.decode(index)?;
                for frame in batch::frames(&std::mem::take(frames)) {
                    let record = frame.record()?;
                    if record.is_charged() {
                        spend.add(&record, pages::apply(&mut slot, &record).at);
                    }
                    if let Some(tier) = record.first_seen_in() {
                        first_sights.push((record.client.clone(), tier.clone()));
                    }
                }
                slots.push(slot);
            }
        }
        snapshot.rollback().await?;

        let mut current = self.follower.positions.lock();
        for (index, slot) in slots.into_iter().enumerate() {
            self.ledger.rewrite(index, |old| *old = slot);
        }
        if let Some(fleet) = &self.fleet {
            fleet.forget_events(positions[&EVENTS]);
        }
        // Whatever was committed after the snapshot is read again by the next `follow`.
        *current = positions;
        let mut policy = self.policy.write();
        policy.spend = spend;
        first_sights.iter().for_each(|(client, tier)| policy.meet(client, tier));
        Ok(())
    }
}
