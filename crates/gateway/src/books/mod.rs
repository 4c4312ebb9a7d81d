//! What the meter is told of calls after their checks: that they are still running, and how they ended.

mod call;
mod outbox;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use hashbrown::HashMap;
use parking_lot::Mutex;
use weir_engine::values::{Ip, KeyId};
use weir_engine::{Event, Span, Text, Time};
use weir_meter::Meter;

pub use call::{Call, Ending, Reader, Seen};
pub use outbox::OnRejection;

use crate::config::Bounds;
use crate::outlast::Leftovers;
use crate::room::Room;
use outbox::Outbox;

/// Short, because after a crash a hold weighs on its limits until it lapses.
pub const HOLD_SECONDS: u32 = 60;
const RENEW_AFTER: Span = Span::seconds(20);
const RENEWAL_ROUND: Duration = Duration::from_secs(5);
/// A commit costs as much as dozens of events.
const SETTLEMENTS_REST: Duration = Duration::from_millis(15);
/// A caller that keeps earning refunds must not keep history folding.
const CORRECTIONS_REST: Duration = Duration::from_millis(250);
/// The longest that a call waits for its client's earlier calls to be recorded.
const CATCH_UP: Duration = Duration::from_secs(1);

pub struct Books {
    pub meter: Meter,
    pub leftovers: Leftovers,
    /// For the long answers that are read whole.
    pub answer_room: Room,
    /// The calls that have holds, by their numbers.
    running: Mutex<HashMap<u64, Running>>,
    settlements: Outbox,
    /// Apart from settlements, because they wait for history to be folded.
    corrections: Outbox,
    /// With a number, makes an event's id.
    node: u64,
    numbers: AtomicU64,
}

/// What every event of a call names.
#[derive(Clone)]
struct Names {
    client: Text,
    key_id: Option<KeyId>,
    user: Option<Text>,
    ip: Option<Ip>,
    tool: Option<Text>,
    hold: Option<Text>,
}

struct Running {
    names: Names,
    renewed: Time,
}

impl Books {
    pub fn open(meter: Meter, bounds: Bounds, on_rejection: Arc<OnRejection>) -> Arc<Self> {
        let books = Arc::new(Self {
            meter,
            leftovers: Leftovers::new(),
            answer_room: Room::new(bounds.answer_bytes),
            running: Mutex::default(),
            settlements: Outbox::new(SETTLEMENTS_REST, bounds.waiting_events, on_rejection.clone()),
            corrections: Outbox::new(CORRECTIONS_REST, bounds.waiting_events, on_rejection),
            node: fastrand::u64(..),
            numbers: AtomicU64::new(0),
        });
        let own = books.clone();
        books.meter.tasks().spawn_until_closed("recording the gateway's calls", async move {
            let renew = async {
                loop {
                    tokio::time::sleep(RENEWAL_ROUND).await;
                    own.renew_holds();
                    // Or renewals would pile up for as long as the store is away.
                    own.settlements.flush(None).await;
                }
            };
            tokio::join!(own.settlements.run(&own.meter), own.corrections.run(&own.meter), renew);
        });
        books
    }

    /// Whether too many events wait for the store to take on another call's.
    pub fn is_behind(&self) -> bool {
        self.settlements.is_full() || self.corrections.is_full()
    }

    pub fn renew_holds(&self) {
        let now = self.meter.now();
        for call in self.running.lock().values_mut() {
            if now - call.renewed >= RENEW_AFTER || now < call.renewed {
                call.renewed = now;
                self.record(call.names.clone(), Event { renew_seconds: Some(HOLD_SECONDS), ..Event::default() });
            }
        }
    }

    /// Waits until the client's calls that have ended on this node are recorded. False if they all were already.
    pub async fn catch_up(&self, client: &str) -> bool {
        let both = async { tokio::join!(self.settlements.flush(Some(client)), self.corrections.flush(Some(client))) };
        tokio::time::timeout(CATCH_UP, both).await != Ok((false, false))
    }

    /// Waits until every call that has ended is recorded.
    pub async fn flush(&self) {
        while tokio::join!(self.settlements.flush(None), self.corrections.flush(None)) != (false, false) {}
    }

    fn record(&self, names: Names, event: Event) {
        let Names { client, key_id, user, ip, tool, hold } = names;
        let id = format!("{:x}-{:x}", self.node, self.next_number());
        let event = Event { id, client: Some(client), is_by_caller_id: true, key_id, user, ip, tool, hold, ..event };
        let outbox = if event.is_correction() { &self.corrections } else { &self.settlements };
        outbox.push(event);
    }

    fn next_number(&self) -> u64 {
        self.numbers.fetch_add(1, Relaxed)
    }
}
