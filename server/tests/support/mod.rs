//! What the tests stand on: servers that they start themselves, on free loopback ports.

mod api;
mod books;
pub mod manual;
mod prices;
mod process;
mod stores;
mod weir;

use std::time::Duration;

pub use api::{Api, Reply, pick};
pub use books::{Balance, Books, usd, usd_in};
pub use prices::catalogue_file;
pub use process::{Process, weir_command};
pub use stores::{Backend, Stores};
pub use weir::{START, Weir};
pub use weir_testbed::{Daemon, Flavour, Flow, Postgres, Redis, Relay, free_port};

pub const ADMIN_TOKEN: &str = "an-admin-token-for-the-tests-only-0123";

/// Declares each `async fn name(weir: Weir)` as a test on SQLite, on PostgreSQL and on a fleet node.
macro_rules! on_every_backend {
    ($($test:ident),* $(,)?) => {
        on_every_backend!(@ sqlite Sqlite $($test)*);
        on_every_backend!(@ postgres Postgres $($test)*);
        on_every_backend!(@ fleet Fleet $($test)*);
    };
    (@ $module:ident $backend:ident $($test:ident)*) => {
        mod $module {
            $(#[tokio::test]
            async fn $test() {
                super::$test($crate::support::Weir::on($crate::support::Backend::$backend).await).await;
            })*
        }
    };
}

/// Waits for something that another process or task is about to bring about.
pub async fn eventually<T>(what: &str, mut look: impl AsyncFnMut() -> Option<T>) -> T {
    let wait = async {
        let mut ticks = tokio::time::interval(Duration::from_millis(20));
        loop {
            ticks.tick().await;
            if let Some(found) = look().await {
                return found;
            }
        }
    };
    tokio::time::timeout(Duration::from_secs(60), wait).await.unwrap_or_else(|_| panic!("gave up waiting until {what}"))
}

/// A number from the environment.
pub fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().expect("a whole number"))
}

/// How many times the usual number of random cases to run.
pub fn effort() -> u64 {
    setting("WEIR_TEST_EFFORT").unwrap_or(1)
}
