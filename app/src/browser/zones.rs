//! Wall-clock times in any zone, by the browser's own zone rules.

use js_sys::{Array, Date, Intl, Object, Reflect};
use wasm_bindgen::prelude::*;

use super::dom;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = Intl, js_name = supportedValuesOf)]
    fn supported_values_of(key: &str) -> Array;

    /// A `Date`, for the one call that throws when it is given an unknown zone.
    type Instant;
    #[wasm_bindgen(method, catch, js_name = toLocaleString)]
    fn to_locale_string(this: &Instant, locale: &str, options: &Object) -> Result<String, JsValue>;
}

pub fn own() -> String {
    let options = Intl::DateTimeFormat::default().resolved_options();
    Reflect::get(&options, &"timeZone".into()).ok().and_then(|zone| zone.as_string()).unwrap_or_else(|| "UTC".into())
}

pub fn names() -> Vec<String> {
    supported_values_of("timeZone").iter().filter_map(|name| name.as_string()).chain(["UTC".into()]).collect()
}

/// Now by the server's clock, which is the one that lifts and blocks end by.
pub fn server_now() -> f64 {
    Date::now() + dom::number(&dom::root(), "data-skew").unwrap_or(0.0)
}

pub fn rfc3339(ms: f64) -> String {
    Date::new(&ms.into()).to_iso_string().into()
}

/// What clocks in `zone` show at an instant, as `2027-03-13T08:00:00`.
pub fn wall_clock(ms: f64, zone: &str) -> Option<String> {
    let options = Object::new();
    Reflect::set(&options, &"timeZone".into(), &zone.into()).ok()?;
    // Swedish dates are written in ISO order.
    let shown = Date::new(&ms.into()).unchecked_into::<Instant>().to_locale_string("sv-SE", &options);
    Some(shown.ok()?.replace(' ', "T"))
}

/// The instant at which clocks in `zone` show `wall`.
pub fn instant(wall: &str, zone: &str) -> Result<f64, String> {
    const DAY_MS: f64 = 86_400_000.0;
    let as_utc = |wall: &str| Date::parse(&format!("{wall}Z"));
    let wanted = Some(as_utc(wall)).filter(|ms| ms.is_finite()).ok_or("is not a date and time")?;
    let offset = |ms| wall_clock(ms, zone).map(|shown| as_utc(&shown) - ms);
    let offsets = offset(wanted - DAY_MS).zip(offset(wanted + DAY_MS));
    let (before, after) =
        offsets.ok_or_else(|| format!("{zone} is not a time zone; choose one such as Europe/Paris"))?;
    // Around a change of clocks, the offset on one side of it fits, or both do, or neither.
    match [before, after].map(|it| offset(wanted - it) == Some(it)) {
        [true, true] if before != after => Err(format!("comes twice in {zone}, as clocks go back; give it in UTC")),
        [true, _] => Ok(wanted - before),
        [_, true] => Ok(wanted - after),
        _ => Err(format!("does not exist in {zone}, as clocks go forward")),
    }
}
