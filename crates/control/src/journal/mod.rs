//! The journal: every charge is committed here before it is answered, then folded into counters and history.
//!
//! `writer` commits checks in groups from the `queue`, on SQLite by way of the `spool`. `follow` applies
//! committed batches to this node's memory, `fold` moves them into their tables, and `recover` rebuilds
//! memory from those tables and what is left.

pub mod batch;
mod fold;
mod follow;
mod pace;
mod pages;
mod queue;
mod recover;
mod scribe;
mod spool;
mod spool_file;
mod writer;

use sqlx::AnyConnection;

pub use follow::Follower;
pub use pace::Folder;
pub use queue::{Queue, Ticket};
pub use spool::{Spool, Spooled, drain_when_full};
pub use writer::write_checks;

use crate::Result;
use crate::store::{built, patiently};

/// The stream that every node's events go to, in one order.
pub const EVENTS: i64 = 0;
/// The stream of a SQLite database's one server. On PostgreSQL each process has a new one.
pub const SOLE: i64 = 1;
/// How many batches are read at once.
const READ_ROWS: usize = 128;

/// The last batch reached in each stream.
pub type Positions = std::collections::BTreeMap<i64, i64>;

pub struct Row {
    pub stream: i64,
    pub seq: i64,
    stored: Vec<u8>,
}

impl Row {
    pub fn body(&self) -> Result<Vec<u8>> {
        batch::unpack(&self.stored)
    }
}

/// The next batches after `positions`, in commit order. It moves `positions` past them.
async fn read_after(connection: &mut AnyConnection, positions: &mut Positions) -> Result<Vec<Row>> {
    if positions.is_empty() {
        return Ok(Vec::new());
    }
    // No stream can have more than the limit among the first rows overall, which bounds each index scan.
    let ranges = (0..positions.len()).map(|index| {
        let (stream, seq) = (2 * index + 1, 2 * index + 2);
        format!(
            "SELECT id FROM (SELECT id FROM journal WHERE stream = ${stream} AND seq > ${seq} ORDER BY seq LIMIT {READ_ROWS}) AS s{index}"
        )
    });
    let ranges = ranges.collect::<Vec<_>>().join(" UNION ALL ");
    let sql = format!("SELECT stream, seq, body FROM journal WHERE id IN ({ranges}) ORDER BY id LIMIT {READ_ROWS}");
    let query =
        positions.iter().fold(sqlx::query_as(built(sql)), |query, (stream, seq)| query.bind(*stream).bind(*seq));
    let rows: Vec<(i64, i64, Vec<u8>)> = patiently(query.fetch_all(connection)).await?;
    positions.extend(rows.iter().map(|(stream, seq, _)| (*stream, *seq)));
    Ok(rows.into_iter().map(|(stream, seq, stored)| Row { stream, seq, stored }).collect())
}

/// How far each stream is folded, and how far the fold in progress will take it.
async fn fold_marks(connection: &mut AnyConnection) -> Result<(Positions, Positions)> {
    let rows: Vec<(i64, i64, i64)> =
        patiently(sqlx::query_as("SELECT id, folded, folding FROM streams").fetch_all(connection)).await?;
    Ok(rows.into_iter().map(|(stream, folded, folding)| ((stream, folded), (stream, folding))).unzip())
}

/// Says whether the batch was written; it is not if its stream is gone, or already has this number.
pub async fn append(
    connection: &mut AnyConnection,
    stream: i64,
    seq: i64,
    at: weir_engine::Time,
    body: &[u8],
) -> Result<bool> {
    let sql = "INSERT INTO journal (stream, seq, at, body) SELECT id, $2, $3, $4 FROM streams WHERE id = $1
               ON CONFLICT DO NOTHING";
    Ok(sqlx::query(sql)
        .bind(stream)
        .bind(seq)
        .bind(at.0)
        .bind(batch::pack(body))
        .execute(connection)
        .await?
        .rows_affected()
        == 1)
}
