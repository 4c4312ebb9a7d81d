//! Finds the callers nearest to a limit, at a bounded cost however many there are.

use std::time::{Duration, Instant};

use hashbrown::HashMap;
use serde::Serialize;
use weir_engine::ledger::SLOTS;
use weir_engine::values::Period;
use weir_engine::{Status, Text, Time, Usd};

use crate::Control;

const SHOWN: usize = 50;
/// Viewers within this time of one another share a scan.
const SHARED_FOR: Duration = Duration::from_millis(200);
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
    /// When it was made, by the system and by the service.
    made: Option<(Instant, Time)>,
    next_slot: usize,
}

impl Control {
    pub(super) fn gauges(&self, now: Time) -> Vec<Gauge> {
        let mut board = self.live.gauges.lock();
        // The service's own time counts too, so that a test which moves the clock sees a new board.
        let is_fresh = |(made, at): (Instant, Time)| made.elapsed() < SHARED_FOR && (1..1000).contains(&(now - at));
        if !board.made.is_some_and(is_fresh) {
            self.refresh(&mut board, now);
        }
        board.gauges.clone()
    }

    fn refresh(&self, board: &mut Board, now: Time) {
        let started = Instant::now();
        let recent = self.live.state.lock().recent.clone();
        let policy = self.policy();
        let score = |client: &str, counters: &_| Status::fullness_of(&policy, client, counters, now);
        let mut scores: HashMap<Text, f64> = HashMap::new();
        for client in recent.into_iter().chain(board.gauges.iter().map(|gauge| gauge.client.as_str().into())) {
            if !client.is_empty() {
                scores
                    .entry(client)
                    .or_insert_with_key(|client| self.ledger.read(client, |counters| score(client, counters)));
            }
        }
        let bar = board.gauges.get(SHOWN - 1).map_or(0.0, |last| scores[last.client.as_str()]);
        for _ in (0..SLOTS).take_while(|_| started.elapsed() < SCAN_BUDGET) {
            self.ledger.visit(board.next_slot, |slot| {
                let scored = slot.iter().map(|(client, counters)| (client, score(client, counters)));
                scores.extend(scored.filter(|(_, score)| *score > bar).map(|(client, score)| (client.clone(), score)));
            });
            board.next_slot = (board.next_slot + 1) % SLOTS;
        }

        let mut ranked = Vec::from_iter(scores);
        ranked.sort_unstable_by(|(a, a_score), (b, b_score)| b_score.total_cmp(a_score).then_with(|| a.cmp(b)));
        let gauge = |(client, fullness): (Text, f64)| {
            self.ledger.read(&client, |counters| {
                let today = counters.used_in(Period::Day, now);
                Gauge {
                    client: client.to_string(),
                    name: policy.client(&client).map(|client| client.name.to_string()).unwrap_or_default(),
                    fullness,
                    calls_today: today[weir_engine::values::Meter::Calls],
                    spend_today: today.usd(),
                    last_seen: counters.last_seen(),
                    status: Status::of_client(&policy, &client, counters, now),
                }
            })
        };
        board.gauges = ranked.into_iter().take(SHOWN).map(gauge).collect();
        board.made = Some((Instant::now(), now));
    }
}
