//! Lists of networks, as people paste them.
#![no_main]

use weir_engine::values::{MAX_NETWORKS, parse_networks};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(networks) = parse_networks(text) else { return };
    assert!(networks.len() <= MAX_NETWORKS);
    let printed: Vec<String> = networks.iter().map(ToString::to_string).collect();
    for separator in [", ", "\n"] {
        assert_eq!(parse_networks(&printed.join(separator)).as_ref(), Ok(&networks));
    }
    // No line may change how the next is read.
    if networks.len() < MAX_NETWORKS {
        let longer = parse_networks(&format!("{text}\n192.0.2.1")).unwrap();
        assert_eq!(longer, [networks, vec!["192.0.2.1".parse().unwrap()]].concat());
    }
});
