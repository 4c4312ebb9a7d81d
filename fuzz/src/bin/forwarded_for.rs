//! `X-Forwarded-For`, of which a caller writes the start.
#![no_main]

use http::{HeaderMap, HeaderValue};
use weir_engine::headers::forwarded_for;

libfuzzer_sys::fuzz_target!(|claim: &[u8]| {
    let read = |lines: &[&[u8]], hops| {
        let mut headers = HeaderMap::new();
        for line in lines {
            headers.append("x-forwarded-for", HeaderValue::from_bytes(line).ok()?);
        }
        Some(forwarded_for(&headers, hops))
    };
    let Some(unbelieved) = read(&[claim], 0) else { return };
    assert_eq!(unbelieved, Ok(None));

    // Whatever is claimed, the proxies' entries decide, on its line or on their own.
    let added = b"203.0.113.7, 198.51.100.1";
    for (hops, seen) in [(1, "198.51.100.1"), (2, "203.0.113.7")] {
        let seen = Some(Ok(seen.parse().ok()));
        assert_eq!(read(&[claim, added], hops), seen);
        assert_eq!(read(&[&[claim, b",", added].concat()], hops), seen);
    }
    let lines: Vec<&[u8]> = claim.split(|byte| *byte == b',').collect();
    for hops in 1..4 {
        assert_eq!(read(&lines, hops), read(&[claim], hops));
    }
});
