//! Bounds on guessing passwords, shared by every node.

use sqlx::AnyConnection;
use weir_engine::Time;
use weir_engine::values::{Hash, Ip, MINUTE_MS};

use super::login;
use crate::{Error, Result};

/// One attempt. It is counted before the password is looked at, so parallel guesses gain nothing.
pub(super) struct Attempt(Vec<Allowance>);

struct Allowance {
    name: String,
    tries: i64,
    window_ms: i64,
}

impl Attempt {
    /// From the address of an operator's last sign-in, other people's guesses at the account do not count.
    pub fn new(name: &str, from: Ip, is_familiar: bool) -> Self {
        // People type passwords into the name field, so the name is not kept.
        let (account, address) = (Hash::of(login(name)), from.caller());
        let mut allowances = vec![
            Allowance { name: format!("{account} {address}"), tries: 5, window_ms: MINUTE_MS },
            Allowance { name: address.to_string(), tries: 30, window_ms: 5 * MINUTE_MS },
        ];
        if !is_familiar {
            allowances.push(Allowance { name: account.to_string(), tries: 30, window_ms: 5 * MINUTE_MS });
        }
        Self(allowances)
    }

    /// Only reads, so that a flood of refused attempts takes no turns at writing from checks.
    pub async fn check(&self, connection: &mut AnyConnection, now: Time) -> Result<()> {
        let mut wait_ms = 0;
        for Allowance { name, tries, .. } in &self.0 {
            let select = sqlx::query_scalar("SELECT expires FROM attempts WHERE name = $1 AND tries >= $2");
            let expires: Option<i64> = select.bind(name).bind(tries).fetch_optional(&mut *connection).await?;
            wait_ms = wait_ms.max(expires.map_or(0, |expires| expires - now.0));
        }
        if wait_ms > 0 { Err(Error::Throttled { retry_after: (wait_ms as u64).div_ceil(1000) }) } else { Ok(()) }
    }

    /// Call it while other attempts wait. A refused attempt does not lengthen the wait.
    pub async fn count(&self, connection: &mut AnyConnection, now: Time) -> Result<()> {
        self.check(connection, now).await?;
        sqlx::query("DELETE FROM attempts WHERE expires <= $1").bind(now.0).execute(&mut *connection).await?;
        for Allowance { name, window_ms, .. } in &self.0 {
            let sql = "INSERT INTO attempts (name, tries, expires) VALUES ($1, 1, $2)
                       ON CONFLICT (name) DO UPDATE SET tries = attempts.tries + 1";
            sqlx::query(sql).bind(name).bind(now.0 + window_ms).execute(&mut *connection).await?;
        }
        Ok(())
    }

    /// The right password costs nothing.
    pub async fn refund(&self, connection: &mut AnyConnection) -> Result<()> {
        for Allowance { name, .. } in &self.0 {
            let refund = sqlx::query("UPDATE attempts SET tries = tries - 1 WHERE name = $1 AND tries > 0");
            refund.bind(name).execute(&mut *connection).await?;
        }
        Ok(())
    }
}
