//! The `hackathons` table.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::AnyConnection;
use weir_engine::values::LiftId;
use weir_engine::{Time, Usd};

use crate::{Error, Result};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Stored {
    pub sponsor: String,
    pub starts: Time,
    pub ends: Time,
    pub zone: Option<String>,
    /// Both as they were first given.
    pub budget_usd: Usd,
    pub team_cap_usd: Usd,
    pub lift: Option<LiftId>,
    pub invitation: Option<i64>,
    /// By id, so that each counts once. The pot's are grants, which have ids of their own.
    pub team_top_ups: BTreeMap<String, TeamTopUp>,
}

impl Stored {
    /// One that was ended before its start has ended too.
    pub fn has_ended(&self, now: Time) -> bool {
        self.ends <= now.max(self.starts)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct TeamTopUp {
    pub team: String,
    pub usd: Usd,
}

#[derive(sqlx::FromRow)]
pub(super) struct Row {
    pub client: String,
    body: String,
}

impl Row {
    pub fn parse(&self) -> Result<Stored> {
        serde_json::from_str(&self.body).map_err(|cause| Error::damaged("an event", cause))
    }
}

pub(crate) async fn find(connection: &mut AnyConnection, client: &str) -> Result<Option<Stored>> {
    // PostgreSQL fails on a zero byte, which no id holds.
    if client.contains('\0') {
        return Ok(None);
    }
    let select = sqlx::query_as("SELECT client, body FROM hackathons WHERE client = $1").bind(client);
    let row: Option<Row> = select.fetch_optional(connection).await?;
    row.map(|row| row.parse()).transpose()
}

pub(super) async fn require(connection: &mut AnyConnection, client: &str) -> Result<Stored> {
    find(connection, client).await?.ok_or(Error::NotFound("event"))
}

pub(super) async fn all(connection: &mut AnyConnection) -> Result<Vec<Row>> {
    Ok(sqlx::query_as("SELECT client, body FROM hackathons").fetch_all(connection).await?)
}

/// Those whose budgets may not have been granted yet.
pub(super) async fn unfunded(connection: &mut AnyConnection) -> Result<Vec<Row>> {
    Ok(sqlx::query_as("SELECT client, body FROM hackathons WHERE funded = 0").fetch_all(connection).await?)
}

pub(super) async fn save(transaction: &mut AnyConnection, client: &str, stored: &Stored) -> Result<()> {
    let sql = "INSERT INTO hackathons (client, body) VALUES ($1, $2)
               ON CONFLICT (client) DO UPDATE SET body = excluded.body";
    sqlx::query(sql).bind(client).bind(json!(stored).to_string()).execute(transaction).await?;
    Ok(())
}

pub(super) async fn mark_funded(transaction: &mut AnyConnection, client: &str) -> Result<()> {
    sqlx::query("UPDATE hackathons SET funded = 1 WHERE client = $1").bind(client).execute(transaction).await?;
    Ok(())
}
