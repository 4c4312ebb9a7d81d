//! The gateway's splitter of server-sent events.
#![no_main]

#[path = "../../../crates/gateway/src/sse.rs"]
#[allow(dead_code, reason = "the gateway, which is not compiled here, uses the rest")]
mod sse;

use bytes::Bytes;
use sse::{Fate, Splitter};

/// The data of each event, when the stream comes in pieces of this size.
fn events_of(stream: &[u8], size: usize) -> Vec<Vec<u8>> {
    let mut splitter = Splitter::default();
    let mut events = Vec::new();
    let mut passed = Vec::new();
    for piece in stream.chunks(size) {
        passed.extend(splitter.push(Bytes::copy_from_slice(piece), |_, data| {
            events.push(data.to_vec());
            Fate::Keep
        }));
    }
    passed.extend(splitter.into_waiting());
    assert_eq!(passed, stream, "bytes were changed");
    events
}

libfuzzer_sys::fuzz_target!(|stream: &[u8]| {
    let whole = events_of(stream, usize::MAX);
    for size in [1, 2, 7] {
        assert_eq!(events_of(stream, size), whole);
    }
});
