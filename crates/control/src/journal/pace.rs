//! When to fold, and how much of a fold to do before checks get their turn.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::upkeep::Coalesced;

/// Upkeep folds no more often than this, and at least this often.
const INTERVAL: Range<Duration> = Duration::from_secs(5)..Duration::from_secs(60);
/// Between those bounds, folding rests this many times as long as it worked.
const REST: u32 = 30;
/// A round holds its batches in memory, so it begins sooner when there are this many bytes of them.
const ROUND_BYTES: usize = 64 << 20;
/// It also rewrites each active client, so with many of them it may hold more.
const ROUND_BYTES_PER_CALLER: usize = 256;
/// A turn applies at least this much of the journal.
const TURN_BYTES: usize = 8 << 10;
/// And this many times what was committed while it waited, so that no load outruns it.
const LEAD: usize = 3;

pub struct Folder {
    pub(super) running: Coalesced,
    /// When the last round ended, and how long it took.
    last: Mutex<(Instant, Duration)>,
    /// What has been committed since it began.
    unfolded_bytes: AtomicUsize,
}

impl Default for Folder {
    fn default() -> Self {
        let last = Mutex::new((Instant::now(), Duration::ZERO));
        Self { running: Coalesced::default(), last, unfolded_bytes: AtomicUsize::new(0) }
    }
}

impl Folder {
    pub(super) fn is_cheap(&self) -> bool {
        let (ended, took) = *self.last.lock();
        (took < Duration::from_millis(50) || ended.elapsed() > took * REST) && self.running.is_idle()
    }

    pub(super) fn is_due(&self, callers: impl FnOnce() -> usize) -> bool {
        let ((ended, took), bytes) = (*self.last.lock(), self.unfolded_bytes.load(Relaxed));
        ended.elapsed() >= (took * REST).clamp(INTERVAL.start, INTERVAL.end)
            || (bytes >= ROUND_BYTES && bytes >= ROUND_BYTES_PER_CALLER * callers())
    }

    pub(super) fn note_unfolded(&self, bytes: usize) {
        self.unfolded_bytes.fetch_add(bytes, Relaxed);
    }

    pub(super) fn note_begun(&self) {
        self.unfolded_bytes.store(0, Relaxed);
    }

    pub(super) fn note_ended(&self, took: Duration) {
        *self.last.lock() = (Instant::now(), took);
    }

    pub(super) fn turns(&self) -> Turns<'_> {
        Turns { committed: &self.unfolded_bytes, left: TURN_BYTES }
    }
}

pub(super) struct Turns<'a> {
    committed: &'a AtomicUsize,
    left: usize,
}

impl Turns<'_> {
    pub async fn after(&mut self, bytes: usize) {
        self.left = self.left.saturating_sub(bytes);
        if self.left == 0 {
            let before = self.committed.load(Relaxed);
            tokio::task::yield_now().await;
            self.left = TURN_BYTES.max(LEAD * self.committed.load(Relaxed).saturating_sub(before));
        }
    }
}
