//! Changes to what was charged before: refunds, holds that lapse, and estimates that are put right.
//!
//! Each depends on what has happened so far, so whoever stores them works them out one batch at a time, on an
//! [`Account`] that is up to date. The records that come of it say all that they do, and replay like any other.

mod estimates;
mod payment;
mod refund;
mod statement;

use std::collections::BTreeSet;
use std::ops::Range;

pub use estimates::{Repriced, Reviewed};
pub use statement::{Billed, Lifted, OTHER, Statement, Used};

use crate::caller::Caller;
use crate::counters::{Charge, Counters, Direction, HoldName, Step};
use crate::event::{Charged, Estimate, MAX_AGE, Posting, Report};
use crate::policy::Policy;
use crate::record::{Correction, Kind, Record};
use crate::spend::Spend;
use crate::values::{Invalid, Months, Text, Time};

/// When the bill of a client's month around a time becomes final.
pub fn final_at(months: &Months, at: Time) -> Time {
    months.around(at).end + MAX_AGE
}

/// What some corrections need a [`Statement`] to have.
#[derive(Clone, Debug, Default)]
pub struct Needed {
    /// A time in each day that it must have in detail.
    pub days: Vec<Time>,
    /// All that it must cover. It is of whole days.
    pub period: Range<Time>,
    /// The users that it must tell apart.
    pub users: BTreeSet<Text>,
}

impl Needed {
    /// Adds what correcting some usage needs.
    pub fn add(&mut self, context: Context, posting: &Posting) {
        let times = context.counted_around(posting);
        if self.days.is_empty() {
            self.period = times;
        } else {
            self.period = self.period.start.min(times.start)..self.period.end.max(times.end);
        }
        self.days.push(posting.at);
        self.users.insert(posting.user.clone());
    }
}

fn overlap(one: &Range<Time>, other: &Range<Time>) -> bool {
    one.start < other.end && other.start < one.end
}

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub policy: &'a Policy,
    pub spend: &'a Spend,
    pub now: Time,
}

impl<'a> Context<'a> {
    /// Whose some usage was, in the tier of its time.
    fn caller_of(&self, posting: &Posting) -> Caller<'a> {
        self.caller_at(posting, posting.at)
    }

    fn caller_at(&self, posting: &Posting, at: Time) -> Caller<'a> {
        let caller = self.policy.caller(&posting.client, posting.ip, at);
        self.policy.as_of(Caller { key: posting.key, user: posting.user.clone(), is_new: false, ..caller }, at)
    }

    fn is_final(&self, posting: &Posting) -> bool {
        self.now >= final_at(self.policy.months_of(&posting.client), posting.at)
    }

    /// A charge of some usage, with the rules of its time.
    fn charge_of(&self, posting: &Posting, step: Step) -> Charge {
        let caller = self.caller_of(posting);
        let resolved = self.policy.resolve_past(self.spend, &caller, posting.at, Some(&posting.lifts));
        let month = caller.months.own(posting.at);
        let mut charge = Charge { step, month, ..Charge::new(&caller, &posting.tool, posting.amounts, self.now) };
        charge.add_rules(&caller, resolved.covering(&posting.tool));
        charge
    }
}

/// One client's standing, and the corrections that have been made to this copy of it.
pub struct Account {
    client: Text,
    counters: Counters,
    /// Without it nothing can be refunded, estimates are taken to stand whole, and no overage or credits change.
    pub statement: Option<Statement>,
    /// The estimates that stand for its holds; at least for those that are about to be named.
    pub hold_estimates: Vec<Estimate>,
    /// New estimates of tokens, to be kept.
    pub token_estimates: Vec<Estimate>,
    /// To be committed, in this order.
    pub records: Vec<Record>,
}

impl Account {
    pub fn new(client: Text, counters: Counters) -> Self {
        Self {
            client,
            counters,
            statement: None,
            hold_estimates: Vec::new(),
            token_estimates: Vec::new(),
            records: Vec::new(),
        }
    }

    /// Adds what [`Self::take`] needs the statement to have for an event.
    pub fn note_needs(&self, context: Context, report: &Report, needed: &mut Needed) {
        let event = report.event;
        let Some(id) = event.hold() else {
            return needed.add(context, &self.posting_of(report, context.now));
        };
        // Holds may share an id, so an earlier event of the batch may leave this one a later hold or an estimate.
        for estimate in self.hold_estimates.iter().filter(|it| it.hold() == Some(id)) {
            needed.add(context, &estimate.posting);
        }
        if event.refund {
            for hold in self.counters.holds_named(id) {
                needed.add(context, &Posting::of(&self.client, hold));
            }
        }
    }

    /// Takes in an event of any kind. If it is rejected, nothing has changed.
    pub fn take<'a>(&mut self, context: Context<'a>, report: &Report<'a>) -> Result<(), Invalid> {
        let event = report.event;
        if event.refund {
            return self.refund(context, report);
        }
        if let Some(id) = event.hold()
            && event.renew_seconds.is_none()
            && self.counters.hold(id, &report.caller.user, &self.counters.now(context.now)).is_none()
        {
            if let Some(index) = self.estimate_of_hold(id, &report.caller.user, context) {
                return self.settle_late(context, report, index);
            }
            if event.asks_for_estimate() && event.calls.unwrap_or(0) == 0 && event.refused.unwrap_or(0) == 0 {
                let why = "is not open, so the cost of this call cannot be estimated; send its usage or usd";
                return Err(Invalid::new("hold", why));
            }
        }
        self.charge(report.charge(context.policy, context.spend, &self.counters, context.now)?);
        Ok(())
    }

    /// Where the oldest with this id is. The user's own come first, and of those one that can still be replaced.
    fn estimate_of_hold(&self, id: &Text, user: &str, context: Context) -> Option<usize> {
        let named = self.hold_estimates.iter().enumerate().filter(|(_, estimate)| estimate.hold() == Some(id));
        let rank = |it: &Estimate| (it.posting.user != user, it.check_replaceable(context).is_err(), it.posting.at);
        named.min_by_key(|(_, estimate)| rank(estimate)).map(|(index, _)| index)
    }

    /// Nothing yet, where an event says that its usage is. With no time of its own, that is the client's present.
    fn posting_of(&self, report: &Report, now: Time) -> Posting {
        let event = report.event;
        Posting {
            client: self.client.clone(),
            key: report.caller.key,
            user: report.caller.user.clone(),
            ip: event.ip.or(self.counters.last_ip()),
            tool: event.tool.clone().unwrap_or_default(),
            model: event.model().into(),
            at: event.time.unwrap_or(self.counters.now(now).calendar),
            lifts: Default::default(),
            amounts: Default::default(),
        }
    }

    fn charge(&mut self, Charged { record, estimate }: Charged) {
        self.push(record);
        if let Some(estimate) = estimate {
            self.keep(estimate);
        }
    }

    /// Keeps an estimate as it is.
    pub fn keep(&mut self, estimate: Estimate) {
        match estimate.hold() {
            Some(_) => self.hold_estimates.push(estimate),
            None => self.token_estimates.push(estimate),
        }
    }

    /// Adds some usage to what was counted, or takes it away, and leaves overage and credits alone.
    fn correct(
        &mut self,
        context: Context,
        posting: &Posting,
        direction: Direction,
        correction: Correction,
        closes: Option<HoldName>,
    ) {
        let step = Step::Correct { at: posting.at, direction, closes: closes.map(Box::new) };
        // History by address is of checks, which are not corrected.
        let charge = Charge { ip: None, ..context.charge_of(posting, step) };
        self.push(Record {
            client: self.client.clone(),
            kind: Kind::Correction(Box::new(correction)),
            charge,
            notes: None,
        });
    }

    fn push(&mut self, record: Record) {
        let applied = record.apply(&mut self.counters);
        if let Some(statement) = &mut self.statement {
            statement.note(&record, &applied);
        }
        self.records.push(record);
    }
}
