//! The group commit for events: their ids and their journal row go in one transaction.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

use super::{Fate, Ids, Item, MAX_EVENTS};
use crate::journal::{EVENTS, append, batch};
use crate::{Control, Error, Result};

/// Past this many waiting events, requests are shed.
const MAX_QUEUED: usize = 20 * MAX_EVENTS;
/// A group stops growing here.
const GROUP_EVENTS: usize = 4000;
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
        // A hold must be in the journal before the event that settles it.
        self.drain_spool().await?;
        let now = self.now();
        let mut writer = self.store.events.begin().await?;
        // Before the stream is locked, so that a wait for it holds up no other node.
        let mut ids = self.event_ids.lock().await;
        let next = sqlx::query_scalar("UPDATE streams SET head = head + 1 WHERE id = $1 RETURNING head");
        let seq: i64 = next.bind(EVENTS).fetch_one(&mut *writer).await?;
        let mut taken = ids.find(&mut writer, seq, items, now).await?;
        taken.reserve(items.len());

        let (mut body, mut accepted) = (Vec::with_capacity(items.len() * 80), Vec::with_capacity(items.len()));
        let mut fates = Vec::with_capacity(items.len());
        for item in items {
            fates.push(match taken.try_insert(item.digest, item.fingerprint) {
                Err(earlier) if *earlier.entry.get() == item.fingerprint => Fate::Duplicate,
                Err(_) => Fate::Clash,
                Ok(_) => {
                    batch::push(&mut body, &item.record, false);
                    accepted.push(*item);
                    Fate::Accepted
                }
            });
        }
        let written = Ids::write(&mut writer, seq, &accepted, now).await?;
        append(&mut writer, EVENTS, seq, now, &body).await?;
        writer.commit().await?;
        ids.note(seq, written);
        drop(ids);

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
