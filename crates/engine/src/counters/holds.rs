//! A client's open holds, indexed so that no question about them grows with their number.

use std::ops::{AddAssign, SubAssign};
use std::sync::Arc;

use rpds::RedBlackTreeMapSync as Tree;

use super::clock::Now;
use super::hold::{Hold, OnLapse};
use super::members::Members;
use crate::limits::Per;
use crate::values::{KeyId, Meter, Span, Text, Time};

/// Holds are numbered as they are opened.
type Serial = u64;

#[derive(Clone, Debug, Default)]
pub(crate) struct Holds {
    by_id: Tree<(Text, Serial), Arc<Hold>>,
    all: Group,
    by_key: Members<Option<KeyId>, Group>,
    by_user: Members<Text, Group>,
    /// How many are charged if they lapse.
    charged: usize,
    opened: Serial,
}

/// The holds of a client, a key or a user.
#[derive(Clone, Debug, Default)]
pub(super) struct Group {
    by_lapse: Tree<(i64, Serial), Arc<Hold>>,
    sums: Vec<Sum>,
}

/// The holds of one tool and one hour. No limit tells those apart.
#[derive(Clone, Debug)]
struct Sum {
    tool: Text,
    hour: Time,
    weight: Weight,
}

/// What some holds come to. Its sums cannot overflow, so a hold can always be taken out again.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Weight {
    pub holds: usize,
    /// On `calls`, the charged calls in progress.
    amounts: [u128; 3],
    credits: [u128; 3],
}

/// Which holds weigh on a limit.
pub(super) struct Weighing<F> {
    pub since: Time,
    /// Whether one that is to be charged still weighs after it has lapsed.
    pub until_charged: bool,
    pub covers: F,
}

impl Weight {
    fn of(hold: &Hold) -> Self {
        let mut amounts = hold.terms.amounts;
        amounts[Meter::Calls] = hold.calls.min(1);
        let credits = Meter::ALL.map(|meter| hold.terms.credits[meter].into());
        Self { holds: 1, amounts: Meter::ALL.map(|meter| amounts[meter].into()), credits }
    }

    pub fn on(&self, meter: Meter) -> u64 {
        self.amounts[meter as usize].try_into().unwrap_or(u64::MAX)
    }

    /// The part that has been set aside from credits.
    pub fn on_credits(&self, meter: Meter) -> u64 {
        self.credits[meter as usize].try_into().unwrap_or(u64::MAX)
    }
}

impl AddAssign for Weight {
    fn add_assign(&mut self, more: Self) {
        self.holds += more.holds;
        for index in 0..Meter::ALL.len() {
            self.amounts[index] += more.amounts[index];
            self.credits[index] += more.credits[index];
        }
    }
}

impl SubAssign for Weight {
    fn sub_assign(&mut self, less: Self) {
        self.holds -= less.holds;
        for index in 0..Meter::ALL.len() {
            self.amounts[index] -= less.amounts[index];
            self.credits[index] -= less.credits[index];
        }
    }
}

impl Group {
    pub fn weight(&self, weighing: &Weighing<impl Fn(&str) -> bool>, now: &Now) -> Weight {
        let mut weight = Weight::default();
        for sum in &self.sums {
            if sum.hour >= weighing.since && (weighing.covers)(&sum.tool) {
                weight += sum.weight;
            }
        }
        for (_, hold) in self.lapsed(now) {
            let still_weighs = weighing.until_charged && hold.is_open(now);
            if !still_weighs && hold.at >= weighing.since && (weighing.covers)(&hold.tool) {
                weight -= Weight::of(hold);
            }
        }
        weight
    }

    /// Soonest to lapse first.
    pub fn iter(&self) -> impl Iterator<Item = &Hold> {
        self.by_lapse.values().map(Arc::as_ref)
    }

    /// There are few, as each check clears them out.
    fn lapsed(&self, now: &Now) -> impl Iterator<Item = (Serial, &Arc<Hold>)> {
        // Starting a walk of the tree allocates.
        let has_any = self.by_lapse.first().is_some_and(|(_, hold)| hold.has_lapsed(now));
        let walk = has_any.then(|| self.by_lapse.iter()).into_iter().flatten();
        walk.take_while(|(_, hold)| hold.has_lapsed(now)).map(|((_, serial), hold)| (*serial, hold))
    }

    fn insert(&mut self, serial: Serial, hold: &Arc<Hold>) {
        self.by_lapse.insert_mut((hold.lapses, serial), hold.clone());
        let weight = Weight::of(hold);
        match self.sum_of(hold) {
            Some(index) => self.sums[index].weight += weight,
            None => self.sums.push(Sum { tool: hold.tool.clone(), hour: hold.at.floor(Span::HOUR), weight }),
        }
    }

    /// Says whether that leaves it empty.
    fn remove(&mut self, serial: Serial, hold: &Hold) -> bool {
        self.by_lapse.remove_mut(&(hold.lapses, serial));
        let index = self.sum_of(hold).expect("each hold is in a sum");
        self.sums[index].weight -= Weight::of(hold);
        if self.sums[index].weight.holds == 0 {
            self.sums.swap_remove(index);
        }
        self.sums.is_empty()
    }

    fn sum_of(&self, hold: &Hold) -> Option<usize> {
        let hour = hold.at.floor(Span::HOUR);
        self.sums.iter().position(|sum| sum.hour == hour && sum.tool == hold.tool)
    }
}

impl Holds {
    pub fn len(&self) -> usize {
        self.by_id.size()
    }

    pub fn is_empty(&self) -> bool {
        self.by_id.is_empty()
    }

    pub fn oldest_first(&self) -> Vec<&Hold> {
        let mut holds: Vec<_> = self.by_id.iter().collect();
        holds.sort_unstable_by_key(|((_, serial), _)| *serial);
        holds.into_iter().map(|(_, hold)| hold.as_ref()).collect()
    }

    /// Oldest first.
    pub fn named(&self, id: &str) -> impl DoubleEndedIterator<Item = &Hold> + use<'_> {
        self.numbered(id).map(|(_, hold)| hold.as_ref())
    }

    /// The groups that weigh on a caller's limit. A hold that named no key weighs on every key.
    pub(super) fn groups(&self, per: Per, key: Option<KeyId>, user: &str) -> impl Iterator<Item = &Group> {
        let groups = match per {
            Per::Client => [Some(&self.all), None],
            Per::Key => [self.by_key.get(&None), key.and_then(|_| self.by_key.get(&key))],
            Per::User => [self.by_user.get(user), None],
        };
        groups.into_iter().flatten()
    }

    /// Those that have lapsed and are still to be charged, the first to lapse first.
    pub fn due(&self, now: &Now) -> Vec<&Hold> {
        self.all.lapsed(now).map(|(_, hold)| hold.as_ref()).filter(|hold| hold.is_open(now)).collect()
    }

    /// Of those that are charged if they lapse, the first to do so.
    pub fn next_charged(&self) -> Option<&Hold> {
        if self.charged == 0 {
            return None;
        }
        self.all.iter().find(|hold| hold.terms.on_lapse == OnLapse::Charge)
    }

    pub fn open(&mut self, hold: Hold) {
        self.opened += 1;
        self.insert(self.opened, Arc::new(hold));
    }

    /// Of those with this id that are wanted, removes the one that a user means.
    pub fn take(&mut self, id: &str, user: &str, is_wanted: impl Fn(&Hold) -> bool) -> Option<Hold> {
        let (serial, hold) = self.meant_by(id, user, is_wanted)?;
        Some(self.remove(serial, hold.clone()))
    }

    /// Removes the newest with this id that is wanted.
    pub fn take_newest(&mut self, id: &str, is_wanted: impl Fn(&Hold) -> bool) -> Option<Hold> {
        let (serial, hold) = self.numbered(id).rfind(|(_, hold)| is_wanted(hold))?;
        Some(self.remove(serial, hold.clone()))
    }

    /// Changes the one that a user means by this id, which keeps its place, and gives it as it was.
    pub fn change(&mut self, id: &str, user: &str, change: impl FnOnce(&mut Hold)) -> Option<Hold> {
        let (serial, hold) = self.meant_by(id, user, |_| true)?;
        let before = self.remove(serial, hold.clone());
        let mut after = before.clone();
        change(&mut after);
        self.insert(serial, Arc::new(after));
        Some(before)
    }

    pub fn release_lapsed(&mut self, now: &Now) {
        let released = self.all.lapsed(now).filter(|(_, hold)| !hold.is_open(now));
        let released: Vec<_> = released.map(|(serial, hold)| (serial, hold.clone())).collect();
        for (serial, hold) in released {
            self.remove(serial, hold);
        }
    }

    /// Users may well choose the same ids, so a user's own oldest comes before anyone else's.
    pub(super) fn meant_by(
        &self,
        id: &str,
        user: &str,
        is_wanted: impl Fn(&Hold) -> bool,
    ) -> Option<(Serial, &Arc<Hold>)> {
        let wanted = || self.numbered(id).filter(|(_, hold)| is_wanted(hold));
        wanted().find(|(_, hold)| hold.user == user).or_else(|| wanted().next())
    }

    fn numbered(&self, id: &str) -> impl DoubleEndedIterator<Item = (Serial, &Arc<Hold>)> + use<'_> {
        let named = self.by_id.range((Text::from(id), 0)..=(Text::from(id), Serial::MAX));
        named.map(|((_, serial), hold)| (*serial, hold))
    }

    fn insert(&mut self, serial: Serial, hold: Arc<Hold>) {
        self.charged += usize::from(hold.terms.on_lapse == OnLapse::Charge);
        self.all.insert(serial, &hold);
        self.by_key.get_or_default(&hold.key).insert(serial, &hold);
        self.by_user.get_or_default(&hold.user).insert(serial, &hold);
        self.by_id.insert_mut((hold.terms.id.clone(), serial), hold);
    }

    fn remove(&mut self, serial: Serial, hold: Arc<Hold>) -> Hold {
        self.charged -= usize::from(hold.terms.on_lapse == OnLapse::Charge);
        self.all.remove(serial, &hold);
        if self.by_key.get_or_default(&hold.key).remove(serial, &hold) {
            self.by_key.remove(&hold.key);
        }
        if self.by_user.get_or_default(&hold.user).remove(serial, &hold) {
            self.by_user.remove(&hold.user);
        }
        self.by_id.remove_mut(&(hold.terms.id.clone(), serial));
        Arc::unwrap_or_clone(hold)
    }
}

impl PartialEq for Holds {
    fn eq(&self, other: &Self) -> bool {
        self.oldest_first() == other.oldest_first()
    }
}
