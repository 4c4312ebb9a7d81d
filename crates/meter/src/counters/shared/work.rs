//! What is waiting to be done with one client's shared state.

use std::time::{Duration, Instant};

use tokio::sync::oneshot;
use weir_engine::counters::Charge;
use weir_engine::{Check, Counters, Mode, Outcome, Text};

use super::commands::{Claim, Place, Stamp, Stamps, Wish};

/// The node that made a claim may be gone, so it lapses once it has been seen for this long, and this often.
const CLAIM_LASTS: Duration = Duration::from_millis(50);
const CLAIM_SIGHTINGS: u32 = 4;
/// Work that has missed this many turns asks for a place in line.
const PATIENCE: u32 = 3;

/// A reply that is dropped means failure.
pub enum Job {
    Check {
        check: Check,
        mode: Mode,
        reply: oneshot::Sender<Outcome>,
    },
    /// Also brings the state up to date with the events that it lacks. It fails if there is no state.
    Read(oneshot::Sender<Counters>),
    TakeBack(Charge),
    /// Deletes the state.
    Forget(oneshot::Sender<()>),
}

pub struct ClientJob {
    pub client: Text,
    pub job: Job,
}

/// Whether a state that has been lost can be rebuilt from the mirror.
#[derive(Clone, Copy, PartialEq)]
pub enum Rebuild {
    /// Nobody has asked.
    Unknown,
    /// The mirror must first catch up with the record.
    Wanted,
    Possible,
    /// The record is out of reach, so the mirror may lack other nodes' calls.
    Impossible,
}

/// What Redis last said that it had.
#[derive(Clone, Copy, PartialEq)]
pub enum Seen {
    NotAsked,
    Nothing,
    At(Place),
}

/// One client's jobs, oldest first.
pub struct Work {
    pub jobs: Vec<Job>,
    pub rebuild: Rebuild,
    pub seen: Seen,
    since: Instant,
    own_claim: Option<Stamp>,
    /// The claim that Redis last had.
    sighting: Option<Sighting>,
    missed_turns: u32,
}

struct Sighting {
    claim: Stamp,
    since: Instant,
    times: u32,
}

impl Work {
    pub fn new(now: Instant) -> Self {
        Self {
            jobs: Vec::new(),
            rebuild: Rebuild::Unknown,
            seen: Seen::NotAsked,
            since: now,
            own_claim: None,
            sighting: None,
            missed_turns: 0,
        }
    }

    pub fn has_checks(&self) -> bool {
        self.jobs.iter().any(|job| matches!(job, Job::Check { .. }))
    }

    pub fn must_forget(&self) -> bool {
        self.jobs.iter().any(|job| matches!(job, Job::Forget(_)))
    }

    /// Answers the jobs that asked for the state to be deleted, if it was.
    pub fn note_forgotten(&mut self, is_deleted: bool) {
        for job in self.jobs.extract_if(.., |job| matches!(job, Job::Forget(_))) {
            if is_deleted && let Job::Forget(reply) = job {
                let _ = reply.send(());
            }
        }
        self.seen = Seen::NotAsked;
    }

    /// A node that loses a write claims the next turn in the same command, and so takes two round trips at most
    /// once the client is free.
    pub fn claim(&mut self, is_writing: bool, stamps: &mut Stamps) -> Claim {
        let wish = match self.missed_turns {
            0 if !is_writing => Wish::Nothing,
            0..PATIENCE => Wish::NextTurn,
            _ => Wish::AnyTurn,
        };
        let lapsed = self.sighting.as_ref().filter(|it| it.has_lapsed()).map(|it| it.claim);
        Claim { own: *self.own_claim.get_or_insert_with(|| stamps.next()), wish, lapsed }
    }

    pub fn note_claim(&mut self, claim: Option<Stamp>) {
        match (&mut self.sighting, claim) {
            (Some(earlier), Some(claim)) if earlier.claim == claim => earlier.times += 1,
            _ => self.sighting = claim.map(|claim| Sighting { claim, since: Instant::now(), times: 1 }),
        }
    }

    /// It must then write even with nothing new, since that is what ends a claim.
    pub fn has_claim(&self) -> bool {
        self.sighting.as_ref().is_some_and(|it| Some(it.claim) == self.own_claim)
    }

    /// Whether the next turn is another node's.
    pub fn gives_way(&self) -> bool {
        !self.has_claim() && self.sighting.as_ref().is_some_and(|it| !it.has_lapsed())
    }

    pub fn note_missed_turn(&mut self) {
        self.missed_turns += 1;
    }

    /// Fails the callers that have waited too long. Nobody waits for a charge to be taken back, so those stay.
    pub fn give_up_after(&mut self, timeout: Duration) {
        if self.since.elapsed() >= timeout {
            self.jobs.retain(|job| matches!(job, Job::TakeBack(_)));
            self.since = Instant::now();
        }
    }
}

impl Sighting {
    fn has_lapsed(&self) -> bool {
        self.times >= CLAIM_SIGHTINGS && self.since.elapsed() >= CLAIM_LASTS
    }
}
