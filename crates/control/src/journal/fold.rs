//! Folds the journal into stored counters and history, a few slots to a transaction.
//!
//! A round first marks how far it will take each stream. Every transaction then moves `fold_slot` on,
//! so a round that is cut short resumes where it stopped, on any node, and counts nothing twice.

use std::time::Instant;

use weir_engine::Time;
use weir_engine::ledger::{SLOTS, Slot};
use weir_engine::policy::{ADDRESS_PREFIX, Client, Entry};
use weir_engine::values::MINUTE_MS;

use super::{EVENTS, Positions, batch, fold_marks, pages, read_after};
use crate::history::{Names, RollUp};
use crate::policy::store_if_absent;
use crate::store::{Writer, bump, meta};
use crate::{Control, Result};

/// What one transaction takes on. Events wait behind it on SQLite, so it is kept to about a millisecond.
const CHUNK_ROWS: usize = 256;
const CHUNK_BYTES: usize = 128 << 10;
const SLOTS_PER_READ: usize = 64;
const DELETE_ROWS: i64 = 128;
/// How long a fleet keeps folded batches, for nodes that have not read them yet.
const FLEET_KEEPS_MS: i64 = MINUTE_MS;

/// A round in progress.
struct Round {
    /// Changes with every transaction of every node, so that a stale round notices.
    turn: i64,
    next_slot: usize,
    folded: Positions,
    folding: Positions,
}

#[derive(Default)]
struct Chunk {
    pages: Vec<(i64, Vec<u8>)>,
    bytes: usize,
    history: RollUp,
    new_clients: Vec<Entry>,
}

impl Control {
    /// Brings history up to everything that was answered before this call.
    pub async fn fold(&self) -> Result<()> {
        let control = self.clone();
        // In a task of its own, so that a caller who gives up does not waste the round.
        self.detach(async move { control.folder.running.run(control.fold_all()).await }).await
    }

    /// Folds if that is cheap, which it is on all but a very busy service. For pages that poll.
    pub async fn freshen(&self) -> Result<()> {
        if self.folder.is_cheap() { self.fold().await } else { Ok(()) }
    }

    pub(crate) async fn fold_if_due(&self) -> Result<()> {
        if self.folder.is_due(|| self.ledger.callers()) { self.fold().await } else { Ok(()) }
    }

    async fn fold_all(&self) -> Result<()> {
        let started = Instant::now();
        self.queue.flush().await;
        self.drain_spool().await?;
        self.follow().await?;
        self.folder.note_begun();
        let goal = self.follower.positions.lock().clone();
        while let Some(round) = self.begin_round(&goal).await? {
            self.run_round(round).await?;
        }
        self.drop_folded().await?;
        self.folder.note_ended(started.elapsed());
        Ok(())
    }

    /// The round in progress, else a new one up to `goal`, else `None` when that is already folded.
    async fn begin_round(&self, goal: &Positions) -> Result<Option<Round>> {
        let is_behind = |marks: &Positions| marks.iter().any(|(stream, seq)| goal.get(stream) > Some(seq));
        if !is_behind(&fold_marks(&mut *self.store.read().acquire().await?).await?.0) {
            return Ok(None);
        }
        let mut writer = self.store.upkeep.begin().await?;
        let turn = bump(&mut writer, "fold_turn", 0).await?;
        let mut next_slot = meta(&mut writer, "fold_slot").await?;
        if next_slot < 0 {
            next_slot = bump(&mut writer, "fold_slot", 1).await?;
            for (stream, seq) in goal {
                let sql = "UPDATE streams SET folding = $2, seen = $3 WHERE id = $1 AND folding < $2";
                sqlx::query(sql).bind(*stream).bind(*seq).bind(self.now().0).execute(&mut *writer).await?;
            }
        }
        let (folded, folding) = fold_marks(&mut writer).await?;
        writer.commit().await?;
        Ok(Some(Round { turn, next_slot: next_slot as usize, folded, folding }))
    }

    async fn run_round(&self, mut round: Round) -> Result<()> {
        let mut frames = self.frames_by_slot(&round).await?;
        let now = self.now();
        let mut names = Names::load(self.store.read()).await?;
        let (mut chunk, mut turns) = (Chunk::default(), self.folder.turns());
        for first in (round.next_slot..SLOTS).step_by(SLOTS_PER_READ) {
            let touched: Vec<usize> =
                (first..SLOTS.min(first + SLOTS_PER_READ)).filter(|slot| !frames[*slot].is_empty()).collect();
            let (Some(&low), Some(&high)) = (touched.first(), touched.last()) else { continue };
            let stored = pages::read(&mut *self.store.read().acquire().await?, low..high + 1).await?;
            for slot in touched {
                turns.after(frames[slot].len()).await;
                chunk.add(slot, stored.decode(slot)?, &std::mem::take(&mut frames[slot]), &mut names, now)?;
                let is_full = chunk.history.len() >= CHUNK_ROWS || chunk.bytes >= CHUNK_BYTES;
                if is_full {
                    let Some(writer) = self.write_chunk(&mut round, std::mem::take(&mut chunk), slot + 1).await? else {
                        return Ok(());
                    };
                    writer.commit().await?;
                }
            }
        }
        let Some(mut writer) = self.write_chunk(&mut round, chunk, SLOTS).await? else { return Ok(()) };
        names.save(&mut writer).await?;
        let finish = "UPDATE streams SET folded = folding; UPDATE meta SET value = -1 WHERE name = 'fold_slot'";
        sqlx::raw_sql(finish).execute(&mut *writer).await?;
        writer.commit().await
    }

    async fn frames_by_slot(&self, round: &Round) -> Result<Vec<Vec<u8>>> {
        let mut slots = vec![Vec::new(); SLOTS];
        let (mut positions, mut turns) = (round.folded.clone(), self.folder.turns());
        loop {
            positions.retain(|stream, seq| *seq < round.folding[stream]);
            let rows = read_after(&mut *self.store.read().acquire().await?, &mut positions).await?;
            if rows.is_empty() {
                return Ok(slots);
            }
            for row in rows.iter().filter(|row| row.seq <= round.folding[&row.stream]) {
                for frame in batch::frames(&row.body()?) {
                    slots[frame.slot()].extend_from_slice(frame.bytes);
                    // Sorting a byte is a quarter of the work of applying it.
                    turns.after(frame.bytes.len() / 4).await;
                }
            }
        }
    }

    /// Leaves the transaction open. `None` means that another node has taken the round over.
    async fn write_chunk(&self, round: &mut Round, chunk: Chunk, next_slot: usize) -> Result<Option<Writer>> {
        let rows = chunk.history.into_rows();
        let mut writer = self.store.upkeep.begin().await?;
        round.turn += 1;
        if bump(&mut writer, "fold_turn", 1).await? != round.turn {
            return Ok(None);
        }
        bump(&mut writer, "fold_slot", (next_slot - round.next_slot) as i64).await?;
        round.next_slot = next_slot;
        pages::write(&mut writer, &chunk.pages).await?;
        RollUp::write(&mut writer, &rows).await?;
        store_if_absent(&mut writer, &chunk.new_clients).await?;
        Ok(Some(writer))
    }

    async fn drop_folded(&self) -> Result<()> {
        let before = if self.fleet.is_some() { self.now() - FLEET_KEEPS_MS } else { Time::MAX };
        let (folded, _) = fold_marks(&mut *self.store.read().acquire().await?).await?;
        for (stream, seq) in folded {
            let sql = "SELECT COALESCE(MIN(seq), 0) FROM journal WHERE stream = $1";
            let mut first: i64 = sqlx::query_scalar(sql).bind(stream).fetch_one(self.store.read()).await?;
            while (1..=seq).contains(&first) {
                let mut writer = self.store.upkeep.begin().await?;
                let sql = "DELETE FROM journal WHERE stream = $1 AND seq >= $2 AND seq <= $3 AND at < $4";
                let query = sqlx::query(sql).bind(stream).bind(first).bind(seq.min(first + DELETE_ROWS - 1));
                let deleted = query.bind(before.0).execute(&mut *writer).await?.rows_affected();
                writer.commit().await?;
                first = if deleted == 0 { 0 } else { first + DELETE_ROWS };
            }
            // A living node writes at least a heartbeat, so a stream with no batches left has ended.
            if first == 0 && stream != EVENTS && stream != self.stream {
                let sql = "DELETE FROM streams WHERE id = $1 AND seen < $2 AND NOT EXISTS (SELECT 1 FROM journal WHERE stream = $1)";
                let mut writer = self.store.upkeep.begin().await?;
                sqlx::query(sql).bind(stream).bind((before - 10 * FLEET_KEEPS_MS).0).execute(&mut *writer).await?;
                writer.commit().await?;
            }
        }
        Ok(())
    }
}

impl Chunk {
    fn add(&mut self, slot: usize, mut counters: Slot, frames: &[u8], names: &mut Names, now: Time) -> Result<()> {
        let mut newest = Time(0);
        for frame in batch::frames(frames) {
            let mut record = frame.record()?;
            newest = newest.max(record.charge.time);
            let applied = pages::apply(&mut counters, &record);
            if let Some(tier) = record.first_seen_in() {
                self.new_clients.push(Entry::Client(record.client.clone(), Some(Client::in_tier(tier.clone()))));
            }
            names.admit(&mut record);
            self.history.add(slot, &record, &applied);
        }
        // Records newer than this round may still need what looks spent now, so the sweep lags behind the
        // round's own records: a round that was cut short may be resumed days later.
        let then = newest.min(now) - 10 * MINUTE_MS;
        counters.retain(|client, counters| {
            counters.last_seen() > then || !counters.sweep(then, client.starts_with(ADDRESS_PREFIX))
        });
        let body = pages::encode(&counters);
        self.bytes += body.len();
        self.pages.push((slot as i64, body));
        Ok(())
    }
}
