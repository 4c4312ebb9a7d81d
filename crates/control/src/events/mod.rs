//! Reported usage. An event is charged only once it is on disk, so a failed write leaves nothing behind.

mod ids;
mod writer;

use std::time::Duration;

use tokio::sync::oneshot;
use weir_engine::event::Receipt;
use weir_engine::{Event, Invalid, Record};

pub(crate) use ids::Ids;
pub(crate) use writer::{Intake, write_events};

use crate::secrets::random_bytes;
use crate::{Actor, Control, Error, Need, Result};

/// The most events in one request.
pub const MAX_EVENTS: usize = 10_000;
/// How much longer than a check a request may wait for the store, for each of its events.
const WAIT_PER_EVENT: Duration = Duration::from_micros(500);

/// A record to commit exactly once.
pub(crate) struct Item {
    /// The source, a zero byte and the id.
    id: Vec<u8>,
    digest: ids::Digest,
    fingerprint: i64,
    record: Record,
    /// Its id is never forgotten.
    is_kept: bool,
}

impl Item {
    pub fn new(source: &str, id: &str, fingerprint: i64, record: Record) -> Self {
        let id = [source.as_bytes(), &[0], id.as_bytes()].concat();
        Self { digest: ids::digest(&id), id, fingerprint, record, is_kept: false }
    }

    /// One that nobody will send again. No event has an empty source, so its id is free.
    pub fn unique(record: Record) -> Self {
        Self::new("", &hex::encode(random_bytes::<16>()), 0, record)
    }

    /// One of Weir's own that must never count twice, however much later it comes again.
    pub fn kept(id: &str, fingerprint: i64, record: Record) -> Self {
        Self { is_kept: true, ..Self::new("", id, fingerprint, record) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fate {
    Accepted,
    Duplicate,
    /// Its id was used for something else.
    Clash,
}

impl Control {
    /// Takes in a batch, where an `Err` stands for an event that could not be parsed.
    pub async fn report(&self, actor: &Actor, events: Vec<Result<Event, Invalid>>) -> Result<Receipt> {
        actor.require(Need::Backend)?;
        if events.len() > MAX_EVENTS {
            return Err(Error::TooLarge(Invalid::new("body", format!("a batch holds at most {MAX_EVENTS} events"))));
        }
        let deadline = self.store_timeout + WAIT_PER_EVENT * events.len() as u32;
        tokio::time::timeout(deadline, self.take_in(actor, events)).await.unwrap_or(Err(Error::STORE_DOWN))
    }

    async fn take_in(&self, actor: &Actor, events: Vec<Result<Event, Invalid>>) -> Result<Receipt> {
        if self.fleet.is_some() {
            // The keys and holds that these events name may have been made on another node a moment ago.
            tokio::try_join!(self.sync_policy(), self.follow())?;
        }
        let mut receipt = Receipt::default();
        let (mut indexes, mut items) = (Vec::with_capacity(events.len()), Vec::with_capacity(events.len()));
        {
            let (policy, now, source) = (self.policy(), self.now(), actor.source());
            let item = |event: Event| {
                let record = self.ledger.prepare(&policy, &event, &source, now)?;
                Ok(Item::new(event.source_or(&source), &event.id, event.fingerprint(), record))
            };
            for (index, event) in events.into_iter().enumerate() {
                match event.and_then(item) {
                    Ok(item) => {
                        indexes.push(index);
                        items.push(item);
                    }
                    Err(why) => receipt.reject(index, &why),
                }
            }
        }
        for (index, fate) in indexes.into_iter().zip(self.commit_usage(items).await?) {
            match fate {
                Fate::Accepted => receipt.accepted += 1,
                fate => receipt.repeat(index, fate == Fate::Duplicate),
            }
        }
        receipt.rejected.sort_by_key(|rejection| rejection.index);
        Ok(receipt)
    }

    /// Commits, syncs and charges the items whose ids are new.
    pub(crate) async fn commit_usage(&self, items: Vec<Item>) -> Result<Vec<Fate>> {
        if items.is_empty() {
            return Ok(Vec::new());
        }
        let (reply, fates) = oneshot::channel();
        self.intake.submit(items, reply)?;
        fates.await.map_err(|_| Error::STORE_DOWN)
    }
}
