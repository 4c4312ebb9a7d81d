//! Month end: what to bill, and where the money went.

mod billing;
mod sheet;
mod spend;

use std::time::Instant;

pub use billing::{Bill, BillLine, BillQuery};
pub use spend::{SpendLine, SpendQuery, SpendReport};

use crate::{Actor, Control, Result};

/// On a service this busy, a report rests this many times as long as it worked.
const BUSY_CHECKS_PER_SECOND: f64 = 10_000.0;
const REST: u32 = 12;

#[derive(Clone, Copy, Debug, PartialEq, serde::Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Json,
    Csv,
}

impl Control {
    /// Does one step of a long report, and then leaves a busy service to its checks for a while.
    async fn paced<T>(&self, step: impl Future<Output = Result<T>>) -> Result<T> {
        let checks = || self.totals(&Actor::system()).map(|totals| totals.allowed_checks);
        let (started, checks_before) = (Instant::now(), checks()?);
        let done = step.await?;
        let took = started.elapsed();
        if (checks()? - checks_before) as f64 > BUSY_CHECKS_PER_SECOND * took.as_secs_f64().max(0.002) {
            tokio::time::sleep(REST * took).await;
        }
        Ok(done)
    }
}
