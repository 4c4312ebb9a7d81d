//! The `counters` table: one row holds the counters of every client in a slot.

use std::ops::Range;

use sqlx::AnyConnection;
use weir_engine::counters::Applied;
use weir_engine::ledger::Slot;
use weir_engine::{Counters, Record, Text};

use crate::store::Writer;
use crate::{Error, Result};

/// A run of rows as they were read.
pub struct Stored(Vec<(i64, Vec<u8>)>);

impl Stored {
    pub fn decode(&self, slot: usize) -> Result<Slot> {
        let Some((_, body)) = self.0.iter().find(|(other, _)| *other == slot as i64) else {
            return Ok(Slot::default());
        };
        let clients: Vec<(Text, Box<Counters>)> =
            postcard::from_bytes(body).map_err(|cause| Error::damaged("counters", cause))?;
        Ok(clients.into_iter().collect())
    }
}

pub async fn read(connection: &mut AnyConnection, slots: Range<usize>) -> Result<Stored> {
    let query = sqlx::query_as("SELECT slot, body FROM counters WHERE slot >= $1 AND slot < $2");
    Ok(Stored(query.bind(slots.start as i64).bind(slots.end as i64).fetch_all(connection).await?))
}

pub async fn write(writer: &mut Writer, pages: &[(i64, Vec<u8>)]) -> Result<()> {
    let (head, tail) = ("INSERT INTO counters (slot, body)", "ON CONFLICT (slot) DO UPDATE SET body = excluded.body");
    writer.insert(head, tail, pages, |row, (slot, body)| _ = row.value(*slot).value(&body[..])).await.map(drop)
}

/// Charges a record to its client, if it is one that charges.
pub fn apply(slot: &mut Slot, record: &Record) -> Applied {
    if !record.is_charged() {
        return Applied::nothing(&record.charge);
    }
    record.apply(slot.entry(record.client.clone()).or_default())
}

pub fn encode(slot: &Slot) -> Vec<u8> {
    postcard::to_allocvec(&slot.iter().collect::<Vec<_>>()).expect("counters always encode")
}
