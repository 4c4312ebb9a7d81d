//! One address, or one network.
#![no_main]

use std::net::IpAddr;

use weir_engine::values::{Ip, Network};
use weir_fuzz::round_trip;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let ip = round_trip::<Ip>(text);
    if let Ok(plain) = text.parse::<IpAddr>() {
        assert_eq!(ip.map(IpAddr::from), Some(plain.to_canonical()));
    }
    if let Some(ip) = ip {
        assert!(ip.caller().contains(ip));
    }

    if let Some(network) = round_trip::<Network>(text) {
        assert!(network.contains(network.first()));
        let address = text.split('/').next().unwrap();
        assert_eq!(address.parse(), Ok(network.first()), "host bits were dropped");
    }
});
