//! How long a refused call must really wait. One limit's own wait may not be the answer: a lift may start or end
//! meanwhile, the client may move to its next tier, or the call may then meet a period that an early event has filled.

use super::call::{Call, RETRY_WHEN_HELD, Stop};
use crate::decision::Reason;
use crate::policy::{OpenHolds, Resolved};
use crate::record::{Refusal, Retry};
use crate::values::{Span, Text, Time};

/// How many later moments a call is tried at.
const LOOKS_AHEAD: usize = 32;

impl Call<'_> {
    pub fn with_true_wait(&self, stop: Stop) -> Stop {
        let mut stop = self.allow_for_lifts_holds(stop);
        stop.refusal.retry = self.true_retry(&stop.refusal);
        stop
    }

    /// A lift whose budget is taken up by calls in progress, but not spent, may apply again at any moment.
    fn allow_for_lifts_holds(&self, stop: Stop) -> Stop {
        if !self.policy.has_lift_budget(self.caller) {
            return stop;
        }
        match self.worst_stop(&self.resolve(OpenHolds::Ignored)) {
            None => Stop { refusal: Refusal { reason: Reason::Held, retry: RETRY_WHEN_HELD, ..stop.refusal }, ..stop },
            Some(under_lift) if stop.outranks(&under_lift) => under_lift,
            Some(_) => stop,
        }
    }

    fn resolve(&self, holds: OpenHolds) -> Resolved<'_> {
        self.policy.resolve_for_call(self.spend, self.caller, self.view.now.calendar, self.needs.usd(), holds)
    }

    fn true_retry(&self, refusal: &Refusal) -> Retry {
        let Retry::After { seconds } = refusal.retry else {
            return Retry::Never;
        };
        if refusal.reason == Reason::Held || self.only_gains_room_until(self.time_after(seconds)) {
            return refusal.retry;
        }
        self.look_ahead(refusal.limit.as_deref(), seconds).map_or(Retry::Never, |seconds| Retry::After { seconds })
    }

    /// Whether, up to `then`, every limit keeps its `max` and can only empty. The longest of their waits is then the
    /// true one, as it is for most refusals.
    fn only_gains_room_until(&self, then: Time) -> bool {
        let now = &self.view.now;
        !now.has_stepped_back()
            && then <= Time::MAX
            && !self.view.has_counted_ahead()
            && !self.policy.has_change_ahead(self.caller, now.calendar, then)
            && !self.view.counters.credits().expire_between(now.calendar, then)
            && Call { view: &self.view.at(then), ..*self }.refusal_by_service_budget().is_none()
    }

    /// Tries the call again when its wait is up, and before that wherever the `max` of the limit that is in its
    /// way may change. Waits are in seconds from now. There is none if the call's chance goes first, as a lift's does.
    fn look_ahead(&self, waited_for: Option<&str>, own_wait: u64) -> Option<u64> {
        let mut wait = Some(own_wait);
        // This changes from look to look, but the caller is told of `waited_for`, and so waits through its holds.
        let mut in_the_way = waited_for.map(Text::from);
        let mut then = *self.view;
        let mut caller = self.caller.clone();
        let mut tried = 0;
        for _ in 0..LOOKS_AHEAD {
            let next_edge = |limit| self.policy.next_change(&caller, limit, then.now.calendar);
            let edge = in_the_way.as_deref().and_then(next_edge);
            let to_edge = edge.map(|edge| (edge - self.view.now.wall).ceil_seconds().max(tried + 1));
            tried = to_edge.into_iter().chain(wait).min()?;
            then = self.view.at(self.time_after(tried));
            if self.caller.terms.next_tier.is_some() {
                caller = self.policy.as_of(self.caller.clone(), then.now.wall);
            }

            let later = Call { caller: &caller, view: &then, waited_for, ..*self };
            let Some(stop) = later.worst_stop(&later.resolve(OpenHolds::Counted)) else {
                return Some(tried);
            };
            let refusal = later.allow_for_lifts_holds(stop).refusal;
            wait = match refusal.retry {
                _ if refusal.reason == Reason::Held => return Some(tried),
                Retry::After { seconds } => Some(tried.saturating_add(seconds)),
                // Another lift may yet make room.
                Retry::Never => wait.filter(|wait| tried < *wait),
            };
            in_the_way = refusal.limit;
        }
        wait
    }

    fn time_after(&self, seconds: u64) -> Time {
        self.view.now.wall + Span::seconds(seconds as i64)
    }
}
