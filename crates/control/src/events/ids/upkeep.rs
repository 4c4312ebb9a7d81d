//! Seals the log into runs, splits runs so that an id has few to ask, and deletes them.

use weir_engine::event::ID_MEMORY_MS;
use weir_engine::values::DAY_MS;

use super::run::{self, Heading, Share};
use super::{DELETE_ROWS, Taken, listed, read_log};
use crate::store::{Writer, bump, patiently};
use crate::{Control, Result};

/// A log of this many ids is sealed.
const RUN_IDS: usize = 200_000;
/// Eight runs of one share become one run for each eighth of it.
const SPLIT_BITS: u32 = 3;
/// A run lasts as long as its newest id, so runs that are further apart are left as they are.
const MOST_SPAN_MS: i64 = 2 * DAY_MS;

impl Control {
    /// Keeps up with the ids that other nodes take, and seals a full log.
    pub(crate) async fn keep_event_ids(&self) -> Result<()> {
        if self.fleet.is_some() {
            self.read_event_ids().await?;
        }
        if self.event_ids.lock().await.logged.len() >= RUN_IDS { self.seal_event_ids(RUN_IDS).await } else { Ok(()) }
    }

    /// Makes a run of the log, if that holds at least so many ids.
    pub async fn seal_event_ids(&self, at_least: usize) -> Result<()> {
        let mut writer = self.lock_runs().await?;
        let log = read_log(&mut writer, 0).await?;
        let taken: Vec<Taken> = log.iter().flat_map(|(_, body)| Taken::decode(body)).collect();
        let Some(&(last_seq, _)) = log.last().filter(|_| taken.len() >= at_least) else {
            writer.commit().await?;
            return self.read_event_ids().await.map(drop);
        };
        run::write(&mut writer, Share::default(), last_seq, taken).await?;
        sqlx::query("DELETE FROM id_log WHERE seq <= $1").bind(last_seq).execute(&mut *writer).await?;
        writer.commit().await?;
        // One split for each run that is sealed keeps up with eight levels of them.
        match due_for_splitting(&mut self.read_event_ids().await?) {
            Some(runs) => self.split_runs(runs).await,
            None => Ok(()),
        }
    }

    /// Deletes the ids that are past remembering. A run goes when its newest id does.
    pub async fn forget_event_ids(&self) -> Result<()> {
        let before = self.now() - ID_MEMORY_MS;
        let mut old = self.read_event_ids().await?;
        old.retain(|heading| heading.newest <= before);
        self.delete_runs(&old).await?;
        self.event_ids.lock().await.logged.retain(|_, (_, at, _)| *at > before);
        let sql = "DELETE FROM id_log WHERE seq IN (SELECT seq FROM id_log WHERE at <= $1 LIMIT $2)";
        loop {
            let mut writer = self.store.upkeep.begin().await?;
            let deleted = sqlx::query(sql).bind(before.0).bind(DELETE_ROWS).execute(&mut *writer).await?;
            writer.commit().await?;
            if deleted.rows_affected() == 0 {
                return listed::forget(&self.store, before).await;
            }
        }
    }

    /// One run to a transaction, and the old ones go last. If it is cut short, some ids are only stored twice.
    async fn split_runs(&self, runs: &[Heading]) -> Result<()> {
        let last_seq = runs.iter().map(|heading| heading.last_seq).max().unwrap_or_default();
        for share in runs[0].share.split(SPLIT_BITS) {
            let mut taken = Vec::new();
            for heading in runs {
                taken.extend(heading.read(&mut *self.store.read().acquire().await?, share).await?);
            }
            let mut writer = self.lock_runs().await?;
            run::write(&mut writer, share, last_seq, taken).await?;
            writer.commit().await?;
        }
        self.delete_runs(runs).await
    }

    async fn delete_runs(&self, runs: &[Heading]) -> Result<()> {
        for heading in runs {
            let mut writer = self.lock_runs().await?;
            heading.delete(&mut writer).await?;
            writer.commit().await?;
        }
        self.read_event_ids().await.map(drop)
    }

    /// A transaction behind which other nodes' changes to the runs wait.
    async fn lock_runs(&self) -> Result<Writer> {
        let mut writer = self.store.upkeep.begin().await?;
        bump(&mut writer, "id_runs", 0).await?;
        Ok(writer)
    }

    /// Catches up, and lists the runs.
    async fn read_event_ids(&self) -> Result<Vec<Heading>> {
        let mut connection = self.store.read().acquire().await?;
        let mut ids = self.event_ids.lock().await;
        patiently(async { Ok(ids.catch_up(&mut connection).await) }).await??;
        Ok(ids.runs.iter().map(|run| run.heading).collect())
    }
}

/// The widest shares come first, since every id asks their runs.
fn due_for_splitting(runs: &mut [Heading]) -> Option<&[Heading]> {
    runs.sort_by_key(|heading| (heading.share, heading.number));
    runs.windows(1 << SPLIT_BITS)
        .find(|runs| runs.iter().all(|it| it.share == runs[0].share && it.newest - runs[0].oldest <= MOST_SPAN_MS))
}
