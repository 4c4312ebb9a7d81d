//! One allowed call. However it is dropped, its ending is recorded.

use std::sync::Arc;

use http::StatusCode;
use weir_engine::{Check, Decision, Event, Time};

use super::{Books, Names, Running};

pub enum Ending {
    /// It costs what its check charged.
    Done,
    /// Its check is refunded.
    Free,
    /// This event says what it used. It needs no id, caller or hold.
    Used(Box<Event>),
}

/// What a reader made of a part of an answer.
#[derive(Clone, Copy, PartialEq)]
pub enum Seen {
    Ordinary,
    /// It may quote the provider's key.
    Error,
    /// Weir asked for it, and the caller did not.
    Unasked,
}

/// Follows an answer, to learn what its call cost.
pub trait Reader: Send {
    fn is_free(&self, status: StatusCode) -> bool;

    /// The longest event, or unstreamed body, that it reads.
    fn max_bytes(&self) -> usize;

    fn read_event(&mut self, data: &[u8]) -> Seen;

    fn read_whole(&mut self, body: &[u8]) -> Seen;

    /// The rest of the answer passes unread, as it is too long or compressed.
    fn lose_track(&mut self);

    /// Whether the rest of the answer can change nothing.
    fn is_done(&self) -> bool;

    /// By what it has read so far.
    fn ending(self: Box<Self>) -> Ending;
}

pub struct Call {
    /// `None` if its check charged nothing, and once it has ended.
    charged: Option<Box<Charged>>,
    pub reader: Option<Box<dyn Reader>>,
    /// Until it is, it costs nothing.
    pub is_sent: bool,
}

struct Charged {
    books: Arc<Books>,
    number: u64,
    at: Time,
    calls: u64,
    names: Names,
}

impl Call {
    pub fn uncharged() -> Self {
        Self { charged: None, reader: None, is_sent: false }
    }

    /// For a check that was allowed at `at`.
    pub fn begin(books: Arc<Books>, check: Check, decision: &Decision, at: Time) -> Self {
        let calls = check.cost();
        let mut call = Self::uncharged();
        let Some(client) = decision.client.clone().filter(|_| calls > 0) else { return call };
        let names = Names {
            client,
            key_id: decision.key_id,
            user: decision.user.clone(),
            ip: check.ip,
            tool: check.tool,
            hold: decision.hold.clone(),
        };
        let number = books.next_number();
        if names.hold.is_some() {
            books.running.lock().insert(number, Running { names: names.clone(), renewed: at });
        }
        call.charged = Some(Box::new(Charged { books, number, at, calls, names }));
        call
    }

    /// Whom it is charged to. Empty if it is not charged, and once it has ended.
    pub fn client(&self) -> &str {
        self.charged.as_ref().map_or("", |charged| charged.names.client.as_str())
    }

    /// Ends it as its reader has it.
    pub fn end(&mut self) {
        let ending = self.reader.take().map_or(Ending::Done, Reader::ending);
        self.end_as(if self.is_sent { ending } else { Ending::Free });
    }

    pub fn end_as(&mut self, ending: Ending) {
        self.reader = None;
        if let Some(charged) = self.charged.take() {
            charged.record(ending);
        }
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        self.end();
    }
}

impl Charged {
    fn record(self, ending: Ending) {
        let Self { books, number, at, calls, names } = self;
        let has_hold = names.hold.is_some();
        if has_hold {
            books.running.lock().remove(&number);
        }
        let event = match ending {
            Ending::Done if has_hold => Event::default(),
            Ending::Done => return,
            Ending::Free if has_hold => Event { refund: true, ..Event::default() },
            Ending::Free => Event { refund: true, calls: Some(calls), time: Some(at), ..Event::default() },
            Ending::Used(event) => *event,
        };
        books.record(names, event);
    }
}
