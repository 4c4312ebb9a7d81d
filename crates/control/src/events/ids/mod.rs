//! The event ids that have been taken, exactly, at a cost that does not depend on their order.
//!
//! In an index, each random id would rewrite a page of its own. So new ids are appended to a log and
//! held in memory, and a full log is sealed into a sorted `run`, of which only a filter stays in memory.

mod listed;
mod run;
mod upkeep;

use hashbrown::HashMap;
use sha2::{Digest as _, Sha256};
use sqlx::AnyConnection;
use weir_engine::Time;
use weir_engine::event::ID_MEMORY_MS;

use super::Item;
use crate::Result;
use crate::store::{Writer, meta};
use run::Run;

const DELETE_ROWS: i64 = 1000;

/// The first half of an id's SHA-256.
pub type Digest = [u8; 16];

pub fn digest(id: &[u8]) -> Digest {
    *Sha256::digest(id).first_chunk().expect("a hash has 32 bytes")
}

/// One taken id. Its 32 bytes are a storage format.
#[derive(Clone, Copy)]
pub struct Taken {
    digest: Digest,
    fingerprint: i64,
    at: Time,
}

impl Taken {
    fn to_bytes(self) -> [u8; 32] {
        let mut bytes = [0; 32];
        bytes[..16].copy_from_slice(&self.digest);
        bytes[16..24].copy_from_slice(&self.fingerprint.to_le_bytes());
        bytes[24..].copy_from_slice(&self.at.0.to_le_bytes());
        bytes
    }

    fn encode(all: &[Self]) -> Vec<u8> {
        all.iter().map(|taken| taken.to_bytes()).collect::<Vec<_>>().into_flattened()
    }

    fn decode(body: &[u8]) -> impl Iterator<Item = Self> {
        body.as_chunks::<32>().0.iter().map(|bytes| {
            let number = |at: usize| i64::from_le_bytes(std::array::from_fn(|index| bytes[at + index]));
            Self { digest: std::array::from_fn(|index| bytes[index]), fingerprint: number(16), at: Time(number(24)) }
        })
    }
}

/// What this node knows. Every id of the batches up to `seq` is in `logged` or in one of `runs`.
#[derive(Default)]
pub struct Ids {
    seq: i64,
    /// Each id's fingerprint, time and batch.
    logged: HashMap<Digest, (i64, Time, i64)>,
    runs: Vec<Run>,
    /// The store's count of changes to its runs, when they were last read.
    runs_version: i64,
    listed_until: Time,
}

impl Ids {
    pub async fn load(connection: &mut AnyConnection) -> Result<Self> {
        let mut ids = Self { listed_until: listed::until(connection).await?, ..Self::default() };
        ids.catch_up(connection).await?;
        Ok(ids)
    }

    /// The fingerprints of those items whose ids are remembered. `seq` is the batch that `writer` is making.
    pub async fn find(
        &mut self,
        writer: &mut Writer,
        seq: i64,
        items: &[&Item],
        now: Time,
    ) -> Result<HashMap<Digest, i64>> {
        if seq <= self.seq {
            // The database has gone back in time, so what is in memory may no longer be in it.
            *self = Self::load(writer).await?;
        } else if seq > self.seq + 1 {
            self.catch_up(writer).await?;
        }
        let since = now - ID_MEMORY_MS;
        let may_be_listed = items.iter().copied().filter(|item| item.is_kept || self.listed_until > since);
        let mut found = listed::find(writer, may_be_listed.collect(), since).await?;
        let mut unknown = Vec::with_capacity(items.len());
        for item in items {
            match self.logged.get(&item.digest) {
                Some((fingerprint, at, _)) if *at > since => drop(found.insert(item.digest, *fingerprint)),
                _ => unknown.push(item.digest),
            }
        }
        unknown.sort_unstable_by_key(|digest| u128::from_be_bytes(*digest));
        while let Some(sealed) = run::find(writer, &self.runs, &unknown).await? {
            if meta(writer, "id_runs").await? == self.runs_version {
                found.extend(sealed.into_iter().filter(|it| it.at > since).map(|it| (it.digest, it.fingerprint)));
                break;
            }
            // The pages that it asked for may have moved to other runs.
            self.catch_up(writer).await?;
        }
        Ok(found)
    }

    /// Stores a batch's new ids. Hand the result to [`Self::note`] once they are committed.
    pub async fn write(writer: &mut Writer, seq: i64, items: &[&Item], now: Time) -> Result<Vec<Taken>> {
        let (kept, logged): (Vec<&Item>, Vec<&Item>) = items.iter().partition(|item| item.is_kept);
        listed::keep(writer, kept, seq).await?;
        let taken = |item: &Item| Taken { digest: item.digest, fingerprint: item.fingerprint, at: now };
        let taken: Vec<Taken> = logged.into_iter().map(taken).collect();
        if !taken.is_empty() {
            let insert = sqlx::query("INSERT INTO id_log (seq, at, body) VALUES ($1, $2, $3)");
            insert.bind(seq).bind(now.0).bind(Taken::encode(&taken)).execute(&mut **writer).await?;
        }
        Ok(taken)
    }

    pub fn note(&mut self, seq: i64, taken: impl IntoIterator<Item = Taken>) {
        self.logged.extend(taken.into_iter().map(|it| (it.digest, (it.fingerprint, it.at, seq))));
        self.seq = seq;
    }

    /// Safe to abandon at any await.
    async fn catch_up(&mut self, connection: &mut AnyConnection) -> Result<()> {
        // The log is read first: whatever has left it by then is in a run.
        let log = read_log(connection, self.seq).await?;
        let version = meta(connection, "id_runs").await?;
        if version != self.runs_version {
            // Likewise, whatever is missing from this list has moved to a later run.
            let (stored, last_known) = (run::numbers(connection).await?, self.last_run());
            while let Some(run) = run::read_next(connection, self.last_run()).await? {
                self.runs.push(run);
            }
            self.runs.retain(|run| run.heading.number > last_known || stored.contains(&run.heading.number));
            let sealed = self.sealed();
            self.logged.retain(|_, (.., seq)| *seq > sealed);
            self.runs_version = version;
        }
        let sealed = self.sealed();
        log.iter().filter(|(seq, _)| *seq > sealed).for_each(|(seq, body)| self.note(*seq, Taken::decode(body)));
        Ok(())
    }

    fn last_run(&self) -> i64 {
        self.runs.last().map_or(0, |run| run.heading.number)
    }

    /// The last batch that is in a run.
    fn sealed(&self) -> i64 {
        self.runs.iter().map(|run| run.heading.last_seq).max().unwrap_or(0)
    }
}

async fn read_log(connection: &mut AnyConnection, after: i64) -> Result<Vec<(i64, Vec<u8>)>> {
    let query = sqlx::query_as("SELECT seq, body FROM id_log WHERE seq > $1 ORDER BY seq");
    Ok(query.bind(after).fetch_all(connection).await?)
}
