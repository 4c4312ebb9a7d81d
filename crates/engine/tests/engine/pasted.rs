//! Lists of networks as people paste them.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use weir_engine::values::{Ip, parse_networks};

fn read(text: &str) -> Result<String, String> {
    Ok(parse_networks(text)?.iter().map(ToString::to_string).collect::<Vec<_>>().join(" "))
}

#[test]
fn every_way_of_typing_a_list_reads_the_same() {
    for text in [
        "203.0.113.0/24,198.51.100.7,2001:db8::/48",
        "\u{feff}203.0.113.0/24 ;\u{a0}198.51.100.7\t2001:DB8::/48\r\n\r\n",
        "- 203.0.113.0/24\n* 198.51.100.7\n• 2001:db8::/48",
        "1. 203.0.113.0 / 24\n2) 198.51.100.7:443\n3. 2001:db8::/48",
        "# venue\n203.0.113.* # hall\n198.51.100.7 // was 192.0.2.1\n2001:db8::/48 (guest wifi)",
        "Main hall: 203.0.113.0/255.255.255.0\nRoom 2: 198.51.100.7\nIPv6: 2001:db8::/48",
        "203.0.113.0 255.255.255.0, ::ffff:198.51.100.7 and 2001:db8::/48.",
        "[\"203.0.113.0/24\", \"198.51.100.7\", \"2001:db8::/48\"]",
        "203.0.113.0 – 203.0.113.255, 198.51.100.7-7, 2001:db8:: to 2001:db8:0:ffff:ffff:ffff:ffff:ffff",
    ] {
        assert_eq!(read(text).as_deref(), Ok("203.0.113.0/24 198.51.100.7/32 2001:db8::/48"), "{text}");
    }
    assert_eq!(read("[2001:db8::1]:443").as_deref(), Ok("2001:db8::1/128"));
}

#[test]
fn a_range_of_ipv6_never_covers_ipv4() {
    assert_eq!(read("::fffe:ffff:ffff-::1:0:0:0").as_deref(), Ok("::fffe:ffff:ffff/128 ::1:0:0:0/128"));
    assert_eq!(read("::ffff:192.0.2.0-::ffff:192.0.2.255").as_deref(), Ok("192.0.2.0/24"));
    assert!(read("::1-::ffff:192.0.2.1").is_err());
}

#[test]
fn an_error_names_the_entry_but_not_a_key() {
    for (text, error) in [
        ("192.0.2.1, 203.0.113.300", "“203.0.113.300” must be an address"),
        ("203.0.113.7/24", "“203.0.113.7/24” has host bits set; did you mean 203.0.113.0/24?"),
        ("203.0.113.20-10", "“203.0.113.20-10” must run from a lower"),
        ("203.0.113.7, x", "“x” must be"),
        ("203.0.113.7 lobby", "“lobby” must be"),
        ("203.000.113.007", "“203.000.113.007” must be"),
        ("wk_0123456789abcdef0123456789", "“wk_012345678…” must be"),
        (&"192.0.2.1 ".repeat(1001), "must list at most 1000"),
        (&"192.0.2.0 / 24 ".repeat(5000), "must list at most 1000"),
    ] {
        assert!(read(text).is_err_and(|said| said.starts_with(error)), "{:?}", read(text));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, cases: 1000, ..Default::default() })]

    #[test]
    fn a_range_covers_exactly_its_addresses(first: u8, last: u8, host: u8) {
        let (first, last) = (first.min(last), first.max(last));
        let networks = parse_networks(&format!("192.0.2.{first}-{last}")).unwrap();
        let ip: Ip = format!("192.0.2.{host}").parse().unwrap();
        prop_assert_eq!(networks.iter().any(|network| network.contains(ip)), (first..=last).contains(&host));
    }

    #[test]
    fn whatever_is_read_reads_the_same_again(text in "(192\\.0\\.2|[0-9]{1,3}|::|255\\.255\\.|[-.:/*x, \n()#é–\\[\\]]){0,9}") {
        if let Ok(plain) = read(&text) {
            prop_assert_eq!(read(&plain), Ok(plain));
        }
    }
}
