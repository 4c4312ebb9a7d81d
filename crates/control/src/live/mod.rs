//! What is happening now, kept in memory from the batches that this node absorbs.

mod gauges;
mod log;

use std::collections::VecDeque;

use parking_lot::Mutex;
use serde::Serialize;
use weir_engine::record::Kind;
use weir_engine::values::Meter;
use weir_engine::{Reason, Record, Text, Time, Usd};

pub use gauges::Gauge;
pub use log::{Incident, IncidentKind, Throttled};

use crate::history::Figures;
use crate::{Actor, Control, Need, Result};

const PULSE_SECONDS: usize = 300;
const RECENT_CLIENTS: usize = 256;

/// Running totals since this node started; in a fleet, of every node's work.
#[derive(Clone, Debug, Default)]
pub struct Totals {
    pub figures: Figures,
    pub allowed_checks: u64,
    /// In the order of [`Reason::ALL`].
    pub refused_checks: [u64; Reason::ALL.len()],
    pub events: u64,
}

#[derive(Default)]
struct State {
    /// The seconds in which anything happened, oldest first.
    pulse: VecDeque<(Time, Figures)>,
    totals: Totals,
    log: log::Log,
    /// Clients that were just active, so that the gauges find them without a full scan.
    recent: VecDeque<Text>,
}

#[derive(Default)]
pub struct Live {
    state: Mutex<State>,
    gauges: Mutex<gauges::Board>,
}

/// Everything on the live page, at one moment.
#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct Frame {
    pub at: Time,
    /// One entry for each of the last 300 seconds, oldest first. The last second is not over.
    pub pulse: Vec<Figures>,
    pub spend_today: Usd,
    pub daily_budget_usd: Option<Usd>,
    /// The callers nearest to a limit, nearest first.
    pub gauges: Vec<Gauge>,
    /// Addresses that were rate limited in the last five minutes, most refused first.
    pub throttled: Vec<Throttled>,
    /// The store cannot be written.
    pub degraded: bool,
}

impl Live {
    /// Takes in a batch: its count of plain calls, the client of one of them, and its other records.
    pub fn observe(&self, now: Time, plain_calls: u64, sample: Option<Text>, noted: &[Record]) {
        let mut state = self.state.lock();
        let mut figures = Figures { calls: plain_calls, ..Figures::default() };
        state.totals.allowed_checks += plain_calls;
        for record in noted {
            let used = record.charge.used;
            let used = Figures { calls: used[Meter::Calls], refused: 0, tokens: used[Meter::Tokens], usd: used.usd() };
            match &record.kind {
                Kind::Refused(refusal) => {
                    figures.refused += 1;
                    state.totals.refused_checks[refusal.reason as usize] += 1;
                }
                Kind::Event { refused, .. } => {
                    figures += Figures { refused: *refused, ..used };
                    state.totals.events += 1;
                }
                Kind::Allowed | Kind::Observed(_) => {
                    figures += used;
                    state.totals.allowed_checks += 1;
                }
                Kind::Free | Kind::Adjustment => {}
            }
            state.log.add(record);
        }
        state.totals.figures += figures;

        let second = now.floor(1000);
        match state.pulse.back_mut() {
            Some((last, sum)) if *last == second => *sum += figures,
            _ => push_bounded(&mut state.pulse, (second, figures), PULSE_SECONDS),
        }
        for client in sample.into_iter().chain(noted.iter().rev().take(4).map(|record| record.client.clone())) {
            push_bounded(&mut state.recent, client, RECENT_CLIENTS);
        }
    }
}

fn push_bounded<T>(queue: &mut VecDeque<T>, item: T, most: usize) {
    if queue.len() >= most {
        queue.pop_front();
    }
    queue.push_back(item);
}

impl Control {
    /// Cheap to call from many viewers: the scan behind the gauges is shared, and has a time budget.
    pub fn live(&self, actor: &Actor) -> Result<Frame> {
        actor.require(Need::View)?;
        let at = self.now();
        let gauges = self.gauges(at);
        let mut pulse = vec![Figures::default(); PULSE_SECONDS];
        let throttled = {
            let state = self.live.state.lock();
            for (second, figures) in &state.pulse {
                if let Some(age) =
                    usize::try_from((at.floor(1000) - *second) / 1000).ok().filter(|age| *age < PULSE_SECONDS)
                {
                    pulse[PULSE_SECONDS - 1 - age] += *figures;
                }
            }
            state.log.throttled(at)
        };
        let policy = self.policy();
        let (spend_today, daily_budget_usd) = (policy.spend.on_day(at), policy.settings().daily_budget_usd);
        Ok(Frame { at, pulse, spend_today, daily_budget_usd, gauges, throttled, degraded: !self.is_ready() })
    }

    /// The latest refusals and downgrades that `keep` accepts, newest first.
    pub fn incidents(&self, actor: &Actor, limit: usize, keep: impl Fn(&Incident) -> bool) -> Result<Vec<Incident>> {
        actor.require(Need::View)?;
        Ok(self.live.state.lock().log.incidents().filter(|incident| keep(incident)).take(limit).cloned().collect())
    }

    pub fn totals(&self, actor: &Actor) -> Result<Totals> {
        actor.require(Need::Backend)?;
        Ok(self.live.state.lock().totals.clone())
    }
}
