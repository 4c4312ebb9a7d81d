//! Whether one kind of request to Weir has been failing, and for how long.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

pub struct Health {
    job: &'static str,
    grace: Duration,
    failing_since: Mutex<Option<Instant>>,
    is_down: AtomicBool,
}

impl Health {
    pub fn new(job: &'static str, grace: Duration) -> Self {
        Self { job, grace, failing_since: Mutex::default(), is_down: AtomicBool::new(false) }
    }

    pub fn succeeded(&self) {
        let mut since = self.failing_since.lock();
        if since.take().is_some() {
            tracing::info!("{} works again", self.job);
        }
        self.is_down.store(false, Relaxed);
    }

    /// Logs one line for an outage, not one for every try.
    pub fn failed(&self, cause: &dyn std::fmt::Display) {
        let mut since = self.failing_since.lock();
        if since.is_none() {
            tracing::warn!(%cause, "{} failed", self.job);
        }
        self.is_down.store(since.get_or_insert_with(Instant::now).elapsed() >= self.grace, Relaxed);
    }

    /// Failures have gone on for longer than the grace.
    pub fn is_down(&self) -> bool {
        self.is_down.load(Relaxed)
    }
}
