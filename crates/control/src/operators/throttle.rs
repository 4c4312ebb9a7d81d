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

    /// On an error, roll back: a refused attempt must not lengthen the wait.
    pub async fn count(&self, connection: &mut AnyConnection, now: Time) -> Result<()> {
        sqlx::query("DELETE FROM attempts WHERE expires <= $1").bind(now.0).execute(&mut *connection).await?;
        let mut wait_ms = 0;
        for Allowance { name, tries, window_ms } in &self.0 {
            let sql = "INSERT INTO attempts (name, tries, expires) VALUES ($1, 1, $2)
                       ON CONFLICT (name) DO UPDATE SET tries = attempts.tries + 1 RETURNING tries, expires";
            let (made, expires): (i64, i64) =
                sqlx::query_as(sql).bind(name).bind(now.0 + window_ms).fetch_one(&mut *connection).await?;
            if made > *tries {
                wait_ms = wait_ms.max(expires - now.0);
            }
        }
        if wait_ms > 0 { Err(Error::Throttled { retry_after: (wait_ms as u64).div_ceil(1000) }) } else { Ok(()) }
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
