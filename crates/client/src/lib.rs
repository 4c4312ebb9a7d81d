//! Puts Weir in front of a Rust backend.
//!
//! [`Weir::builder`] makes a handle that either asks Weir about each call ([`Builder::remote`]) or decides
//! in this process ([`Builder::local`]). [`Weir::layer`] turns it into a tower layer for axum, and each
//! handler behind that gets a [`Pass`] for reporting what its call cost.

mod builder;
mod health;
mod layer;
mod link;
mod local;
mod outbox;
mod pass;
mod remote;
mod tally;

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::DropGuard;
pub use weir_engine::check::{HoldRequest, Mcp};
pub use weir_engine::{Check, Decision, Invalid, Reason, Time, Usd};

pub use builder::{Builder, WhenDown};
pub use layer::{Limited, WeirLayer};
pub use local::Local;
pub use pass::{Cost, Pass};

const SHUTDOWN_WAIT: Duration = Duration::from_secs(5);
const SHUTDOWN_RETRY: Duration = Duration::from_millis(100);

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// The check or a setting is wrong. Trying again will not help.
    #[error(transparent)]
    Invalid(#[from] Invalid),
    /// Weir did not decide.
    #[error("Weir is unavailable: {0}")]
    Down(String),
}

/// A handle on Weir; cheap to clone. Its background tasks end with the last clone.
#[derive(Clone)]
pub struct Weir(Arc<Shared>);

struct Shared {
    settings: builder::Settings,
    decider: Decider,
    outbox: Arc<outbox::Outbox>,
    _tasks: DropGuard,
}

enum Decider {
    Remote(remote::Batcher),
    Local(Arc<local::Limiter>),
}

impl Weir {
    /// `token` is a backend token.
    pub fn builder(url: impl Into<String>, token: impl Into<String>) -> Builder {
        Builder::new(url.into(), token.into())
    }

    /// Decides a call, and charges it if it is allowed. Under [`WhenDown::Allow`] the only error is a bad check.
    pub async fn check(&self, check: &Check) -> Result<Decision, Error> {
        let settings = &self.0.settings;
        match &self.0.decider {
            Decider::Remote(batcher) => settings.when_down.settle(batcher.check(check, settings.timeout).await),
            Decider::Local(limiter) => {
                limiter.wait_for_policy(settings.timeout).await;
                limiter.check(check)
            }
        }
    }

    /// Sends all usage so far, once. What is not acknowledged stays in the buffer.
    pub async fn flush(&self) -> Result<(), Error> {
        self.0.outbox.flush().await
    }

    /// Flushes, retrying for up to five seconds. Call it once the server has finished its last request.
    pub async fn shutdown(&self) -> Result<(), Error> {
        let retries = async {
            while self.flush().await.is_err() {
                tokio::time::sleep(SHUTDOWN_RETRY).await;
            }
        };
        let unsent = |_| Error::Down(format!("{} usage events were not sent", self.unsent_events()));
        tokio::time::timeout(SHUTDOWN_WAIT, retries).await.map_err(unsent)
    }

    /// How many usage events are in the buffer.
    pub fn unsent_events(&self) -> usize {
        self.0.outbox.waiting()
    }

    /// How many reports were lost, because the buffer was full or Weir rejected them.
    pub fn lost_events(&self) -> u64 {
        self.0.outbox.lost()
    }
}
