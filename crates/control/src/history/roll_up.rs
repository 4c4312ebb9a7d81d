//! Turns records into rows of history.

use std::sync::LazyLock;

use compact_str::{ToCompactString, format_compact};
use hashbrown::HashMap;
use weir_engine::counters::Applied;
use weir_engine::record::Kind;
use weir_engine::values::{Ip, MINUTE_MS, Meter};
use weir_engine::{Record, Text, Usd};

use super::{Figures, Series, TOTALS};
use crate::Result;
use crate::store::Writer;

/// Stored figures stop here, so that adding to them never overflows.
pub const MAX_FIGURE: u64 = 4_000_000_000_000_000_000;

const RECENT_ROWS: usize = 8;

pub const INSERT: &str =
    "INSERT INTO usage (series, start, slot, client, key_id, tool, model, label, calls, refused, tokens, usd)";

/// The clause that adds to a row that is already there.
pub static ON_CONFLICT: LazyLock<String> = LazyLock::new(|| {
    let add = ["calls", "refused", "tokens", "usd"].map(|column| {
        let sum = format!("usage.{column} + excluded.{column}");
        format!("{column} = CASE WHEN {sum} > {MAX_FIGURE} THEN {MAX_FIGURE} ELSE {sum} END")
    });
    format!("ON CONFLICT (series, start, slot, client, key_id, tool, model, label) DO UPDATE SET {}", add.join(", "))
});

/// In the order of the table's key.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RowKey {
    series: Series,
    start: i64,
    slot: i64,
    client: Text,
    key_id: u64,
    tool: Text,
    model: Text,
    label: Text,
}

/// Most records add to one minute's row. Hours, days, addresses and totals are derived from it.
#[derive(Default)]
pub struct RollUp {
    minutes: HashMap<(RowKey, Option<Ip>), Figures>,
    others: HashMap<RowKey, Figures>,
    /// The latest few rows, on their way to `minutes`. Comparing with them is quicker than building a key.
    recent: Vec<((RowKey, Option<Ip>), Figures)>,
}

impl RollUp {
    pub fn add(&mut self, slot: usize, record: &Record, applied: &Applied) {
        let used = record.charge.used;
        let mut figures =
            Figures { calls: used[Meter::Calls], refused: 0, tokens: used[Meter::Tokens], usd: used.usd() };
        let (one_call, one_refusal) =
            (Figures { calls: 1, ..Figures::default() }, Figures { refused: 1, ..Figures::default() });
        let model = match &record.kind {
            Kind::Event { model, .. } => model.as_str(),
            _ => "",
        };
        let key = |series: Series, label: Text| RowKey {
            series,
            start: applied.at.floor(series.step_ms()).0,
            slot: slot as i64,
            client: record.client.clone(),
            key_id: 0,
            tool: Text::default(),
            model: if series == Series::Unpriced { model.into() } else { Text::default() },
            label,
        };
        let mut note = |series, label, figures| *self.others.entry(key(series, label)).or_default() += figures;

        match &record.kind {
            Kind::Refused(_) => figures = one_refusal,
            Kind::Observed(refusal) => note(Series::Observed, refusal.reason.as_str().into(), one_refusal),
            Kind::Event { refused, estimated, .. } => {
                figures.refused = *refused;
                if *estimated {
                    note(Series::Unpriced, Text::default(), Figures { calls: 1, refused: 0, ..figures });
                }
            }
            Kind::Free => figures = Figures::default(),
            Kind::Allowed | Kind::Adjustment => {}
        }
        for (limit, meter, excess) in &applied.overage {
            let of = |wanted| if *meter == wanted { *excess } else { 0 };
            let excess =
                Figures { calls: of(Meter::Calls), refused: 0, tokens: of(Meter::Tokens), usd: Usd(of(Meter::Usd)) };
            note(Series::Overage, limit.clone(), excess);
        }
        if let Some(notes) = &record.notes {
            for lift in &notes.lifts {
                note(Series::Lifted, lift.to_compact_string(), figures);
                if notes.rescued {
                    note(Series::Rescued, lift.to_compact_string(), figures);
                }
            }
            for refusal in &notes.shadowed {
                note(Series::Shadowed, refusal.limit.clone().unwrap_or_default(), one_refusal);
            }
            if let Some(why) = notes.downgrade {
                note(Series::Downgraded, format_compact!("{why:?}").to_lowercase(), one_call);
            }
        }
        if figures == Figures::default() {
            return;
        }
        let (key_id, start) = (applied.key.map_or(0, |key| key.0), applied.at.floor(MINUTE_MS).0);
        let charge = &record.charge;
        let is_same = |(row, ip): &(RowKey, Option<Ip>)| {
            row.client == record.client
                && (row.start, row.key_id, *ip) == (start, key_id, charge.ip)
                && row.tool == charge.tool
                && row.model == model
        };
        if let Some((_, sum)) = self.recent.iter_mut().rev().find(|(row, _)| is_same(row)) {
            *sum += figures;
            return;
        }
        if self.recent.len() == RECENT_ROWS || self.recent.first().is_some_and(|((row, _), _)| row.slot != slot as i64)
        {
            self.settle();
        }
        let row =
            RowKey { key_id, tool: charge.tool.clone(), model: model.into(), ..key(Series::Minutes, Text::default()) };
        self.recent.push(((row, charge.ip), figures));
    }

    fn settle(&mut self) {
        for (row, figures) in self.recent.drain(..) {
            *self.minutes.entry(row).or_default() += figures;
        }
    }

    /// About how many rows it will write.
    pub fn len(&self) -> usize {
        3 * (self.minutes.len() + self.recent.len()) + self.others.len()
    }

    /// Sorted, so that writing them visits each page of the table once.
    pub fn into_rows(mut self) -> Vec<(RowKey, Figures)> {
        self.settle();
        let mut rows = self.others;
        for ((minute, ip), figures) in self.minutes {
            let at = |series: Series| RowKey {
                series,
                start: weir_engine::Time(minute.start).floor(series.step_ms()).0,
                ..minute.clone()
            };
            for series in [Series::Minutes, Series::Hours, Series::Days] {
                *rows.entry(at(series)).or_default() += figures;
            }
            if let Some(ip) = ip {
                let (tool, model, label) = (Text::default(), Text::default(), ip.caller().to_compact_string());
                *rows.entry(RowKey { key_id: 0, tool, model, label, ..at(Series::Addresses) }).or_default() += figures;
            }
        }
        let mut totals: HashMap<RowKey, Figures> = HashMap::new();
        for (key, figures) in rows.iter().filter(|(key, _)| key.series != Series::Addresses) {
            *totals.entry(RowKey { slot: TOTALS, client: Text::default(), key_id: 0, ..key.clone() }).or_default() +=
                *figures;
        }
        let mut rows: Vec<_> = rows.into_iter().chain(totals).collect();
        rows.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
        rows
    }

    pub async fn write(writer: &mut Writer, rows: &[(RowKey, Figures)]) -> Result<()> {
        let insert = writer.insert(INSERT, ON_CONFLICT.as_str(), rows, |row, (key, figures)| {
            row.value(key.series as i64).value(key.start).value(key.slot).value(key.client.as_str());
            row.value(key.key_id as i64).value(key.tool.as_str()).value(key.model.as_str()).value(key.label.as_str());
            for figure in [figures.calls, figures.refused, figures.tokens, figures.usd.0] {
                row.value(figure.min(MAX_FIGURE) as i64);
            }
        });
        insert.await.map(drop)
    }
}
