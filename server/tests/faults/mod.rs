//! What must hold when things go wrong. `WEIR_TEST_EFFORT=25` runs 25 times the simulations and crashes.

mod connections;
mod crashes;
mod load;
mod model;
mod overload;
mod simulation;

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().expect("a whole number"))
}

fn effort() -> u64 {
    setting("WEIR_TEST_EFFORT").unwrap_or(1)
}
