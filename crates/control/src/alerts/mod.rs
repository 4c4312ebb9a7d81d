//! Alerts: what is worth telling (`watch`, `spikes`), telling it once (`raise`), and sending it on (`outbox`).

mod message;
mod outbox;
mod raise;
mod spikes;
mod watch;
mod webhooks;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use weir_engine::Time;
use weir_engine::values::DAY_MS;

pub use outbox::{Delivery, DeliveryQuery, DeliveryState};
pub use webhooks::{WebhookFormat, WebhookRequest, WebhookView};

use crate::page::{Page, page_size};
use crate::{Actor, Control, Error, Intent, Need, Result};

/// Longer than any period, or an alert would be raised again within its own.
const KEPT_MS: i64 = 100 * DAY_MS;
const DELIVERIES_KEPT_MS: i64 = 30 * DAY_MS;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum AlertKind {
    ServiceBudget,
    Budget,
    Quota,
    SpendSpike,
    UnpricedModel,
    SilentSource,
    LiftEnding,
    NewRequest,
}

impl AlertKind {
    pub const ALL: [Self; 8] = [
        Self::ServiceBudget,
        Self::Budget,
        Self::Quota,
        Self::SpendSpike,
        Self::UnpricedModel,
        Self::SilentSource,
        Self::LiftEnding,
        Self::NewRequest,
    ];

    pub fn as_str(self) -> &'static str {
        [
            "service_budget",
            "budget",
            "quota",
            "spend_spike",
            "unpriced_model",
            "silent_source",
            "lift_ending",
            "new_request",
        ][self as usize]
    }
}

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct Alert {
    pub id: i64,
    pub at: Time,
    pub kind: AlertKind,
    /// Calls are being refused, or money is going fast.
    pub urgent: bool,
    pub title: String,
    pub detail: String,
    pub client: Option<String>,
    /// The page of the dashboard to act from.
    pub link: String,
    pub seen: bool,
}

#[derive(Clone, Debug, Default, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default, deny_unknown_fields)]
pub struct AlertQuery {
    pub kind: Option<AlertKind>,
    /// Only those that nobody has marked as seen.
    pub unseen: bool,
    pub offset: u32,
    pub limit: Option<usize>,
}

/// The alerts to mark as seen, by id, both ends included.
#[derive(Clone, Debug, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Seen {
    #[serde(default)]
    pub from: i64,
    pub through: i64,
}

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct Marked {
    pub marked: u64,
}

impl Control {
    pub(crate) fn start_alerting(&self) {
        let seconds = Duration::from_secs;
        let stirred = parking_lot::Mutex::new(self.stirred.subscribe());
        self.every("watching budgets", seconds(1), move |control| {
            let clients = watch::drain(&mut stirred.lock());
            async move { control.watch_limits(clients).await }
        });
        self.every("watching the service", seconds(5), |control| async move { control.watch_service().await });
        self.every("watching every client", seconds(30), |control| async move { control.watch_everyone().await });
        self.every("sending webhooks", seconds(1), |control| async move { control.deliver_webhooks().await });
        self.every("forgetting alerts", seconds(3600), |control| async move { control.forget_alerts().await });
    }

    /// Looks at everything once, as upkeep does by turns.
    pub async fn raise_alerts(&self) -> Result<()> {
        self.fold().await?;
        self.sync_policy().await?;
        self.watch_limits(Vec::new()).await?;
        self.watch_service().await?;
        self.watch_everyone().await
    }

    /// Newest first.
    pub async fn alerts(&self, actor: &Actor, asked: &AlertQuery) -> Result<Page<Alert>> {
        actor.require(Need::View)?;
        let kind = asked.kind.map(|kind| format!(" AND kind = '{}'", kind.as_str())).unwrap_or_default();
        let rows = format!("FROM alerts WHERE {}{kind}", if asked.unseen { "seen = 0" } else { "id > 0" });
        let count = sqlx::query_scalar(crate::store::built(format!("SELECT COUNT(*) {rows}")));
        let total: i64 = count.fetch_one(self.store.read()).await?;
        let sql = format!(
            "SELECT id, at, kind, urgent, title, detail, client, path, seen {rows} ORDER BY id DESC LIMIT $1 OFFSET $2"
        );
        let query = sqlx::query_as(crate::store::built(sql)).bind(page_size(asked.limit)? as i64);
        type Row = (i64, i64, String, i64, String, String, String, String, i64);
        let rows: Vec<Row> = query.bind(i64::from(asked.offset)).fetch_all(self.store.read()).await?;
        let alert = |(id, at, kind, urgent, title, detail, client, path, seen): Row| {
            let kind = serde_json::from_value(kind.into()).map_err(|cause| Error::damaged("an alert", cause))?;
            let (client, link) = (Some(client).filter(|client| !client.is_empty()), self.config().link(&path));
            Ok(Alert { id, at: Time(at), kind, urgent: urgent != 0, title, detail, client, link, seen: seen != 0 })
        };
        Ok(Page { items: rows.into_iter().map(alert).collect::<Result<_>>()?, total: total as usize })
    }

    /// For all operators at once: an alert is seen when someone has it in hand.
    pub async fn mark_alerts_seen(&self, actor: &Actor, intent: &Intent, seen: Seen) -> Result<Marked> {
        actor.require(Need::Operate)?;
        let mut writer = self.store.write().await?;
        let query = sqlx::query("UPDATE alerts SET seen = 1 WHERE seen = 0 AND id >= $1 AND id <= $2");
        let marked = query.bind(seen.from).bind(seen.through).execute(&mut *writer).await?.rows_affected();
        if !intent.dry_run {
            writer.commit().await?;
        }
        Ok(Marked { marked })
    }

    pub async fn forget_alerts(&self) -> Result<()> {
        let (mut writer, now) = (self.store.upkeep.begin().await?, self.now());
        sqlx::query("DELETE FROM alerts WHERE at < $1").bind((now - KEPT_MS).0).execute(&mut *writer).await?;
        let query = sqlx::query("DELETE FROM deliveries WHERE created < $1").bind((now - DELIVERIES_KEPT_MS).0);
        query.execute(&mut *writer).await?;
        writer.commit().await
    }
}
