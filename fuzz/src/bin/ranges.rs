//! A pasted range covers its addresses and no others.
#![no_main]

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use weir_engine::values::{Ip, parse_networks};

libfuzzer_sys::fuzz_target!(|input: (bool, [u128; 3])| {
    let (is_v4, [one, other, any]) = input;
    let ip = |bits: u128| match is_v4 {
        true => Ip::from(IpAddr::from(Ipv4Addr::from_bits(bits as u32))),
        false => Ip::from(IpAddr::from(Ipv6Addr::from_bits(bits))),
    };
    let first = ip(one);
    let last = ip(other);
    let is_range = first <= last && IpAddr::from(first).is_ipv4() == IpAddr::from(last).is_ipv4();
    let read = parse_networks(&format!("{first}-{last}"));
    assert_eq!(read.is_ok(), is_range, "{first}-{last}: {read:?}");
    let Ok(networks) = read else { return };

    let near = |bits: u128| [bits.wrapping_sub(1), bits, bits.wrapping_add(1)];
    for probe in [one, other, any].into_iter().flat_map(near).map(ip) {
        let covering = networks.iter().filter(|network| network.contains(probe)).count();
        assert_eq!(covering, usize::from((first..=last).contains(&probe)), "{probe} in {first}-{last}");
    }
});
