//! The task that works off every waiting job, in rounds. A round is one pipeline, with a read or a write for each client.
//!
//! It waits for Redis alone. Work that needs the database is set aside, so that it holds up nobody else's.

use std::sync::Arc;
use std::time::Instant;

use hashbrown::HashMap;
use weir_engine::Text;

use super::commands::{self, Place, Reply, Stamps, Turn};
use super::draft::Trust;
use super::inbox::Works;
use super::outage::Copies;
use super::proposal::Proposal;
use super::redis::{Command, Keys, Redis};
use super::replica::Replicas;
use super::work::{Rebuild, Seen, Work};
use super::{Shared, TURN_TIMEOUTS};
use crate::Tasks;

/// The most clients with checks in one round, and the most without. So a large batch of events holds no check up.
const MAX_CLIENTS: usize = 512;

pub struct Exchange {
    shared: Arc<Shared>,
    redis: Redis,
    tasks: Tasks,
    stamps: Stamps,
    replicas: Replicas,
    /// Drafted on the last reply, to be written in the next round.
    proposals: HashMap<Text, Proposal>,
    copies: Copies,
}

/// What a round asks about one client.
enum Request {
    Read,
    Write(Box<Proposal>, Place),
    Delete,
}

impl Exchange {
    pub fn new(shared: Arc<Shared>, redis: Redis, tasks: Tasks) -> Self {
        Self {
            shared,
            redis,
            tasks,
            stamps: Stamps::random(),
            replicas: Replicas::new(),
            proposals: HashMap::new(),
            copies: Copies::default(),
        }
    }

    pub async fn run(mut self) {
        let mut works = Works::default();
        loop {
            if works.is_empty() {
                self.shared.inbox.has_mail().await;
                // Requests that have already arrived get to join this round.
                tokio::task::yield_now().await;
            }
            for reordered in self.shared.inbox.collect(&mut works) {
                self.proposals.remove(&reordered);
            }
            self.copies.clear_if(self.redis.is_up());
            self.round(&mut works).await;
            works.retain(|_, work| !work.jobs.is_empty());
            self.set_aside_for_rebuilding(&mut works);
        }
    }

    /// Takes the first clients' turn. It leaves jobs in the work that must have another.
    async fn round(&mut self, works: &mut Works) {
        let keys = self.redis.keys();
        let now = Instant::now();
        if !self.replicas.begin_round(keys.of(""), now) {
            self.proposals.clear();
            for work in works.values_mut() {
                work.seen = Seen::NotAsked;
            }
        }
        let mut commands = Vec::new();
        let mut requests = Vec::new();
        let mut room = [MAX_CLIENTS; 2];
        for (index, (client, work)) in works.iter_mut().enumerate() {
            let room = &mut room[usize::from(work.has_checks())];
            if *room > 0 {
                *room -= 1;
                let (command, request) = self.request(client, work, &keys, now);
                commands.push(command);
                requests.push((index, request));
            }
        }

        let replies = self.redis.run(commands).await;
        let now = Instant::now();
        for ((index, request), reply) in requests.into_iter().zip(replies) {
            let (client, work) = works.get_index_mut(index).expect("no work is removed during a round");
            self.take_reply(client, work, request, reply.map(Reply::of), now);
        }
    }

    fn request(&mut self, client: &Text, work: &mut Work, keys: &Keys, now: Instant) -> (Command, Request) {
        if work.must_forget() {
            self.proposals.remove(client);
            return (commands::delete(client, keys), Request::Delete);
        }
        let Some(mut proposal) = self.proposal(client, work, now).filter(|it| it.must_write(work)) else {
            let from = self.replicas.recent(client, now).map(|replica| replica.place);
            let claim = work.claim(false, &mut self.stamps);
            return (Turn { client, from, claim, write: None }.command(keys), Request::Read);
        };
        let write = proposal.write(self.stamps.next(), &self.shared, work);
        let claim = work.claim(true, &mut self.stamps);
        let command = Turn { client, from: proposal.from, claim, write: Some(&write) }.command(keys);
        (command, Request::Write(Box::new(proposal), write.place))
    }

    /// What can be written without reading first.
    fn proposal(&mut self, client: &Text, work: &Work, now: Instant) -> Option<Proposal> {
        if let Some(mut proposal) = self.proposals.remove(client) {
            proposal.extend(&self.shared, client, work);
            return Some(proposal);
        }
        match work.seen {
            // Most often nobody else has written since this node did.
            Seen::NotAsked => Proposal::on(self.replicas.recent(client, now)?, &self.shared, client, work),
            Seen::Nothing if work.rebuild == Rebuild::Possible => {
                Some(Proposal::from_mirror(Trust::Exact, &self.shared, client, work))
            }
            Seen::Nothing | Seen::At(_) => None,
        }
    }

    /// `reply` is `None` if the client's shard is out.
    fn take_reply(&mut self, client: &Text, work: &mut Work, request: Request, reply: Option<Reply>, now: Instant) {
        let reply = match (request, reply) {
            (Request::Delete, reply) => {
                self.replicas.forget(client);
                self.copies.forget(client);
                return work.note_forgotten(reply.is_some());
            }
            (Request::Write(proposal, place), Some(Reply::Written)) => {
                return self.replicas.keep(client, proposal.stand(place, work, now));
            }
            (Request::Write(..), reply) => {
                work.note_missed_turn();
                work.rebuild = Rebuild::Unknown;
                reply
            }
            (Request::Read, reply) => reply,
        };
        match reply {
            None => return self.copies.answer(&self.shared, client, work),
            Some(Reply::Found(found)) => {
                self.replicas.update(client, &found, now);
                work.seen = Seen::At(found.place);
                work.note_claim(found.claim);
            }
            Some(Reply::Missing | Reply::Written) => {
                self.replicas.forget(client);
                work.seen = Seen::Nothing;
                work.note_claim(None);
            }
        }
        work.give_up_after(self.shared.node.store_timeout * TURN_TIMEOUTS);
        if work.gives_way() {
            return work.note_missed_turn();
        }
        // Every job came before this reply was asked for, so those that change nothing can be answered from it.
        match self.propose(client, work) {
            Some(proposal) if proposal.must_write(work) => {
                self.proposals.insert(client.clone(), proposal);
            }
            Some(proposal) => proposal.answer(work),
            None => {}
        }
    }

    /// On what Redis has just said. What is missing is never read as zero: the record says what it was.
    fn propose(&self, client: &Text, work: &mut Work) -> Option<Proposal> {
        if work.jobs.is_empty() {
            return None;
        }
        if let Some(replica) = self.replicas.get(client)
            && let Some(proposal) = Proposal::on(replica, &self.shared, client, work)
        {
            return Some(proposal);
        }
        if !work.has_checks() {
            // A look leaves no state behind, and the record never had a charge that is being taken back.
            work.jobs.clear();
            return None;
        }
        match work.rebuild {
            Rebuild::Possible => Some(Proposal::from_mirror(Trust::Exact, &self.shared, client, work)),
            Rebuild::Impossible => Some(Proposal::from_mirror(Trust::Degraded, &self.shared, client, work)),
            Rebuild::Unknown | Rebuild::Wanted => {
                work.rebuild = Rebuild::Wanted;
                None
            }
        }
    }

    /// Takes out the work that needs the mirror to catch up, and has it brought back when that is over.
    fn set_aside_for_rebuilding(&self, works: &mut Works) {
        let mut aside: Vec<(Text, Work)> = works.extract_if(.., |_, work| work.rebuild == Rebuild::Wanted).collect();
        if aside.is_empty() {
            return;
        }
        let shared = self.shared.clone();
        self.tasks.spawn_until_closed("rebuilding shared counters", async move {
            let rebuild = if shared.catch_up_mirror().await { Rebuild::Possible } else { Rebuild::Impossible };
            for (_, work) in &mut aside {
                work.rebuild = rebuild;
            }
            shared.inbox.resume(aside);
        });
    }
}
