//! The file beside a SQLite database that checks are committed to.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde_json::{Value, json};
use weir_store::relocate::back_up;

use crate::cli::{command, finish};
use crate::support::{Api, Backend, Stores, Weir, eventually};

fn spool(stores: &Stores) -> PathBuf {
    stores.folder.path().join("weir.db-checks")
}

/// The files as `kill -9` would leave them at this moment.
pub async fn as_if_killed(weir: &Weir) -> Stores {
    let (left, _still) = (Stores::new(Backend::Sqlite).await, weir.control.store().write().await.unwrap());
    for name in ["weir.db", "weir.db-wal", "weir.db-checks"] {
        std::fs::copy(weir.stores.folder.path().join(name), left.folder.path().join(name)).unwrap();
    }
    left
}

/// Five calls that are in the journal, and two that are only in the spool.
async fn with_seven_calls() -> Weir {
    let weir = Weir::start().await;
    weir.allowed(5, json!({"client": "acme"})).await;
    weir.control.meter().fold().await.unwrap();
    for _ in 0..2 {
        weir.check(json!({"client": "acme"})).await;
    }
    weir
}

pub async fn calls(weir: &Api) -> u64 {
    weir.get("/v1/usage").await.ok()["total"]["calls"].as_u64().unwrap()
}

async fn calls_in(stores: Stores) -> u64 {
    calls(&Weir::with(stores, |_| {}).await.api).await
}

#[tokio::test]
async fn checks_do_not_wait_for_a_long_write() {
    let weir = Weir::start().await;
    let import = weir.control.store().write().await.unwrap();
    let decision = weir.check(json!({"client": "acme", "hold": {"usd": 1}})).await;
    assert_eq!((&decision["allowed"], &decision["degraded"]), (&json!(true), &json!(null)));
    drop(import);
    let restarted = Weir::with(as_if_killed(&weir).await, |_| {}).await;
    assert_eq!(restarted.limit(json!({"client": "acme"}), "budget").await["held"], "1");
}

#[tokio::test]
async fn a_disk_that_hangs_gets_a_prompt_answer_and_charges_nothing() {
    let impatient = |config: &mut weir_control::Config| config.store_timeout = Some(std::time::Duration::from_secs(1));
    let weir = Weir::with(Stores::new(Backend::Sqlite).await, impatient).await;
    // Opening a pipe to write waits until it has a reader.
    let draft = spool(&weir.stores).with_added_extension("new");
    assert!(std::process::Command::new("mkfifo").arg(&draft).status().unwrap().success());
    assert_eq!(weir.post("/v1/check", json!({"client": "acme", "hold": {"usd": 1}})).await.status, 503);
    assert_eq!(weir.check(json!({"ip": "203.0.113.7"})).await["degraded"], true);

    let _reader = std::fs::File::open(&draft).unwrap();
    std::fs::remove_file(draft).unwrap();
    eventually("the store is back", async || weir.control.is_ready().then_some(())).await;
    assert_eq!(weir.limit(json!({"client": "acme"}), "budget").await["held"], "0");
    assert_eq!(calls(&weir).await, 1);
}

#[tokio::test]
async fn a_backup_and_a_move_take_what_a_crash_left() {
    let weir = with_seven_calls().await;
    for source in [weir.stores.clone(), as_if_killed(&weir).await] {
        let copy = Stores::new(Backend::Sqlite).await;
        let mut backup = command(&["backup", "--database-url", &source.database_url]);
        backup.arg(copy.folder.path().join("weir.db"));
        finish(backup).await.ok();
        assert_eq!(copy.folder.path().read_dir().unwrap().count(), 1);
        assert_eq!(calls_in(copy).await, 7);
    }
    let (left, postgres) = (as_if_killed(&weir).await, Stores::new(Backend::Postgres).await);
    finish(command(&["move", "--database-url", &left.database_url, "--to", &postgres.database_url])).await.ok();
    assert_eq!([calls_in(postgres).await, calls_in(left).await], [7, 7]);
}

#[tokio::test]
async fn a_batch_that_was_cut_short_is_left_out_and_nothing_else() {
    let weir = with_seven_calls().await;
    let whole = std::fs::read(spool(&weir.stores)).unwrap();
    let cut = whole[..whole.len() - 1].to_vec();
    let garbled = [&cut[..], &[!whole[cut.len()]]].concat();
    for (bytes, expected) in [(cut, 6), (garbled, 6), ([&whole[..], &[0xFF; 40]].concat(), 7), (Vec::new(), 5)] {
        let left = as_if_killed(&weir).await;
        std::fs::write(spool(&left), bytes).unwrap();
        assert_eq!(calls_in(left).await, expected);
    }
}

#[tokio::test]
async fn a_restored_database_takes_nothing_from_a_spool_that_was_left() {
    let (old, restored) = (with_seven_calls().await, Stores::new(Backend::Sqlite).await);
    back_up(old.control.store(), restored.folder.path().join("weir.db").to_str().unwrap()).await.unwrap();
    for _ in 0..2 {
        old.control.meter().fold().await.unwrap();
        old.check(json!({"client": "acme"})).await;
    }
    std::fs::copy(spool(&old.stores), spool(&restored)).unwrap();
    assert_eq!(calls_in(restored).await, 7);
}

#[tokio::test]
async fn it_is_private_and_is_gone_after_a_clean_stop() {
    let weir = with_seven_calls().await;
    assert_eq!(spool(&weir.stores).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let stores = weir.stop().await;
    assert!(!spool(&stores).exists());

    let weir = Weir::with(stores, |_| {}).await;
    assert_eq!(calls(&weir).await, 7);
    let streams = sqlx::query_scalar::<_, i64>("SELECT COUNT(*) FROM streams").fetch_one(weir.control.store().read());
    assert_eq!(streams.await.unwrap(), 2, "restarts must not pile streams up");
}

/// Gives a client, and 1,000 checks of its own. Long names make about 0.6 MB of them in the spool.
async fn large_array(weir: &Weir) -> (String, Value) {
    let (client, tool) = ("c".repeat(64), "t".repeat(256));
    let limit = |name: usize| json!({"name": format!("{name:064}"), "meter": "calls", "window": "day", "max": 1_000_000, "on_limit": "overage"});
    weir.limit_client(&client, (0..4).map(limit).collect()).await;
    let array = json!(vec![json!({"client": client, "tool": tool}); 1000]);
    (client, array)
}

#[tokio::test]
async fn checks_go_on_behind_a_held_writer_until_64_mib_are_waiting() {
    let weir = Weir::start().await;
    let (_, array) = large_array(&weir).await;
    let import = weir.control.store().write().await.unwrap();
    let mut answered = 0;
    while weir.post("/v1/check", array.clone()).await.status == 200 {
        answered += 1000;
        assert!(answered < 200_000, "nothing was refused");
    }
    let waiting = spool(&weir.stores).metadata().unwrap().len();
    assert!((64 << 20..66 << 20).contains(&waiting), "{waiting} bytes");

    drop(import);
    eventually("the store is back", async || weir.control.is_ready().then_some(())).await;
    assert_eq!(calls(&weir).await, answered);
}

#[tokio::test]
async fn it_is_replaced_before_it_grows_large_and_loses_nothing() {
    let weir = Weir::start().await;
    let (client, array) = large_array(&weir).await;
    for _ in 0..30 {
        weir.check(array.clone()).await;
    }
    let size = || spool(&weir.stores).metadata().unwrap().len();
    assert!(size() > 16 << 20);
    let is_replaced = async || weir.control.meter().sync_checks().await.ok().filter(|()| size() < 1 << 20);
    eventually("the spool is replaced", is_replaced).await;
    weir.check(json!({"client": client})).await;
    assert_eq!(calls_in(as_if_killed(&weir).await).await, 30_001);
}
