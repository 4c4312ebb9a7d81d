//! Hover values and range selection on charts, by pointer or arrow keys, and local times.

use std::cell::Cell;
use std::rc::Rc;

use leptos::ev;
use leptos::prelude::*;
use web_sys::{Element, PointerEvent};

use super::{dom, zones};
use crate::islands::Tip;

/// A chart's plot, which carries its values: a line of series names, then a line for each bar.
struct Plot {
    element: Element,
    lines: Vec<Vec<String>>,
}

impl Plot {
    fn under(event: &web_sys::Event) -> Option<Self> {
        let element = dom::target(event, ".plot")?;
        let cells = |line: &str| line.split('|').map(str::to_owned).collect();
        let lines: Vec<_> = element.get_attribute("data-values")?.lines().map(cells).collect();
        (lines.len() > 1).then_some(Self { element, lines })
    }

    fn last(&self) -> usize {
        self.lines.len() - 2
    }

    fn bar_at(&self, event: &PointerEvent) -> usize {
        let area = self.element.get_bounding_client_rect();
        let share = (f64::from(event.client_x()) - area.left()) / area.width();
        ((share * (self.last() + 1) as f64) as usize).min(self.last())
    }

    /// The bars from where a selection began, if one has, to `bar`.
    fn span(&self, began: Option<usize>, bar: usize) -> (usize, usize) {
        let began = began.unwrap_or(bar).min(self.last());
        (began.min(bar), began.max(bar))
    }

    fn tip(&self, (first, last): (usize, usize)) -> Tip {
        let area = self.element.get_bounding_client_rect();
        let width = area.width() / (self.last() + 1) as f64;
        let around = [area.left() + width * first as f64, area.top(), width * (last - first + 1) as f64, area.height()];
        let (from, to) = (&self.lines[first + 1], &self.lines[last + 1]);
        let values = self.lines[0].iter().cloned().zip(to.iter().cloned()).skip(1);
        match first == last {
            true => Tip { title: to[0].clone(), lines: values.collect(), around, shades: true },
            false => Tip { title: format!("{} to {}", from[0], to[0]), lines: Vec::new(), around, shades: true },
        }
    }

    fn narrow(&self, (first, last): (usize, usize)) -> Option<()> {
        let (start, step) = (dom::number(&self.element, "data-start")?, dom::number(&self.element, "data-step")?);
        let [from, to] = [first, last + 1].map(|bar| zones::rfc3339(start + step * bar as f64).replace(".000", ""));
        let address = self.element.get_attribute("data-narrow")?;
        dom::go(&format!("{address}{}from={from}&to={to}", if address.contains('?') { '&' } else { '?' }));
        Some(())
    }
}

pub fn start(tip: RwSignal<Option<Tip>>) {
    let show = move |new: Option<Tip>| {
        if tip.with_untracked(|old| *old != new) {
            tip.set(new);
        }
    };
    let began = Rc::new(Cell::new(None));

    let selecting = began.clone();
    window_event_listener(ev::pointerdown, move |event| {
        let plot = Plot::under(&event).filter(|_| event.button() == 0);
        selecting.set(plot.as_ref().filter(|it| it.element.has_attribute("data-narrow")).map(|it| it.bar_at(&event)));
        show(plot.map(|plot| {
            let _ = plot.element.set_pointer_capture(event.pointer_id());
            plot.tip(plot.span(None, plot.bar_at(&event)))
        }));
    });
    let selecting = began.clone();
    window_event_listener(ev::pointermove, move |event| match Plot::under(&event) {
        Some(plot) => show(Some(plot.tip(plot.span(selecting.get(), plot.bar_at(&event))))),
        None => show(dom::target(&event, "time[datetime]").and_then(local_time)),
    });
    let selecting = began.clone();
    window_event_listener(ev::pointerup, move |event| {
        if let Some((began, plot)) = selecting.take().zip(Plot::under(&event)) {
            let (first, last) = plot.span(Some(began), plot.bar_at(&event));
            // A tap is how a touch screen hovers, so there only a drag selects.
            if first < last || event.pointer_type() != "touch" {
                plot.narrow((first, last));
            }
        }
    });
    let selecting = began.clone();
    window_event_listener(ev::pointercancel, move |_| selecting.set(None));
    window_event_listener(ev::scroll, move |_| show(None));
    window_event_listener(ev::focusout, move |_| show(None));

    let at = Cell::new(usize::MAX);
    window_event_listener(ev::keydown, move |event| {
        let Some(plot) = Plot::under(&event) else { return };
        let bar = at.get().min(plot.last());
        let next = match event.key().as_str() {
            "ArrowLeft" => bar.saturating_sub(1),
            "ArrowRight" => (bar + 1).min(plot.last()),
            "Enter" => return plot.narrow(plot.span(began.take(), bar)).unwrap_or_default(),
            "Escape" => return show(None),
            _ => return,
        };
        began.set(event.shift_key().then(|| began.get().unwrap_or(bar)));
        at.set(next);
        show(Some(plot.tip(plot.span(began.get(), next))));
    });
}

fn local_time(time: Element) -> Option<Tip> {
    let (ms, area) = (js_sys::Date::parse(&time.get_attribute("datetime")?), time.get_bounding_client_rect());
    let mut names = vec!["UTC".to_owned(), zones::own()];
    names.dedup();
    let line = |zone: String| zones::wall_clock(ms, &zone).map(|wall| (zone, wall.replace('T', " ")));
    let around = [area.left(), area.top(), area.width(), area.height()];
    Some(Tip { lines: names.into_iter().filter_map(line).collect(), around, ..Tip::default() })
}
