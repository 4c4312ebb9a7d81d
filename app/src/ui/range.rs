//! The stretch of time that a view covers: `range=24h`, or `from` and `to`.

use weir_control::history::Step;
use weir_control::{Error, Result};
use weir_engine::Time;
use weir_engine::values::{DAY_MS, HOUR_MS, Period};

use super::{Href, Html, format, switch};

const PARAMETERS: &[&str] = &["range", "from", "to", "offset"];
/// Two years, which is as many daily bars as a chart can show.
const LONGEST_MS: i64 = 732 * DAY_MS;

/// Whole steps, so that a chart's bars add up to the range's total.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range {
    pub from: Time,
    pub to: Time,
    pub step: Step,
}

impl Range {
    /// A preset is `1h`, `6h`, `24h`, `7d`, `30d`, `month` or `last-month`.
    pub fn of(here: &Href, default: &str, now: Time) -> Result<Self> {
        let time = |name| {
            Some(here.get(name))
                .filter(|text| !text.is_empty())
                .map(|text| text.parse().map_err(|why: &str| Error::invalid(name, why)))
        };
        let last = |ms: i64, step: Step| {
            let to = now.floor(step.ms()) + step.ms();
            Ok(Self { from: to - ms, to, step })
        };
        let month = Period::Month.start(now);
        if let Some(from) = time("from") {
            return Self::between(from?, time("to").unwrap_or(Ok(now + 1))?, now);
        }
        match Some(here.get("range")).filter(|name| !name.is_empty()).unwrap_or(default) {
            "1h" => last(HOUR_MS, Step::Minute),
            "6h" => last(6 * HOUR_MS, Step::Minute),
            "24h" => last(DAY_MS, Step::Hour),
            "7d" => last(7 * DAY_MS, Step::Hour),
            "30d" => last(30 * DAY_MS, Step::Day),
            "month" => Ok(Self { from: month, to: Period::Month.end(now), step: Step::Day }),
            "last-month" => Ok(Self { from: Period::Month.start(month - 1), to: month, step: Step::Day }),
            _ => Err(Error::invalid("range", "is not a range that this page knows")),
        }
    }

    pub fn between(from: Time, to: Time, now: Time) -> Result<Self> {
        if !(1..=LONGEST_MS).contains(&(to - from)) {
            return Err(Error::invalid("to", "must be after from, by two years at most"));
        }
        let step = Step::suiting(from, to, now);
        Ok(Self { from: from.floor(step.ms()), to: (to + (step.ms() - 1)).floor(step.ms()), step })
    }

    /// `13 Mar 08:00 to 13 Mar 09:00 UTC`
    pub fn label(self) -> String {
        let (pattern, last) =
            if self.step == Step::Day { ("%-d %b %Y", self.to - 1) } else { ("%-d %b %H:%M", self.to) };
        format!("{} to {} UTC", format::time(self.from, pattern), format::time(last, pattern))
    }

    /// The address without its range, for a chart to add a selection to.
    pub fn unset(here: &Href) -> Href {
        here.without(PARAMETERS)
    }
}

/// Links to presets, as names and labels; `default` is the one that an address without a range shows.
pub fn range_switch(here: &Href, default: &str, presets: &[(&str, &str)]) -> Html {
    let shown = match (here.get("from"), here.get("range")) {
        ("", "") => default,
        ("", name) => name,
        _ => "",
    };
    let href = |name: &str| Range::unset(here).with("range", if name == default { "" } else { name });
    let presets = presets.iter().map(|(name, label)| (*label, href(name), *name == shown));
    switch("Range", presets.chain(shown.is_empty().then(|| ("Selection", here.clone(), true))))
}
