//! How full a limit is.

use leptos::prelude::*;
use weir_engine::policy::OnLimit;
use weir_engine::status::LimitStatus;
use weir_engine::values::Quantity;

use super::{Html, Tone, format, html};

/// A bar filled to `share` of its width, and then more faintly to `with_held`.
pub fn bar(share: f64, with_held: f64, tone: Tone) -> Html {
    let width = |share: f64| format!("{:.1}%", if share > 0.0 { (share * 100.0).clamp(1.0, 100.0) } else { 0.0 });
    html(view! {
        <svg class=format!("bar {}", tone.class()) aria-hidden="true">
            {(with_held > share).then(|| view! { <rect class="held" width=width(with_held) height="100%"/> })}
            <rect width=width(share) height="100%"/>
        </svg>
    })
}

pub fn gauge(limit: &LimitStatus) -> Html {
    let fullness = limit.fullness();
    let tone = match (Tone::of_fullness(fullness), limit.on_limit) {
        (tone, OnLimit::Refuse) => tone,
        // Nobody is refused by it.
        (tone, _) => Tone::Warn.when(tone == Tone::Bad),
    };
    let short = |quantity| match quantity {
        Quantity::Count(count) => format::short(count),
        Quantity::Usd(usd) => format::money(usd),
    };
    let spoken = format!("{} of {}", format::quantity(limit.used), format::quantity(limit.max));
    html(view! {
        <div
            class=format!("gauge {}", tone.class()) role="meter" aria-label=limit.name.as_str() aria-valuetext=spoken
            aria-valuemin="0" aria-valuemax="100" aria-valuenow={(fullness * 100.0).min(100.0) as u32}
        >
            <span title=limit.name.as_str()>{limit.name.as_str()}{limit.lift.map(|_| view! { <i title="Raised by a lift">" ↑"</i> })}</span>
            <span><b>{short(limit.used)}</b>" / "{short(limit.max).replace(".00", "")}</span>
            {bar(limit.used.amount() as f64 / limit.max.amount().max(1) as f64, fullness, tone)}
        </div>
    })
}
