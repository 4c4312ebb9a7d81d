//! What each kind of event does.

use super::client::{Entry, Estimate, OpenHold, Sum};
use super::{DAY_MS, MINUTE_MS, Model, Tokens};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// It says its cents, and names no model.
    Plain,
    /// It says its cents, and names the tool and model that refunds do.
    Refundable,
    /// It has lots of this model's tokens.
    Tokens(usize),
    /// It names a hold and a model, but no usage.
    CostUnknown,
    Refund,
    RefundOfHold,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub id: u64,
    pub client: usize,
    pub user: usize,
    pub kind: Kind,
    pub time: Option<i64>,
    pub calls: u64,
    pub refused: u64,
    /// Cents, or lots of tokens.
    pub amount: u64,
    pub hold: Option<u32>,
}

impl Model {
    pub fn is_out_of_time(&self, event: &Event) -> bool {
        event.time.is_some_and(|time| !(-5 * MINUTE_MS..=7 * DAY_MS).contains(&(self.wall - time)))
    }

    /// Whether it refers to an earlier charge.
    pub fn is_correction(&self, event: &Event) -> bool {
        matches!(event.kind, Kind::CostUnknown | Kind::Refund | Kind::RefundOfHold)
            || self.clients[event.client].has_estimate_of(event.hold)
    }

    /// The field of the receipt that each event should be counted in. Corrections come after the others.
    pub fn report(&mut self, events: &[Event]) -> Vec<&'static str> {
        let mut in_order = events.to_vec();
        in_order.sort_by_key(|event| self.is_correction(event));
        in_order.iter().map(|event| self.report_one(event)).collect()
    }

    pub fn forget_event_ids(&mut self) {
        self.seen.retain(|_, (_, at)| self.wall - *at < 8 * DAY_MS);
    }

    fn report_one(&mut self, event: &Event) -> &'static str {
        if self.is_out_of_time(event) {
            return "rejected";
        }
        if let Some((first, at)) = self.seen.get(&event.id)
            && self.wall - at < 8 * DAY_MS
        {
            return if first == event { "duplicates" } else { "rejected" };
        }
        let is_accepted = match event.kind {
            Kind::Plain | Kind::Refundable | Kind::Tokens(_) => self.charge(event),
            Kind::CostUnknown => self.estimate(event),
            Kind::Refund => self.refund(event),
            Kind::RefundOfHold => self.refund_hold(event),
        };
        if !is_accepted {
            return "rejected";
        }
        self.seen.insert(event.id, (event.clone(), self.wall));
        self.clients[event.client].refused += event.refused;
        "accepted"
    }

    fn charge(&mut self, event: &Event) -> bool {
        let time = event.time.filter(|time| *time != self.wall);
        let mut calls = Entry {
            steady: Some(self.steady - time.map_or(0, |time| (self.wall - time).max(0))),
            is_refundable: event.kind == Kind::Refundable,
            ..Entry::of_calls(time.unwrap_or(self.latest), event.user, event.calls as i64)
        };
        let (cents, unpriced) = self.cost_of(event);
        let cost_at = |at: i64, user: usize, has_held_model: bool| {
            let cents = cents as i64;
            let uses = (has_held_model || event.kind != Kind::Plain).into();
            let sum = Sum { calls: 0, cents, estimated: if unpriced.is_some() { cents } else { 0 }, uses };
            Entry { at, user, steady: None, is_refundable: event.kind == Kind::Refundable, sum }
        };

        let cost;
        if let Some(hold) = self.clients[event.client].take_open_hold(event.hold, event.user, self.steady) {
            calls.at = hold.at;
            calls.user = hold.user;
            cost = cost_at(hold.at, hold.user, hold.has_model);
            self.clients[event.client].enter(cost);
        } else if self.clients[event.client].has_estimate_of(event.hold) {
            let Some(estimate) = self.take_estimate(event) else { return false };
            cost = cost_at(estimate.entry.at, estimate.entry.user, estimate.of_hold.unwrap().has_model);
            self.clients[event.client].replace(estimate.entry, cost);
        } else {
            cost = cost_at(calls.at, calls.user, false);
            self.clients[event.client].enter(cost);
        }
        let client = &mut self.clients[event.client];
        client.enter(calls);
        if unpriced.is_some() {
            client.estimates.push(Estimate { entry: cost, unpriced, of_hold: None, made: self.wall });
        }
        true
    }

    fn estimate(&mut self, event: &Event) -> bool {
        let client = &mut self.clients[event.client];
        let Some(hold) = client.take_open_hold(event.hold, event.user, self.steady) else {
            return client.has_estimate_of(event.hold);
        };
        client.charge_what_was_held(OpenHold { has_model: true, ..hold }, self.wall);
        true
    }

    fn refund(&mut self, event: &Event) -> bool {
        let at = event.time.unwrap_or(self.latest);
        let client = &mut self.clients[event.client];
        let used =
            client.sum(|entry| entry.is_refundable && entry.user == event.user && entry.at / DAY_MS == at / DAY_MS);
        let sum = Sum { calls: -(event.calls as i64), cents: -(event.amount as i64), ..Sum::default() };
        if sum == Sum::default() || used.calls + sum.calls < 0 || used.cents + sum.cents < 0 {
            return false;
        }
        client.enter(Entry { at, user: event.user, steady: None, is_refundable: true, sum });
        true
    }

    fn refund_hold(&mut self, event: &Event) -> bool {
        let hold = match self.clients[event.client].take_open_hold(event.hold, event.user, self.steady) {
            Some(hold) => hold,
            None => {
                let Some(estimate) = self.take_estimate(event) else { return false };
                self.clients[event.client]
                    .replace(estimate.entry, Entry::of_calls(estimate.entry.at, estimate.entry.user, 0));
                estimate.of_hold.unwrap()
            }
        };
        self.clients[event.client].enter(Entry::of_calls(hold.at, hold.user, -(hold.calls as i64)));
        true
    }

    fn take_estimate(&mut self, event: &Event) -> Option<Estimate> {
        let index = self.replaceable_estimate(event)?;
        Some(self.clients[event.client].estimates.remove(index))
    }

    /// The oldest estimate for the event's hold that it is not too late to change. Its user's own come first.
    fn replaceable_estimate(&self, event: &Event) -> Option<usize> {
        let client = &self.clients[event.client];
        let is_own = |estimate: &Estimate| estimate.is_of(event.hold) && estimate.entry.user == event.user;
        let has_own = client.estimates.iter().any(is_own);
        let replaceable = client.estimates.iter().enumerate().filter(|(_, estimate)| {
            estimate.is_of(event.hold)
                && is_own(estimate) == has_own
                && self.wall - estimate.made <= 7 * DAY_MS
                && !client.is_final(estimate.entry.at, self.wall)
        });
        replaceable.min_by_key(|(_, estimate)| estimate.entry.at).map(|(index, _)| index)
    }

    /// Whether it could raise an estimate from before its bill's terms changed. How that is shared between the
    /// terms depends on the grain of history, which the model does not have.
    pub fn may_raise_across_a_change(&self, event: &Event) -> bool {
        let client = &self.clients[event.client];
        let Some(index) = self.replaceable_estimate(event) else { return false };
        let estimate = client.estimates[index].entry;
        self.cost_of(event).0 as i64 > estimate.sum.cents && client.included_before_a_change(estimate.at).is_some()
    }

    fn cost_of(&self, event: &Event) -> (u64, Option<Tokens>) {
        match event.kind {
            Kind::Tokens(model) => self.price(Tokens { model, lots: event.amount }),
            _ => (event.amount, None),
        }
    }
}
