//! Events on their way to the meter, in batches. No caller waits for one, and none is dropped.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, SetOnce};
use tokio::time::{sleep, timeout};
use weir_engine::Event;
use weir_meter::{MAX_EVENTS, Meter};

const SOURCE: &str = "gateway";
const RETRY: Duration = Duration::from_millis(500);

#[derive(Default)]
struct Batch {
    events: Vec<Event>,
    recorded: Arc<SetOnce<()>>,
}

impl Batch {
    fn has_events_of(&self, client: Option<&str>) -> bool {
        self.events.iter().any(|event| client.is_none() || event.client.as_deref() == client)
    }
}

#[derive(Default)]
struct Batches {
    open: Batch,
    sending: Option<Arc<Batch>>,
}

/// Is told of each event that the meter rejects: its source, and the cause.
pub type OnRejection = dyn Fn(&str, &str) + Send + Sync;

pub struct Outbox {
    /// How long the next batch is given to fill after a commit, unless somebody waits for it.
    rest: Duration,
    on_rejection: Arc<OnRejection>,
    batches: Mutex<Batches>,
    /// The events that are not yet recorded.
    waiting: AtomicUsize,
    max_waiting: usize,
    has_events: Notify,
    is_awaited: Notify,
}

impl Outbox {
    pub fn new(rest: Duration, max_waiting: usize, on_rejection: Arc<OnRejection>) -> Self {
        Self {
            rest,
            on_rejection,
            batches: Mutex::default(),
            waiting: AtomicUsize::new(0),
            max_waiting,
            has_events: Notify::new(),
            is_awaited: Notify::new(),
        }
    }

    /// No call should begin while it is. It still takes the events of those that have.
    pub fn is_full(&self) -> bool {
        self.waiting.load(Relaxed) >= self.max_waiting
    }

    pub fn push(&self, event: Event) {
        let waiting = self.waiting.fetch_add(1, Relaxed) + 1;
        if waiting == self.max_waiting {
            tracing::warn!(waiting, "the gateway refuses charged calls until the store takes the events that wait");
        }
        let events = &mut self.batches.lock().open.events;
        if events.is_empty() {
            self.has_events.notify_one();
        }
        events.push(event);
    }

    /// Waits until what is here now, of one client or of all, is recorded. False if there is nothing.
    pub async fn flush(&self, client: Option<&str>) -> bool {
        let recorded = {
            let batches = self.batches.lock();
            let mut newest_first = std::iter::once(&batches.open).chain(batches.sending.as_deref());
            newest_first.find(|batch| batch.has_events_of(client)).map(|batch| batch.recorded.clone())
        };
        let Some(recorded) = recorded else { return false };
        self.is_awaited.notify_one();
        recorded.wait().await;
        true
    }

    pub async fn run(&self, meter: &Meter) {
        loop {
            self.has_events.notified().await;
            let batch = self.seal();
            for events in batch.events.chunks(MAX_EVENTS) {
                self.send(meter, events).await;
                self.waiting.fetch_sub(events.len(), Relaxed);
            }
            self.batches.lock().sending = None;
            let _ = batch.recorded.set(());
            drop(batch);
            let _ = timeout(self.rest, self.is_awaited.notified()).await;
        }
    }

    fn seal(&self) -> Arc<Batch> {
        let mut batches = self.batches.lock();
        let batch = Arc::new(std::mem::take(&mut batches.open));
        batches.sending = Some(batch.clone());
        batch
    }

    /// Tries until the meter answers. An event's id makes a second try harmless.
    async fn send(&self, meter: &Meter, events: &[Event]) {
        let receipt = loop {
            match meter.report(events.iter().cloned().map(Ok).collect(), SOURCE).await {
                Ok(receipt) => break receipt,
                // The meter logs its own outages.
                Err(_) => sleep(RETRY).await,
            }
        };
        for rejection in &receipt.rejected {
            (self.on_rejection)(SOURCE, &rejection.error);
            // Usage that cannot be read must not make a call free. Without it, the event charges the hold.
            let event = &events[rejection.index];
            if event.usage.is_some() {
                self.push(Event { usage: None, estimated: false, ..event.clone() });
            }
        }
    }
}
