//! Finds the callers nearest to a limit, at a bounded cost however many there are.

use std::time::{Duration, Instant};

use hashbrown::HashMap;
use serde::Serialize;
use weir_engine::ledger::SLOTS;
use weir_engine::status::LimitStatus;
use weir_engine::values::{Amounts, Meter, Period};
use weir_engine::{CallerKind, Counters, Policy, Span, Status, Text, Time, Usd};

use super::Live;
use crate::Result;
use crate::history::{Query, Series};
use crate::names::{client_name, is_erased};
use crate::policy::{is_crowded, scan};

const SHOWN: usize = 50;
/// Viewers within this time of one another share a scan.
const SHARED_FOR: Duration = Duration::from_millis(200);
/// A board that is older than this has no viewers.
const WATCHED_FOR: Duration = Duration::from_secs(30);
/// A scan takes up where the last one stopped, and stops after this long.
const SCAN_BUDGET: Duration = Duration::from_millis(5);

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct Gauge {
    pub client: String,
    pub name: String,
    /// Of its fullest limit: 1 is at the limit.
    pub fullness: f64,
    pub calls_today: u64,
    pub spend_today: Usd,
    pub last_seen: Time,
    pub status: Status,
}

#[derive(Default)]
pub struct Board {
    gauges: Vec<Gauge>,
    made: Option<Made>,
    next_slot: usize,
    /// For each address on the board, what it used today before it idled and its counters were freed.
    forgotten: HashMap<String, Amounts>,
    forgotten_day: Time,
    /// The crowded clients that a scan has met. They are measured apart, and have no gauge until then.
    crowded: HashMap<Text, Option<Gauge>>,
}

/// When a board was made, by the system's clock and by the service's.
#[derive(Clone, Copy)]
struct Made {
    instant: Instant,
    time: Time,
}

impl Board {
    fn is_watched(&self) -> bool {
        self.made.is_some_and(|made| made.instant.elapsed() <= WATCHED_FOR)
    }
}

impl Made {
    /// The service's own time counts too, so that a test which moves the clock sees a new board.
    fn is_fresh(self, now: Time) -> bool {
        self.instant.elapsed() < SHARED_FOR && self.time < now && now - self.time < Span::SECOND
    }
}

impl Live {
    pub(super) fn gauges(&self, now: Time) -> Vec<Gauge> {
        let mut board = self.board.lock();
        if !board.made.is_some_and(|made| made.is_fresh(now)) {
            self.refresh(&mut board, now);
        }
        board.gauges.clone()
    }

    /// Reads today's history of the addresses on the board, if anyone is looking at it. Viewers never wait for that.
    pub async fn read_todays_usage(&self) -> Result<()> {
        self.recorder.forget_erased(&self.meter.policy());
        let mut addresses: Vec<String> = {
            let board = self.board.lock();
            if !board.is_watched() {
                return Ok(());
            }
            board.gauges.iter().map(|gauge| gauge.client.clone()).collect()
        };
        addresses.retain(|id| CallerKind::of(id) == CallerKind::Address);
        if !addresses.is_empty() {
            self.meter.fold_if_cheap().await?;
        }
        let now = self.meter.now();
        let today = Period::Day.around(now);
        let mut forgotten = HashMap::new();
        for address in addresses {
            let query = Query { client: Some(address.clone()), ..Query::new(Series::Days, today.start, today.end) };
            let mut used = self.history.total(&query).await?.amounts();
            used -= self.meter.readings().read(&address, |counters| counters.used_despite_resets(Period::Day, now));
            forgotten.insert(address, used);
        }
        let mut board = self.board.lock();
        board.forgotten = forgotten;
        board.forgotten_day = today.start;
        Ok(())
    }

    /// Makes the gauges of crowded clients, on a thread of its own, if anyone is looking.
    pub async fn measure_crowded(&self) -> Result<()> {
        let clients: Vec<Text> = {
            let mut board = self.board.lock();
            if !board.is_watched() {
                board.crowded.clear();
            }
            board.crowded.keys().cloned().collect()
        };
        if clients.is_empty() {
            return Ok(());
        }
        let live = self.clone();
        let measure = move |policy: &Policy| {
            let mut crowded = HashMap::new();
            for client in clients.into_iter().filter(|client| live.meter.readings().read(client, is_crowded)) {
                let mut gauge = live.gauge(policy, &client, 0.0, live.meter.now());
                gauge.fullness = gauge.status.limits.iter().map(LimitStatus::fullness).fold(0.0, f64::max);
                crowded.insert(client, Some(gauge));
            }
            crowded
        };
        let crowded = scan(&self.meter, measure).await?;
        self.board.lock().crowded = crowded;
        Ok(())
    }

    fn refresh(&self, board: &mut Board, now: Time) {
        let started = Instant::now();
        let policy = self.meter.policy();
        let readings = self.meter.readings();
        let crowded = &mut board.crowded;
        let mut fullness_of = |client: &str, counters: &Counters| {
            if is_crowded(counters) {
                return crowded.entry(client.into()).or_default().as_ref().map_or(0.0, |gauge| gauge.fullness);
            }
            Status::fullness_of(&policy, readings.spend(), client, counters, now)
        };

        let mut candidates: HashMap<Text, f64> = HashMap::new();
        let shown = board.gauges.iter().map(|gauge| Text::new(&gauge.client));
        for client in self.recorder.recent_clients().into_iter().chain(shown) {
            if !client.is_empty() && !candidates.contains_key(&client) && !is_erased(&policy, &client) {
                let fullness = readings.read(&client, |counters| fullness_of(&client, counters));
                candidates.insert(client, fullness);
            }
        }
        let to_beat = board
            .gauges
            .get(SHOWN - 1)
            .map_or(0.0, |last| candidates.get(last.client.as_str()).copied().unwrap_or(0.0));
        for _ in 0..SLOTS {
            if started.elapsed() >= SCAN_BUDGET {
                break;
            }
            readings.visit(board.next_slot, |slot| {
                for (client, counters) in slot.iter() {
                    let fullness = fullness_of(client, counters);
                    if fullness > to_beat {
                        candidates.insert(client.clone(), fullness);
                    }
                }
            });
            board.next_slot = (board.next_slot + 1) % SLOTS;
        }

        let mut ranked = Vec::from_iter(candidates);
        ranked.sort_unstable_by(|(a, a_fullness), (b, b_fullness)| {
            b_fullness.total_cmp(a_fullness).then_with(|| a.cmp(b))
        });
        ranked.truncate(SHOWN);
        let gauge = |(client, fullness): &(Text, f64)| match board.crowded.get(client) {
            Some(measured) => measured.clone(),
            None => Some(self.gauge(&policy, client, *fullness, now)),
        };
        board.gauges = ranked.iter().filter_map(gauge).collect();
        if board.forgotten_day == Period::Day.start(now) {
            for gauge in &mut board.gauges {
                let forgotten = board.forgotten.get(&gauge.client).copied().unwrap_or_default();
                gauge.calls_today += forgotten[Meter::Calls];
                gauge.spend_today += forgotten.usd();
            }
        }
        board.made = Some(Made { instant: Instant::now(), time: now });
    }

    fn gauge(&self, policy: &Policy, client: &str, fullness: f64, now: Time) -> Gauge {
        let readings = self.meter.readings();
        readings.read(client, |counters| {
            let today = counters.used_despite_resets(Period::Day, now);
            Gauge {
                client: client.into(),
                name: client_name(policy, client),
                fullness,
                calls_today: today[Meter::Calls],
                spend_today: today.usd(),
                last_seen: counters.last_seen(),
                status: Status::of_client(policy, readings.spend(), client, counters, now),
            }
        })
    }
}
