//! Passwords: hashing, signing in and changing them.

use std::sync::Arc;

use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use serde::Deserialize;
use serde_json::json;
use sqlx::AnyConnection;
use tokio::sync::{Semaphore, SemaphorePermit};
use weir_engine::values::{Ip, Secret, check_id};

use super::throttle::Attempt;
use super::{By, NewSession, Operator, Session, accounts, sessions};
use crate::audit::Act;
use crate::store::Writer;
use crate::{Actor, Control, Error, Intent, Result};

pub const MIN_PASSWORD_CHARS: usize = 12;
const MAX_PASSWORD_BYTES: usize = 1024;
/// Each hash takes 19 MiB and a core, which checks need more.
const MAX_HASHING: usize = 2;
const MAX_SIGNING_IN: usize = 64;

#[derive(Clone, Debug, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SignIn {
    pub name: String,
    pub password: Secret,
}

#[derive(Clone, Debug, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PasswordChange {
    pub current_password: Secret,
    pub password: Secret,
}

pub(crate) struct Hasher {
    hashing: Arc<Semaphore>,
    signing_in: Semaphore,
}

impl Default for Hasher {
    fn default() -> Self {
        Self { hashing: Arc::new(Semaphore::new(MAX_HASHING)), signing_in: Semaphore::new(MAX_SIGNING_IN) }
    }
}

impl Hasher {
    /// Whoever may wait for a turn at hashing holds one, which bounds that queue.
    fn place(&self) -> Result<SemaphorePermit<'_>> {
        self.signing_in.try_acquire().map_err(|_| Error::OVERLOADED)
    }

    async fn run<T: Send + 'static>(&self, job: impl FnOnce() -> T + Send + 'static) -> Result<T> {
        let turn = self.hashing.clone().acquire_owned().await;
        // The thread holds the turn, since it runs on when the caller hangs up.
        let done = tokio::task::spawn_blocking(move || (job(), turn).0).await;
        done.map_err(|cause| Error::Internal(cause.to_string()))
    }

    /// Checks a new password, and hashes it.
    pub(super) async fn hash(&self, password: Secret) -> Result<String> {
        if password.expose().chars().count() < MIN_PASSWORD_CHARS {
            return Err(Error::invalid("password", format!("must be {MIN_PASSWORD_CHARS} characters or more")));
        }
        check_length("password", &password)?;
        let _place = self.place()?;
        self.run(move || hash(&password)).await?
    }

    /// Takes as long with no stored hash as with one.
    async fn verify(&self, password: Secret, stored: String) -> Result<bool> {
        self.run(move || match PasswordHash::new(&stored) {
            Ok(stored) => Argon2::default().verify_password(password.expose().as_bytes(), &stored).is_ok(),
            Err(_) => (std::hint::black_box(hash(&password)), false).1,
        })
        .await
    }
}

fn check_length(field: &str, password: &Secret) -> Result<()> {
    if password.expose().len() > MAX_PASSWORD_BYTES {
        return Err(Error::invalid(field, format!("is longer than {MAX_PASSWORD_BYTES} bytes")));
    }
    Ok(())
}

fn hash(password: &Secret) -> Result<String> {
    let hashed: Result<PasswordHash, _> = Argon2::default().hash_password(password.expose().as_bytes());
    hashed.map(|hash| hash.to_string()).map_err(|cause| Error::Internal(format!("cannot hash a password: {cause}")))
}

/// Stores a hash, and ends everything that the old password opened.
pub(super) async fn set(connection: &mut AnyConnection, operator: i64, hash: &str) -> Result<()> {
    sessions::shut_out(connection, operator).await?;
    sqlx::query("UPDATE operators SET password = $2 WHERE id = $1")
        .bind(operator)
        .bind(hash)
        .execute(connection)
        .await?;
    Ok(())
}

impl Control {
    pub async fn sign_in(&self, given: SignIn, from: Ip) -> Result<NewSession> {
        check_length("password", &given.password)?;
        let proven = self.prove(&given.name, given.password, from).await?;
        let (writer, operator) = proven.ok_or_else(|| Error::invalid("password", "the name or password is wrong"))?;
        self.admit(writer, operator, from, "operator.signed_in").await
    }

    /// Ends all of the operator's sessions, and begins a new one.
    pub async fn change_password(&self, session: &Session, change: PasswordChange, from: Ip) -> Result<NewSession> {
        check_length("current_password", &change.current_password)?;
        let hash = self.hasher.hash(change.password).await?;
        let proven = self.prove(&session.operator.name, change.current_password, from).await?;
        let (mut writer, operator) = proven.ok_or_else(|| Error::invalid("current_password", "is wrong"))?;
        set(&mut writer, operator.id, &hash).await?;
        self.admit(writer, operator, from, "operator.password_changed").await
    }

    /// If the password is right: its operator, and a transaction in which it still is.
    async fn prove(&self, name: &str, password: Secret, from: Ip) -> Result<Option<(Writer, Operator)>> {
        check_id("name", name)?;
        let _place = self.hasher.place()?;
        let mut reader = self.store.read().acquire().await?;
        let account = accounts(&mut reader, By::Name(name)).await?.pop();
        let is_familiar = account.as_ref().is_some_and(|known| known.signed_in_from == from.caller().to_string());
        let attempt = Attempt::new(name, from, is_familiar);
        attempt.check(&mut reader, self.now()).await?;
        drop(reader);
        let mut writer = self.begin_change().await?;
        attempt.count(&mut writer, self.now()).await?;
        writer.commit().await?;

        let stored = account.as_ref().map(|account| account.password.clone()).unwrap_or_default();
        if !self.hasher.verify(password, stored.clone()).await? {
            account.inspect(|account| self.audit_wrong_password(&account.operator, from));
            return Ok(None);
        }
        let mut writer = self.begin_change().await?;
        attempt.refund(&mut writer).await?;
        let unchanged = accounts(&mut writer, By::Name(name)).await?.pop().filter(|now| now.password == stored);
        Ok(unchanged.map(|account| (writer, account.operator)))
    }

    /// In the background, so that the answer's delay does not tell which names exist.
    fn audit_wrong_password(&self, operator: &Operator, from: Ip) {
        let (control, act) =
            (self.clone(), Act { after: json!({"from": from}), ..operator.act("operator.wrong_password") });
        self.tasks.spawn(async move {
            let write = async {
                control.conclude(control.begin_change().await?, &Actor::system(), &Intent::default(), act).await
            };
            if let Err(cause) = write.await {
                tracing::warn!(%cause, "cannot audit a wrong password");
            }
        });
    }
}
