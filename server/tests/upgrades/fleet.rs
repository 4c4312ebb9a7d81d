//! The PostgreSQL database and the Redis keys of a fleet of two 0.2.0 nodes, as `kill -9` left them.
//!
//! That release's binary wrote them under libfaketime: some use in February 2027, edits of tiers and clients in
//! March, more use that was folded 20 seconds before `START`, and at `START` more that is only in the journal.
//! `0.2.0-fleet.sql` is `pg_dump --inserts`, and `0.2.0-fleet.redis` has each key and its value in hex.
//! The same binary then opened a copy at `START`. `0.2.0-fleet.json` has what it was asked, in order, and its answers.

use sqlx::{Connection, PgConnection};

use super::answers::assert_answers_as;
use crate::support::{Backend, Redis, Stores, Weir, free_port};

const ANSWERS: &str = include_str!("../fixtures/0.2.0-fleet.json");

/// The database alone.
pub async fn copy_of_postgres() -> Stores {
    restore(include_str!("../fixtures/0.2.0-fleet.sql"), Backend::Postgres).await
}

pub async fn restore(dump: &'static str, backend: Backend) -> Stores {
    let stores = Stores::new(backend).await;
    let mut connection = PgConnection::connect(&stores.database_url).await.unwrap();
    sqlx::raw_sql(dump).execute(&mut connection).await.unwrap();
    connection.close().await.unwrap();
    stores
}

/// Every copy of the database names the same keys, so each needs a server of its own.
pub fn copy_of_redis() -> Redis {
    let redis = Redis::start(free_port(), &[]);
    for line in include_str!("../fixtures/0.2.0-fleet.redis").lines() {
        let (key, hex) = line.split_once(' ').unwrap();
        let escaped: String = (0..hex.len()).step_by(2).map(|at| format!(r"\x{}", &hex[at..at + 2])).collect();
        assert_eq!(redis.run(&["--quoted-input", "SET", key, &format!(r#""{escaped}""#)]), "OK\n");
        let length = redis.run(&["STRLEN", key]);
        assert_eq!(length.trim().parse(), Ok(hex.len() / 2));
    }
    redis
}

pub async fn copy_of_fleet(redis: &Redis) -> Stores {
    Stores { redis_url: Some(redis.url()), ..copy_of_postgres().await }
}

pub async fn assert_whole(stores: Stores) {
    let weir = Weir::with(stores, |_| {}).await;
    assert_answers_as(ANSWERS, &[&weir]).await;
    weir.stop().await;
}

#[tokio::test]
async fn it_opens_whole_as_a_fleet_with_its_old_redis_keys() {
    let redis = copy_of_redis();
    let stores = copy_of_fleet(&redis).await;
    // Started at once, so that they race to upgrade it.
    let (first, second) = tokio::join!(Weir::with(stores.clone(), |_| {}), Weir::with(stores, |_| {}));
    assert_answers_as(ANSWERS, &[&first, &second]).await;
}

#[tokio::test]
async fn it_opens_whole_on_postgres_alone() {
    assert_whole(copy_of_postgres().await).await;
}

#[tokio::test]
async fn it_is_still_whole_after_a_fold_and_a_restart() {
    let weir = Weir::with(copy_of_postgres().await, |_| {}).await;
    // A report folds the journal first.
    weir.get("/v1/usage").await.ok();
    assert_whole(weir.stop().await).await;
}
