//! What a correction does to the usage that was paid for. Less usage undoes overage first, and then credits; more
//! usage pays for what does not fit.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use super::{Account, Billed, Context, Statement, Used, overlap};
use crate::counters::{Charge, Count, Direction, Step};
use crate::event::Posting;
use crate::limits::{Limit, OnLimit, Per, Rule};
use crate::record::{Kind, Record};
use crate::values::{Amounts, KeyId, Period, Span, Text, Time};

/// A limit that bills or draws on credits, for as long as it kept one `max`.
struct Paying<'a> {
    limit: &'a Limit,
    max: u64,
    during: Range<Time>,
}

impl Paying<'_> {
    fn is_same_limit(&self, other: &Self) -> bool {
        let what = |limit: &Limit| (limit.meter, limit.on_limit);
        self.limit.name == other.limit.name && what(self.limit) == what(other.limit)
    }
}

impl<'a> Context<'a> {
    /// Whether correcting some usage could change any overage or credits.
    pub fn may_bill(&self, posting: &Posting) -> bool {
        !self.paying_since(posting).is_empty()
    }

    /// The times whose usage may be counted together with that of a posting.
    pub(super) fn counted_around(&self, posting: &Posting) -> Range<Time> {
        let months = self.policy.months_of(&posting.client);
        let mut times = Period::Day.around(posting.at);
        for period in self.paying_since(posting).iter().filter_map(|it| it.limit.window.period()) {
            let period = months.period(period, posting.at);
            times = times.start.min(period.start)..times.end.max(period.end);
        }
        times
    }

    /// The limits that have been paid past at any time since some usage, oldest first. It counts towards them all.
    fn paying_since(&self, posting: &Posting) -> Vec<Paying<'a>> {
        let changes = self.policy.changes_of_terms(&self.caller_of(posting), posting.at, self.now);
        let mut paying = Vec::new();
        let mut from = posting.at;
        for until in changes.into_iter().chain([Time::MAX]) {
            let granted = (from == posting.at).then_some(&posting.lifts[..]);
            let resolved = self.policy.resolve_past(self.spend, &self.caller_at(posting, from), from, granted);
            for it in resolved.limits.iter().filter(|it| it.base.is_paid_for()) {
                paying.push(Paying { limit: it.limit, max: it.max, during: from..until });
            }
            from = until;
        }
        paying
    }
}

impl Account {
    /// Call it once `removed` has been taken away, and `added` put in its place.
    pub(super) fn correct_payment(&mut self, context: Context, removed: &Posting, added: Option<&Posting>) {
        let mut all = context.paying_since(removed);
        all.sort_by_key(|it| it.limit.on_limit == OnLimit::Credits);
        // What has been done under each limit so far.
        let mut done: Vec<(&Paying, u64)> = Vec::new();
        for paying in &all {
            let Some(statement) = &self.statement else { return };
            let limit = paying.limit;
            let on_limit =
                |posting: &Posting| if limit.covers(&posting.tool) { posting.amounts[limit.meter] } else { 0 };
            let less = on_limit(removed);
            let more = added.map_or(0, on_limit);
            let settled = done.iter().filter(|(earlier, _)| settles_for(earlier.limit, limit));
            let open = less.abs_diff(more).saturating_sub(settled.map(|(_, amount)| amount).sum());
            let counted = self.counted_with(context, limit, removed);

            let direction = if more > less { Direction::Add } else { Direction::Remove };
            let mut rows = match direction {
                Direction::Add => Vec::from_iter(statement.excess_to_add(paying, &counted, removed, more - less, open)),
                Direction::Remove if done.iter().any(|(earlier, _)| earlier.is_same_limit(paying)) => continue,
                Direction::Remove => statement.excess_to_undo(paying, &counted, removed, open),
            };
            done.push((paying, sum_of(&rows, limit)));
            if direction == Direction::Remove && limit.per == Per::Key && removed.key.is_none() {
                rows.extend(statement.shared_excess_to_undo(paying, &counted, removed, less - more));
            }
            for row in rows {
                self.push(context.record_of(removed, limit, row, direction));
            }
        }
    }

    /// The times whose usage a limit counts together with that of a posting.
    fn counted_with(&self, context: Context, limit: &Limit, posting: &Posting) -> Range<Time> {
        // A rate limit has no period, and an hour is the least that overage is kept by.
        let Some(period) = limit.window.period() else { return Period::Hour.around(posting.at) };
        let count = Count { counter: Rule::of(limit).counter, period, meter: limit.meter };
        let whole = context.policy.months_of(&posting.client).period(period, posting.at);
        self.counters.rare().resets.narrow(whole, count, &user_under(limit, posting), posting.at)
    }
}

/// Whether what was done under an earlier limit leaves less to do under a later one. Usage draws credits once however
/// many limits it is past, and not at all where it was billed as overage of the same count.
fn settles_for(earlier: &Limit, later: &Limit) -> bool {
    let counts_alike = Rule::of(earlier).shares_counter(&Rule::of(later));
    later.on_limit == OnLimit::Credits
        && earlier.meter == later.meter
        && (earlier.on_limit == OnLimit::Credits || counts_alike)
}

impl Statement {
    /// Up to `amount` of what was paid in `counted`, by the posting's own counter first.
    fn excess_to_undo(&self, it: &Paying, counted: &Range<Time>, posting: &Posting, amount: u64) -> Vec<Billed> {
        let limit = it.limit;
        let is_own = |row: &&Billed| match limit.per {
            Per::Key => row.key == posting.key,
            _ => counts_for(limit, posting, row.key, &row.user),
        };
        let mut undone = first_of(self.paid_in(limit, counted).filter(is_own).collect(), limit, posting, amount);
        if limit.per == Per::Key && posting.key.is_some() {
            // A key's overage names no key if it was billed while the limit was per client.
            let rest = amount - sum_of(&undone, limit);
            undone.extend(self.shared_excess_to_undo(it, counted, posting, rest));
        }
        undone
    }

    /// Usage with no key shares a count with every key. Of what the other side of each such count has paid since, up to
    /// `amount` is undone, as far as that is more than it is still past `max`.
    fn shared_excess_to_undo(&self, it: &Paying, counted: &Range<Time>, posting: &Posting, amount: u64) -> Vec<Billed> {
        let limit = it.limit;
        if limit.window.period().is_none() {
            return Vec::new();
        }
        let mut used_by: BTreeMap<Option<KeyId>, Amounts> = BTreeMap::new();
        for row in self.used_in(limit, counted, posting) {
            *used_by.entry(row.key).or_default() += row.amounts;
        }
        let used = |key: Option<KeyId>| used_by.get(&key).map_or(0, |amounts| amounts[limit.meter]);
        let mut paid_by: BTreeMap<Option<KeyId>, Vec<&Billed>> = BTreeMap::new();
        for row in self.paid_in(limit, counted).filter(|row| row.key.is_some() != posting.key.is_some()) {
            paid_by.entry(row.key).or_default().push(row);
        }

        let mut undone = Vec::new();
        for (key, mut rows) in paid_by {
            let paid = sum_of(rows.iter().copied(), limit);
            let by_the_key = if key.is_some() { used(key) } else { 0 };
            let past_max = by_the_key.saturating_add(used(None)).saturating_sub(it.max);
            rows.retain(|row| posting.at < Period::Hour.end(row.start));
            undone.extend(first_of(rows, limit, posting, amount.min(paid.saturating_sub(past_max))));
        }
        undone
    }

    fn paid_in(&self, limit: &Limit, counted: &Range<Time>) -> impl Iterator<Item = &Billed> {
        let rows = if limit.on_limit == OnLimit::Credits { &self.drawn } else { &self.billed };
        rows.iter().filter(|row| row.limit == limit.name && overlap(&Period::Hour.around(row.start), counted))
    }

    /// Of every key and user.
    fn used_in(&self, limit: &Limit, counted: &Range<Time>, posting: &Posting) -> impl Iterator<Item = &Used> {
        let is_counted = |row: &Used| counted.contains(&row.start) || row.contains(posting.at);
        self.used.iter().filter(move |row| is_counted(row) && limit.covers(&row.tool))
    }

    /// What a calendar limit would have been paid besides, up to `most`, had `amount` been there at once. It is there
    /// by now.
    fn excess_to_add(
        &self,
        it: &Paying,
        counted: &Range<Time>,
        posting: &Posting,
        amount: u64,
        most: u64,
    ) -> Option<Billed> {
        let limit = it.limit;
        limit.window.period()?;
        let counts = |row: &&Used| counts_for(limit, posting, row.key, &row.user);
        let past_max_by = |time: Time| {
            let rows = self.used_in(limit, counted, posting).filter(counts).filter(|row| row.start < time);
            let used = rows.map(|row| row.amounts[limit.meter]).fold(0, u64::saturating_add);
            used.saturating_sub(it.max).min(amount)
        };
        // What was already past `max` when these terms began is not theirs to bill.
        let before = if it.during.start == posting.at { 0 } else { past_max_by(it.during.start) };
        let excess = (past_max_by(it.during.end) - before).min(most);
        (excess > 0).then(|| Billed {
            start: it.during.start,
            limit: limit.name.clone(),
            key: if limit.per == Per::Key { posting.key } else { None },
            user: user_under(limit, posting),
            amounts: Amounts::of(limit.meter, excess),
        })
    }
}

fn sum_of<'a>(rows: impl IntoIterator<Item = &'a Billed>, limit: &Limit) -> u64 {
    rows.into_iter().map(|row| row.amounts[limit.meter]).fold(0, u64::saturating_add)
}

/// Up to `amount` of some rows, the posting's own key's first. Overage is undone from the latest. Credits go back to
/// the grant that was drawn, so they start at the posting's own time.
fn first_of(mut rows: Vec<&Billed>, limit: &Limit, posting: &Posting, mut amount: u64) -> Vec<Billed> {
    let from = if limit.on_limit == OnLimit::Credits { posting.at } else { Time::MAX };
    rows.sort_by_key(|row| (row.key != posting.key, row.start.max(from), Reverse(row.start)));
    let mut undone = Vec::new();
    for row in rows {
        let part = amount.min(row.amounts[limit.meter]);
        if part > 0 {
            undone.push(Billed { amounts: Amounts::of(limit.meter, part), ..row.clone() });
            amount -= part;
        }
    }
    undone
}

/// Whether a row counts against the same counter as a posting. One that names no key counts against every key.
fn counts_for(limit: &Limit, posting: &Posting, key: Option<KeyId>, user: &str) -> bool {
    match limit.per {
        Per::Client => true,
        Per::Key => key.is_none() || key == posting.key,
        Per::User => user == posting.user,
    }
}

/// Empty unless the limit is one that each user has.
fn user_under(limit: &Limit, posting: &Posting) -> Text {
    if limit.per == Per::User { posting.user.clone() } else { Text::default() }
}

impl Context<'_> {
    fn record_of(&self, posting: &Posting, under: &Limit, row: Billed, direction: Direction) -> Record {
        let Billed { start, limit, key, user, amounts } = row;
        let (kind, step) = match under.on_limit {
            OnLimit::Credits => {
                // As near as the row's hour allows to the usage itself, which tells the grant that it drew.
                let at = posting.at.clamp(start, Period::Hour.end(start) - Span::ms(1));
                (Kind::CreditCorrection { limit }, Step::CorrectCredits { at, direction })
            }
            _ => (Kind::OverageCorrection { limit }, Step::Correct { at: start, direction, closes: None }),
        };
        let charge =
            Charge { key, user, ip: None, step, ..Charge::new(&self.caller_of(posting), "", amounts, self.now) };
        Record { client: posting.client.clone(), kind, charge, notes: None }
    }
}
