//! A client's shared state, how it is kept in step with the record, and the changes to it that are logged.

use weir_engine::counters::Charge;
use weir_engine::{Counters, Span, Time, stored};

use super::Node;

/// After this long with no call, none is still on its way to the record.
const SETTLED: Span = Span::seconds(30);

/// What each entry of the log begins with.
const APPLY: u8 = 0;
const TAKE_BACK: u8 = 1;
const TIME: u8 = 2;
const EVENTS_SEQ: u8 = 3;
/// The stamp of the write follows, which is 8 bytes like a number.
const END: u8 = 4;
/// The write that follows also made a snapshot.
const SNAPSHOT: u8 = 5;

#[derive(Clone, Default)]
pub struct State {
    /// The last batch of events that `counters` hold.
    events_seq: i64,
    pub counters: Counters,
}

/// What has been done to a state since it was read, for other nodes to do too.
#[derive(Default)]
pub struct Changes {
    /// `None` for a state that is small enough to be written whole.
    log: Option<Vec<u8>>,
    /// Other nodes must see them.
    pub matter: bool,
}

impl Changes {
    pub fn logged() -> Self {
        Self { log: Some(Vec::new()), matter: false }
    }

    pub fn applied(&mut self, charge: &Charge) {
        self.note_charge(APPLY, charge);
    }

    pub fn took_back(&mut self, charge: &Charge) {
        self.note_charge(TAKE_BACK, charge);
    }

    /// A call that was not charged has moved the client's time all the same.
    pub fn advanced(&mut self, time: Time) {
        self.note_number(TIME, time.0);
    }

    /// So that no other node makes one too.
    pub fn come_with_snapshot(&mut self) {
        self.note_number(SNAPSHOT, 0);
    }

    pub fn are_logged(&self) -> bool {
        self.log.is_some()
    }

    /// The entries that bring another copy to `state`, less the stamp that ends them.
    pub fn entries(&self, state: &State) -> Option<Vec<u8>> {
        Some([self.log.as_deref()?, &[EVENTS_SEQ], &state.events_seq.to_le_bytes(), &[END]].concat())
    }

    fn note_charge(&mut self, kind: u8, charge: &Charge) {
        self.matter = true;
        let Some(log) = &mut self.log else { return };
        log.extend([kind, 0, 0]);
        let start = log.len();
        stored::write_charge(charge, log);
        let length = u16::try_from(log.len() - start).expect("limits on names keep a charge small");
        log[start - 2..start].copy_from_slice(&length.to_le_bytes());
    }

    fn note_number(&mut self, kind: u8, number: i64) {
        if let Some(log) = &mut self.log {
            log.push(kind);
            log.extend(number.to_le_bytes());
        }
    }
}

impl State {
    pub fn from_mirror(node: &Node, client: &str) -> Self {
        let mirror = node.mirror.pause();
        Self { events_seq: mirror.events_seq(), counters: mirror.read(client, Counters::clone) }
    }

    /// Applies the events that it lacks, and says whether it then agrees with the record. If not, it must be rebuilt.
    pub fn take_in_events(&mut self, node: &Node, client: &str, changes: &mut Changes) -> bool {
        let mirror = node.mirror.pause();
        for charge in mirror.events_after(self.events_seq, client) {
            self.counters.apply(&charge);
            changes.applied(&charge);
        }
        self.events_seq = self.events_seq.max(mirror.events_seq());

        let is_settled = node.clock.now() - self.counters.last_seen() > SETTLED && !node.queue.is_down();
        mirror.read(client, |recorded| {
            // After a failover, or after calls were decided without it.
            let is_behind = self.counters.is_behind(recorded);
            // By calls that were charged and never recorded, which would hide a later loss.
            let stays_ahead = is_settled && recorded.is_behind(&self.counters);
            !is_behind && !stays_ahead
        })
    }

    /// Does what other nodes have logged, and says whether any made a snapshot. `None` if it cannot be read.
    pub fn follow(&mut self, mut log: &[u8]) -> Option<bool> {
        let mut has_snapshot = false;
        while let Some(kind) = log.split_off_first() {
            if matches!(*kind, APPLY | TAKE_BACK) {
                let length = u16::from_le_bytes(take(&mut log)?);
                let charge = stored::read_charge(log.split_off(..usize::from(length))?).ok()?;
                if *kind == APPLY {
                    self.counters.apply(&charge);
                } else {
                    self.counters.take_back(&charge);
                }
                continue;
            }
            let number = i64::from_le_bytes(take(&mut log)?);
            match *kind {
                TIME => {
                    self.counters.advance(Time(number));
                }
                EVENTS_SEQ => self.events_seq = number,
                SNAPSHOT => has_snapshot = true,
                END => {}
                _ => return None,
            }
        }
        Some(has_snapshot)
    }

    /// A snapshot, which holds all of the first `logged` bytes of the log.
    pub fn snapshot(&self, logged: u64) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(256);
        bytes.extend(logged.to_le_bytes());
        bytes.extend(self.events_seq.to_le_bytes());
        bytes.extend([0; 4]);
        let start = bytes.len();
        stored::write_counters(&self.counters, &mut bytes);
        let length = (bytes.len() - start) as u32;
        bytes[start - 4..start].copy_from_slice(&length.to_le_bytes());
        bytes
    }

    /// Reads a snapshot, and the end of a log of which `logged` bytes have been written in all.
    pub fn read(mut bytes: &[u8], logged: u64) -> Option<(Self, Snapshot)> {
        let at = u64::from_le_bytes(take(&mut bytes)?);
        let events_seq = i64::from_le_bytes(take(&mut bytes)?);
        let length = u32::from_le_bytes(take(&mut bytes)?) as usize;
        let mut state = Self { events_seq, counters: stored::read_counters(bytes.split_off(..length)?).ok()? };
        let since = usize::try_from(logged.checked_sub(at)?).ok()?;
        state.follow(&bytes[bytes.len().checked_sub(since)?..])?;
        Some((state, Snapshot { bytes: length, logged: at }))
    }
}

/// The last one that a node knows Redis to have.
#[derive(Clone, Copy, Default)]
pub struct Snapshot {
    pub bytes: usize,
    /// How much of the log it holds.
    pub logged: u64,
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}
