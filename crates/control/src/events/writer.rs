//! The group commit for events: their ids and their journal row go in one transaction.

use std::sync::Arc;
use std::time::Duration;

use hashbrown::HashMap;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};
use weir_engine::Time;
use weir_engine::event::ID_MEMORY_MS;

use super::{Fate, Item, MAX_EVENTS};
use crate::journal::{EVENTS, append, batch};
use crate::store::{Writer, built};
use crate::{Control, Error, Result};

/// Past this many waiting events, requests are shed.
const MAX_QUEUED: usize = 20 * MAX_EVENTS;
/// A group stops growing here.
const GROUP_EVENTS: usize = 4000;
const LOOKUP_IDS: usize = 100;
const GIVE_UP: Duration = Duration::from_secs(15);

pub struct Job {
    items: Vec<Item>,
    /// Dropped unanswered when the write fails.
    reply: oneshot::Sender<Vec<Fate>>,
    _room: OwnedSemaphorePermit,
}

pub struct Intake {
    jobs: mpsc::UnboundedSender<Job>,
    room: Arc<Semaphore>,
}

impl Intake {
    pub fn new() -> (Self, mpsc::UnboundedReceiver<Job>) {
        let (jobs, receiver) = mpsc::unbounded_channel();
        (Self { jobs, room: Arc::new(Semaphore::new(MAX_QUEUED)) }, receiver)
    }

    pub fn submit(&self, items: Vec<Item>, reply: oneshot::Sender<Vec<Fate>>) -> Result<()> {
        let room = self.room.clone().try_acquire_many_owned(items.len() as u32).map_err(|_| Error::OVERLOADED)?;
        self.jobs.send(Job { items, reply, _room: room }).map_err(|_| Error::STORE_DOWN)
    }
}

pub async fn write_events(control: Control, mut receiver: mpsc::UnboundedReceiver<Job>) {
    while let Some(Some(first)) = control.closed.run_until_cancelled(receiver.recv()).await {
        let mut size = first.items.len();
        let mut jobs = vec![first];
        while size < GROUP_EVENTS
            && let Ok(job) = receiver.try_recv()
        {
            size += job.items.len();
            jobs.push(job);
        }
        // A sender that has been told 503 will send again; its events must not land behind its back.
        jobs.retain(|job| !job.reply.is_closed());
        let items: Vec<&Item> = jobs.iter().flat_map(|job| &job.items).collect();
        if items.is_empty() {
            continue;
        }
        match tokio::time::timeout(GIVE_UP, control.commit_group(&items)).await.unwrap_or(Err(Error::STORE_DOWN)) {
            Ok(fates) => {
                let mut fates = fates.into_iter();
                jobs.into_iter().for_each(|job| drop(job.reply.send(fates.by_ref().take(job.items.len()).collect())));
            }
            Err(cause) => tracing::error!(%cause, "cannot write events"),
        }
    }
}

impl Control {
    async fn commit_group(&self, items: &[&Item]) -> Result<Vec<Fate>> {
        let mut first_with_id: HashMap<&[u8], usize> = HashMap::with_capacity(items.len());
        let firsts: Vec<usize> =
            (items.iter().enumerate()).map(|(index, item)| *first_with_id.entry(&item.id).or_insert(index)).collect();
        let mut distinct: Vec<&Item> = first_with_id.values().map(|index| items[*index]).collect();
        distinct.sort_unstable_by(|a, b| a.id.cmp(&b.id));

        let now = self.now();
        let mut writer = self.store.events.begin().await?;
        let next = sqlx::query_scalar("UPDATE streams SET head = head + 1 WHERE id = $1 RETURNING head");
        let seq: i64 = next.bind(EVENTS).fetch_one(&mut *writer).await?;
        let unless_remembered = format!(
            "ON CONFLICT (id) DO UPDATE SET fingerprint = excluded.fingerprint, at = excluded.at, seq = excluded.seq
             WHERE event_ids.at <= excluded.at - {ID_MEMORY_MS}"
        );
        let insert = writer.insert(
            "INSERT INTO event_ids (id, fingerprint, at, seq)",
            &unless_remembered,
            &distinct,
            |row, item| {
                let at = if item.is_kept { Time::MAX } else { now };
                row.value(&item.id[..]).value(item.fingerprint).value(at.0).value(seq);
            },
        );
        let all_are_new = insert.await? == distinct.len() as u64;
        let earlier = if all_are_new { HashMap::new() } else { taken_before(&mut writer, &distinct, seq).await? };

        let mut body = Vec::with_capacity(items.len() * 80);
        let fate = |(index, item): (usize, &&Item)| {
            let first = (firsts[index] != index).then(|| items[firsts[index]].fingerprint);
            match earlier.get(&item.id).copied().or(first) {
                Some(fingerprint) if fingerprint == item.fingerprint => Fate::Duplicate,
                Some(_) => Fate::Clash,
                None => {
                    batch::push(&mut body, &item.record, false);
                    Fate::Accepted
                }
            }
        };
        let fates: Vec<Fate> = items.iter().enumerate().map(fate).collect();
        append(&mut writer, EVENTS, seq, now, &body).await?;
        writer.commit().await?;

        // An earlier batch is missing here if another node wrote it, or if its commit was in doubt.
        if !self.absorb(EVENTS, seq, &body)? {
            self.follow().await?;
        }
        if let Some(fleet) = &self.fleet {
            fleet.spread(items.iter().map(|item| &item.record.client)).await;
        }
        self.store.sync().await?;
        Ok(fates)
    }
}

/// The fingerprints of the ids that a batch before `seq` took in.
async fn taken_before(writer: &mut Writer, items: &[&Item], seq: i64) -> Result<HashMap<Vec<u8>, i64>> {
    let places: Vec<String> = (2..2 + LOOKUP_IDS).map(|number| format!("${number}")).collect();
    let sql = format!("SELECT id, fingerprint FROM event_ids WHERE seq <> $1 AND id IN ({})", places.join(","));
    let mut taken = HashMap::new();
    for items in items.chunks(LOOKUP_IDS) {
        // A short run is padded with repeats, so that there is one statement to prepare.
        let query = sqlx::query_as::<_, (Vec<u8>, i64)>(built(sql.clone())).bind(seq);
        let query = items.iter().cycle().take(LOOKUP_IDS).fold(query, |query, item| query.bind(&item.id[..]));
        taken.extend(query.fetch_all(&mut **writer).await?);
    }
    Ok(taken)
}
