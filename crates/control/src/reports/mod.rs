//! Month end: what to bill, and where the money went.

mod billing;
mod spend;

use std::borrow::Cow;
use std::time::Instant;

pub use billing::{Bill, BillLine, BillQuery};
pub use spend::{SpendLine, SpendQuery, SpendReport};
use weir_engine::ledger::SLOTS;

use crate::history::{Line, Query};
use crate::{Actor, Control, Result};

const SLOTS_PER_READ: usize = 128;
/// On a service this busy, a report rests this many times as long as it worked.
const BUSY_CHECKS_PER_SECOND: f64 = 10_000.0;
const REST: u32 = 6;

#[derive(Clone, Copy, Debug, PartialEq, serde::Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Json,
    Csv,
}

impl Control {
    /// Reads a query that is grouped by client in many short reads, none of which splits a client.
    async fn each_page(&self, actor: &Actor, query: Query, mut take: impl FnMut(Vec<Line>)) -> Result<()> {
        if query.client.is_some() {
            take(self.history(actor, &query).await?);
            return Ok(());
        }
        let checks = || self.totals(&Actor::system()).map(|totals| totals.allowed_checks);
        for first in (0..SLOTS).step_by(SLOTS_PER_READ) {
            let (started, checks_before) = (Instant::now(), checks()?);
            take(self.history(actor, &Query { slots: Some(first..first + SLOTS_PER_READ), ..query.clone() }).await?);
            let took = started.elapsed();
            if (checks()? - checks_before) as f64 > BUSY_CHECKS_PER_SECOND * took.as_secs_f64().max(0.01) {
                tokio::time::sleep(REST * took).await;
            }
        }
        Ok(())
    }
}

fn to_csv<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> Vec<u8> {
    let mut writer = csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(Vec::new());
    for row in std::iter::once(header.map(String::from)).chain(rows) {
        writer.write_record(row.iter().map(|cell| as_text(cell).into_owned())).expect("memory takes every write");
    }
    writer.into_inner().expect("memory takes every write")
}

/// Keeps a spreadsheet from running a cell as a formula. No figure of ours is negative, so none is touched.
fn as_text(cell: &str) -> Cow<'_, str> {
    if cell.starts_with(['\t', '\r', '\n']) || cell.trim_start().starts_with(['=', '+', '-', '@']) {
        format!("'{cell}").into()
    } else {
        cell.into()
    }
}
