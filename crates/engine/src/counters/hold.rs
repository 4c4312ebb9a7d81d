//! Holds: dollars and tokens set aside for a call, until its real cost is reported or the hold lapses.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::{Counters, Now};
use crate::values::{Amounts, Ip, KeyId, LiftId, Span, Text, Time};

/// For each user of a client.
pub const MAX_OPEN_HOLDS: usize = 10_000;

/// In order of precedence.
pub type Lifts = SmallVec<[LiftId; 2]>;

/// What becomes of a hold that nobody settles.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum OnLapse {
    #[default]
    Release,
    /// What it held is recorded as an estimate.
    Charge,
}

/// What a check asked to hold, and was granted.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HoldTerms {
    pub id: Text,
    pub amounts: Amounts,
    /// The part of `amounts` that is set aside from the client's credits.
    pub credits: Amounts,
    pub on_lapse: OnLapse,
    pub model: Option<Box<HeldModel>>,
    /// The lifts that its call passed under, and that its cost will count against. `None` if that was not noted.
    pub lifts: Option<Lifts>,
}

/// What a hold by model was worked out from.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HeldModel {
    pub name: Text,
    pub provider: Option<Text>,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// Its dollars were worked out at a rate that may not be the provider's.
    pub has_unknown_rate: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Hold {
    pub terms: HoldTerms,
    pub key: Option<KeyId>,
    pub user: Text,
    pub ip: Option<Ip>,
    pub tool: Text,
    /// What its call was charged.
    pub calls: u64,
    pub at: Time,
    /// When it lapses, by the wall clock of its check.
    pub expires: Time,
    /// The same in the client's steady time.
    pub(crate) lapses: i64,
}

/// Tells a hold from another that was given the same id.
#[derive(Clone, Debug, PartialEq)]
pub struct HoldName {
    pub id: Text,
    pub expires: Time,
}

impl Hold {
    pub fn name(&self) -> HoldName {
        HoldName { id: self.terms.id.clone(), expires: self.expires }
    }

    pub fn lifts(&self) -> &[LiftId] {
        self.terms.lifts.as_deref().unwrap_or_default()
    }

    /// One that is charged when it lapses goes on weighing until that has been recorded.
    pub(super) fn is_open(&self, now: &Now) -> bool {
        !self.has_lapsed(now) || self.terms.on_lapse == OnLapse::Charge
    }

    pub(super) fn has_lapsed(&self, now: &Now) -> bool {
        self.lapses <= now.steady
    }

    /// Makes it lapse so long after `time`, which is now.
    pub(super) fn last_for(&mut self, seconds: u32, time: Time, now: &Now) {
        let lasts = Span::seconds(seconds.into());
        self.expires = time + lasts;
        self.lapses = now.steady + lasts.as_ms();
    }
}

impl Counters {
    /// The open hold that a user means by this id: its own oldest, or else anyone's.
    pub fn hold(&self, id: &str, user: &str, now: &Now) -> Option<&Hold> {
        let (_, hold) = self.holds.as_ref()?.meant_by(id, user, |hold| hold.is_open(now))?;
        Some(hold.as_ref())
    }

    /// Oldest first. Some may have lapsed.
    pub(crate) fn holds_named(&self, id: &str) -> impl DoubleEndedIterator<Item = &Hold> {
        self.holds.iter().flat_map(move |holds| holds.named(id))
    }

    /// Oldest first. Some may have lapsed.
    pub fn holds(&self) -> Vec<&Hold> {
        self.holds.as_ref().map(|holds| holds.oldest_first()).unwrap_or_default()
    }

    /// The holds that have lapsed and are still to be charged.
    pub fn holds_due(&self, time: Time) -> impl Iterator<Item = &Hold> {
        self.holds.iter().flat_map(move |holds| holds.due(&self.now(time)))
    }

    /// Of the holds that are charged if they lapse, the first to do so.
    pub(crate) fn next_charged_hold(&self) -> Option<&Hold> {
        self.holds.as_ref()?.next_charged()
    }
}
