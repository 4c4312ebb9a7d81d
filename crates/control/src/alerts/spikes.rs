//! Spend that is far above what is usual, for one client or for the service.

use weir_engine::values::{DAY_MS, HOUR_MS, MINUTE_MS};
use weir_engine::{Time, Usd};

use super::AlertKind;
use super::message::{called, dollars, spend_path};
use super::raise::Finding;
use crate::history::{Dimension, Query, Rank, Series};
use crate::{Actor, Control, Result};

const WINDOW_MS: i64 = 15 * MINUTE_MS;
/// Less than this in the window is never a spike.
const LEAST: Usd = Usd::dollars(2);
/// How many times the pace of the busiest hour in the day before.
const FACTOR: u64 = 3;
const TOP_SPENDERS: usize = 20;

impl Control {
    /// The service as a whole is named only when no single client is.
    pub(super) async fn spikes(&self) -> Result<Vec<Finding>> {
        let (system, to) = (Actor::system(), self.now().floor(MINUTE_MS) + MINUTE_MS);
        let recent = Query::new(Series::Minutes, to - WINDOW_MS, to);
        let total = self.history_total(&system, &recent).await?.usd;
        if total < LEAST {
            return Ok(Vec::new());
        }
        let top = Query { rank: Some(Rank::Usd), limit: Some(TOP_SPENDERS), ..recent.grouped([Dimension::Client]) };
        let mut findings = Vec::new();
        for line in self.history(&system, &top).await? {
            findings.extend(self.spike(Some(line.client), line.figures.usd, to).await?);
        }
        if findings.is_empty() {
            findings.extend(self.spike(None, total, to).await?);
        }
        Ok(findings)
    }

    async fn spike(&self, client: Option<String>, spent: Usd, to: Time) -> Result<Option<Finding>> {
        if spent < LEAST {
            return Ok(None);
        }
        let hour = (to - WINDOW_MS).floor(HOUR_MS);
        let before = Query { client: client.clone(), by_time: true, ..Query::new(Series::Hours, hour - DAY_MS, hour) };
        let hours = self.history(&Actor::system(), &before).await?;
        let busiest = hours.iter().map(|line| line.figures.usd).max().unwrap_or_default();
        if spent.0.saturating_mul((HOUR_MS / WINDOW_MS) as u64) < busiest.0.saturating_mul(FACTOR) {
            return Ok(None);
        }
        let who = client.as_ref().map_or("The service".into(), |client| called(&self.policy(), client));
        let title = format!("{who} spent {} in 15 minutes", dollars(spent));
        let detail = format!("Its busiest hour in the day before cost {}.", dollars(busiest));
        let client = client.unwrap_or_default();
        // The link runs on past now, to show whether the spike has ended by the time it is opened.
        let (cause, path) = (format!("{}/{client}", hour.0), spend_path(&client, hour - HOUR_MS, hour + 3 * HOUR_MS));
        Ok(Some(Finding { urgent: true, client, ..Finding::new(AlertKind::SpendSpike, cause, title, detail, path) }))
    }
}
