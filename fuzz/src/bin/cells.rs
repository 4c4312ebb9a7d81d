//! The cells of a sheet for `weir import`.
#![no_main]

#[path = "../../../server/src/cli/import/cells.rs"]
#[allow(dead_code, reason = "the sheet reader, which is not compiled here, uses the rest")]
mod cells;

use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD, Engine};
use cells::DateOrder;
use weir_engine::Time;

libfuzzer_sys::fuzz_target!(|cell: &str| {
    let text = cells::text(cell);
    assert!(cell.contains(text));

    if let Ok(time) = cells::time(text, None) {
        assert!((Time(0)..=Time::MAX).contains(&time) && !cells::means_nothing(text));
        assert_eq!(cells::time(&time.to_string(), None), Ok(time));
        // A date that needed no order is one of the two readings.
        let orders = [DateOrder::DayFirst, DateOrder::MonthFirst];
        assert!(orders.into_iter().any(|order| cells::time(text, Some(order)) == Ok(time)));
    }
    for decimal_mark in ['.', ','] {
        let Ok(count) = cells::count(text, decimal_mark) else { continue };
        assert_eq!(cells::count(&count.to_string(), decimal_mark), Ok(count));
        let digits: String = text.chars().filter(char::is_ascii_digit).collect();
        let read = [1, 10, 100].map(|zeros_after_mark| u128::from(count) * zeros_after_mark);
        assert!(read.contains(&digits.parse().unwrap()), "digits were lost");
    }
    if let Ok(hash) = cells::hash(text) {
        let is_hex = text.to_lowercase().contains(&hash.to_string());
        let is_base64 =
            [BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD].iter().any(|it| text.contains(&it.encode(hash.0)));
        assert!(is_hex || is_base64);
    }
    // An id that passes alone on its row passes beside other cells.
    assert!(cells::check_client(text, true, true).is_err() || cells::check_client(text, false, false).is_ok());
});
