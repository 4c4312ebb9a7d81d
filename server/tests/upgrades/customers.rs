//! What 0.3.0 wrote, alone and as a fleet, as `kill -9` left it: users, terms, credits, estimates and an erasure.
//!
//! That release's binary wrote it under libfaketime: some use in February 2027, more that was folded 20 seconds before
//! `START`, and at `START` more that is only in the journal or the spool. The same binary then opened a copy at `START`.
//! Each `.json` has what it was asked, in order, and its answers.

use super::answers::assert_answers_as;
use super::{fleet, sqlite};
use crate::support::{Backend, Stores, Weir};

const SQLITE_ANSWERS: &str = include_str!("../fixtures/0.3.0.json");

async fn copy_of_sqlite() -> Stores {
    let database = include_bytes!("../fixtures/0.3.0.sqlite");
    let spool = include_bytes!("../fixtures/0.3.0.sqlite-checks");
    sqlite::copy(&[("weir.db", database), ("weir.db-checks", spool)]).await
}

#[tokio::test]
async fn that_of_0_3_0_opens_whole_with_its_spool() {
    let weir = Weir::with(copy_of_sqlite().await, |_| {}).await;
    assert_answers_as(SQLITE_ANSWERS, &[&weir]).await;
}

#[tokio::test]
async fn that_of_0_3_0_moves_whole_to_a_fleet() {
    let weir = Weir::with(sqlite::moved_to_a_fleet(copy_of_sqlite().await).await, |_| {}).await;
    assert_answers_as(SQLITE_ANSWERS, &[&weir]).await;
}

#[tokio::test]
async fn a_fleet_of_0_3_0_opens_whole() {
    let stores = fleet::restore(include_str!("../fixtures/0.3.0-fleet.sql"), Backend::Fleet).await;
    let (first, second) = tokio::join!(Weir::with(stores.clone(), |_| {}), Weir::with(stores, |_| {}));
    assert_answers_as(include_str!("../fixtures/0.3.0-fleet.json"), &[&first, &second]).await;
}
