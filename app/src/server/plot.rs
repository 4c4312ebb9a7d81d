//! Draws a chart. plotters draws the bars, which are stretched to fit; the labels are text, so they keep their size.

use plotters::prelude::{ChartBuilder, IntoDrawingArea, PathElement, RGBColor, Rectangle, SVGBackend};
use plotters::style::Color;
use weir_control::history::{Figures, Line};
use weir_engine::values::Meter;
use weir_engine::{Span, Time, Usd};

use super::Range;
use crate::ui::{Bar, Chart, Tone, format};

const SIZE: (u32, u32) = (4000, 1000);
/// plotters writes fixed colours. Each of these is drawn in a colour of its own, which is then swapped for the
/// class, so that the stylesheet decides. The first four are the tones.
const CLASSES: [&str; 6] = ["plain", "info", "warn", "bad", "grid", "limit"];
const GRID: u8 = 4;
const LIMIT: u8 = 5;

pub struct Series {
    pub name: &'static str,
    pub tone: Tone,
    /// One for each bar, in the meter's own unit.
    pub values: Vec<u64>,
}

pub struct Plot {
    pub start: Time,
    pub step: Span,
    pub meter: Meter,
    /// Stacked from the bottom.
    pub series: Vec<Series>,
    /// The bar that holds this moment is marked as unfinished.
    pub now: Time,
}

impl Plot {
    /// One entry for each step of the range, quiet ones too, from history that was read `by_time`.
    pub fn fill(range: Range, lines: &[Line]) -> Vec<Figures> {
        let mut steps = vec![Figures::default(); ((range.to - range.from) / range.step.length()) as usize];
        for line in lines.iter().filter(|line| (range.from..range.to).contains(&line.time)) {
            steps[((line.time - range.from) / range.step.length()) as usize] += line.figures;
        }
        steps
    }

    /// One meter of some figures. Calls have the refused ones on top.
    pub fn of(meter: Meter, start: Time, step: Span, figures: &[Figures], now: Time) -> Self {
        let series =
            |name, tone, read: fn(&Figures) -> u64| Series { name, tone, values: figures.iter().map(read).collect() };
        let series = match meter {
            Meter::Calls => {
                vec![series("Allowed", Tone::Plain, |it| it.calls), series("Refused", Tone::Bad, |it| it.refused)]
            }
            Meter::Tokens => vec![series("Tokens", Tone::Plain, |it| it.tokens)],
            Meter::Usd => vec![series("Spend", Tone::Plain, |it| it.usd.0)],
        };
        Self { start, step, meter, series, now }
    }

    fn bars(&self) -> usize {
        self.series.first().map_or(0, |series| series.values.len())
    }

    fn time(&self, bar: usize) -> Time {
        self.start + self.step * bar as i64
    }

    fn is_unfinished(&self, bar: usize) -> bool {
        (self.time(bar)..self.time(bar + 1)).contains(&self.now)
    }

    fn height(&self, bar: usize) -> u64 {
        self.series.iter().fold(0, |sum, series| sum.saturating_add(series.values[bar]))
    }

    fn time_label(&self, bar: usize, is_full: bool) -> String {
        let pattern = match self.step {
            step if step < Span::MINUTE => "%H:%M:%S",
            step if step >= Span::DAY => "%-d %b",
            _ if is_full || self.time(self.bars()) - self.start > Span::DAY => "%-d %b %H:%M",
            _ => "%H:%M",
        };
        format::time(self.time(bar), pattern)
    }

    fn bar(&self, bar: usize) -> Bar {
        let so_far = if self.is_unfinished(bar) { ", so far" } else { "" };
        let value = |series: &Series| format::quantity(self.meter.quantity(series.values[bar]));
        Bar {
            time: format!("{} UTC{so_far}", self.time_label(bar, true)),
            values: self.series.iter().map(value).collect(),
        }
    }

    fn figure(&self, amount: u64) -> String {
        match self.meter {
            Meter::Usd => format::money(Usd(amount)).replace(".00", ""),
            _ => format::short(amount),
        }
    }

    /// `limit` is the most that one bar may hold, with its name. It is drawn as a line.
    pub fn draw(&self, label: &str, limit: Option<(u64, String)>) -> Chart {
        let bars = self.bars();
        let peak = (0..bars).map(|bar| self.height(bar)).max().unwrap_or(0);
        // A limit far above the traffic would flatten it, so the legend alone then gives it.
        let line = limit.as_ref().map(|(max, _)| *max).filter(|max| *max / 20 <= peak);
        let scale = if line.is_some() { "" } else { " (above this scale)" };
        let top = round_top(peak.max(line.unwrap_or(0)), self.meter);
        let ticks = [6, 4, 5, 7].into_iter().find(|ticks| bars.is_multiple_of(*ticks)).unwrap_or(6).min(bars);
        Chart {
            description: format!("{label}. The highest bar is {}.", self.figure(peak)),
            svg: self.svg(top, line).unwrap_or_default(),
            start: self.start,
            step_ms: self.step.as_ms(),
            series: self.series.iter().map(|series| (series.name.into(), series.tone)).collect(),
            bars: (0..bars).map(|bar| self.bar(bar)).collect(),
            heights: [top, top / 2, 0].map(|amount| self.figure(amount)).into(),
            ticks: (0..ticks).map(|tick| self.time_label((tick * bars + ticks / 2) / ticks, false)).collect(),
            limit: limit.map(|(max, name)| format!("{name}: {}{scale}", self.figure(max))),
            is_quiet: peak == 0,
        }
    }

    fn svg(&self, top: u64, limit: Option<u64>) -> Option<String> {
        let mut svg = String::new();
        let width = self.bars().max(1) as f64;
        let top = top as f64;
        {
            let area = SVGBackend::with_string(&mut svg, SIZE).into_drawing_area();
            let mut chart = ChartBuilder::on(&area).build_cartesian_2d(0.0..width, 0.0..top).ok()?;
            let rule = |y: f64, class| PathElement::new([(0.0, y), (width, y)], RGBColor(0, 0, class));
            chart.draw_series([top / 2.0, top].map(|y| rule(y, GRID))).ok()?;
            let gap = if self.bars() > 200 { 0.0 } else { 0.12 };
            for bar in 0..self.bars() {
                let mut base = 0.0;
                let parts = self.series.iter().filter(|series| series.values[bar] > 0).map(|series| {
                    let from = base;
                    // Something is never drawn as nothing.
                    let to = from + (series.values[bar] as f64).max(top / 150.0);
                    base = to;
                    let colour =
                        RGBColor(0, 0, series.tone as u8).mix(if self.is_unfinished(bar) { 0.45 } else { 1.0 });
                    Rectangle::new([(bar as f64 + gap, from), (bar as f64 + 1.0 - gap, to)], colour.filled())
                });
                chart.draw_series(parts).ok()?;
            }
            chart.draw_series(limit.map(|limit| rule(limit as f64, LIMIT))).ok()?;
            area.present().ok()?;
        }
        let stretched = svg.replacen("<svg ", r#"<svg preserveAspectRatio="none" aria-hidden="true" "#, 1);
        Some(CLASSES.iter().enumerate().fold(stretched, |svg, (index, class)| {
            let swap = |svg: String, paint| {
                svg.replace(&format!("{paint}=\"#0000{index:02X}\""), &format!("class=\"{class}\""))
            };
            ["fill", "stroke"].into_iter().fold(svg, swap)
        }))
    }
}

/// The least round number that is at least `peak`, and whose half is round too.
fn round_top(peak: u64, meter: Meter) -> u64 {
    let unit = if meter == Meter::Usd { 10_000_000 } else { 1 };
    let tens = (0..11).flat_map(|power| [10, 12, 16, 20, 30, 40, 60, 80].map(|lead| lead * 10u64.pow(power)));
    [2, 4, 6, 8].into_iter().chain(tens).map(|top| top.saturating_mul(unit)).find(|top| *top >= peak).unwrap_or(peak)
}
