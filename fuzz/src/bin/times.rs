//! Instants, and the calendar periods around them.
#![no_main]

use weir_engine::Time;
use weir_engine::values::Period;
use weir_fuzz::round_trip;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Some(time) = round_trip::<Time>(text) else { return };
    assert!((Time(0)..=Time::MAX).contains(&time));
    for period in Period::ALL {
        let (start, end) = (period.start(time), period.end(time));
        assert!((start..end).contains(&time));
        assert_eq!((period.start(end - 1), period.start(end)), (start, end));
    }
});
