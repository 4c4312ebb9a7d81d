//! The service's shared state, and its start and end.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use parking_lot::{RwLock, RwLockReadGuard};
use tokio::sync::{Notify, broadcast, watch};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use weir_engine::values::{Hash, Secret};
use weir_engine::{Ledger, Policy, Text, Time};

use crate::events::{Ids, Intake, write_events};
use crate::fleet::Fleet;
use crate::journal::{Folder, Follower, Queue, SOLE, Spool, drain_when_full, write_checks};
use crate::live::Live;
use crate::operators::Hasher;
use crate::secrets::random_id;
use crate::store::{Store, Tenancy};
use crate::tokens::TokenUses;
use crate::upkeep::Coalesced;
use crate::{Config, Error, Result};

const MIN_ADMIN_TOKEN_CHARS: usize = 32;
/// Across a network, silence usually means an outage. A local disk is only ever slow.
const POSTGRES_TIMEOUT: Duration = Duration::from_millis(200);
const SQLITE_TIMEOUT: Duration = Duration::from_secs(5);
const CLOSE_WAIT: Duration = Duration::from_secs(2);

/// A handle on the running service; cheap to clone.
#[derive(Clone)]
pub struct Control(Arc<State>);

/// Locks are taken in this order: the follower's positions, the policy, a ledger slot, the queue.
pub struct State {
    config: Config,
    pub(crate) store: Store,
    pub(crate) store_timeout: Duration,
    pub(crate) admin_token: Option<Hash>,
    pub(crate) token_uses: TokenUses,
    pub(crate) hasher: Hasher,

    pub(crate) policy: RwLock<Policy>,
    /// The last stored change that `policy` holds.
    pub(crate) revision: watch::Sender<i64>,
    pub(crate) policy_sync: Coalesced,

    /// Alone, the live counters. In a fleet, a mirror of the record; the live ones are shared.
    pub(crate) ledger: Ledger,
    pub(crate) fleet: Option<Fleet>,
    pub(crate) live: Live,
    /// Clients whose quotas or budgets may have just crossed 80% or 100%, or been reset.
    pub(crate) stirred: broadcast::Sender<Arc<[Text]>>,

    /// This process's stream in the journal.
    pub(crate) stream: i64,
    pub(crate) queue: Queue,
    pub(crate) spool: Option<Spool>,
    pub(crate) intake: Intake,
    /// Taken after a connection, never before one.
    pub(crate) event_ids: tokio::sync::Mutex<Ids>,
    pub(crate) follower: Follower,
    pub(crate) folder: Folder,
    pub(crate) unsynced: AtomicBool,
    pub(crate) reconnected: Notify,

    /// Cancelled first, to end streams and long polls while other requests finish.
    stopping: CancellationToken,
    pub(crate) closed: CancellationToken,
    pub(crate) tasks: TaskTracker,
}

impl Deref for Control {
    type Target = State;

    fn deref(&self) -> &State {
        &self.0
    }
}

impl Control {
    /// Opens the store, rebuilds memory from it, and starts the writers.
    pub async fn open(config: Config) -> Result<Self> {
        if config.admin_token.as_ref().is_some_and(|token| token.expose().chars().count() < MIN_ADMIN_TOKEN_CHARS) {
            return Err(Error::invalid(
                "WEIR_ADMIN_TOKEN",
                format!("must be {MIN_ADMIN_TOKEN_CHARS} characters or more"),
            ));
        }
        crate::secrets::enable_tls();
        let tenancy = if config.redis_url.is_some() { Tenancy::Fleet } else { Tenancy::Alone };
        let store = Store::open(&config.database_url, tenancy).await?;
        let fleet = match &config.redis_url {
            Some(url) => Some(Fleet::connect(url, &store).await?),
            None => None,
        };
        let stream = if store.is_sqlite() { SOLE } else { random_id() };
        let spool = Spool::open(&store).await?;
        let event_ids = Ids::load(&mut *store.read().acquire().await?).await?.into();
        let (intake, events) = Intake::new();
        let control = Self(Arc::new(State {
            store_timeout: config.store_timeout.unwrap_or(if store.is_sqlite() {
                SQLITE_TIMEOUT
            } else {
                POSTGRES_TIMEOUT
            }),
            store,
            admin_token: config.admin_token.as_ref().map(Secret::hash),
            token_uses: TokenUses::default(),
            hasher: Hasher::default(),
            policy: RwLock::default(),
            revision: watch::Sender::new(0),
            policy_sync: Coalesced::default(),
            ledger: Ledger::new(config.max_addresses),
            fleet,
            live: Live::default(),
            stirred: broadcast::Sender::new(1024),
            stream,
            queue: Queue::default(),
            spool,
            intake,
            event_ids,
            follower: Follower::default(),
            folder: Folder::default(),
            unsynced: AtomicBool::new(false),
            reconnected: Notify::new(),
            stopping: CancellationToken::new(),
            closed: CancellationToken::new(),
            tasks: TaskTracker::new(),
            config,
        }));
        if let Err(error) = control.load().await {
            control.store.close().await;
            return Err(error);
        }

        control.tasks.spawn(write_checks(control.clone()));
        control.tasks.spawn(drain_when_full(control.clone()));
        control.tasks.spawn(write_events(control.clone(), events));
        if control.fleet.is_some() {
            control.tasks.spawn(crate::fleet::exchange(control.clone()));
        }
        if control.config.upkeep {
            control.start_upkeep();
        }
        Ok(control)
    }

    async fn load(&self) -> Result<()> {
        self.begin_feed_epoch().await?;
        self.policy.write().max_clients = Some(self.config.max_clients);
        self.load_policy(&self.config.overrides).await?;
        self.announce_overrides().await?;
        self.load_uplift_key().await?;
        let mut writer = self.store.write().await?;
        let join = sqlx::query("INSERT INTO streams (id, seen) VALUES ($1, $2) ON CONFLICT DO NOTHING");
        join.bind(self.stream).bind(self.now().0).execute(&mut *writer).await?;
        writer.commit().await?;
        self.recover().await?;
        // Another node's fold may have stored new clients in between.
        self.sync_policy().await
    }

    /// Ends streams and long polls. Other requests still work.
    pub fn begin_stopping(&self) {
        self.stopping.cancel();
    }

    /// Completes when anything that waits without end should stop.
    pub async fn stopping(&self) {
        self.stopping.cancelled().await;
    }

    /// Commits what is queued and lets go of the store. Nothing is folded: the next start replays it.
    pub async fn close(&self) {
        self.stopping.cancel();
        self.closed.cancel();
        self.tasks.close();
        let finish = async {
            self.tasks.wait().await;
            let saved = self.save_token_uses().await.and(self.drain_spool().await).and(self.store.sync().await);
            let saved = saved.and_then(|()| self.spool.as_ref().map_or(Ok(()), Spool::remove));
            if let Err(cause) = saved {
                tracing::warn!(%cause, "cannot finish writing");
            }
            self.store.close().await;
        };
        if tokio::time::timeout(CLOSE_WAIT, finish).await.is_err() {
            tracing::warn!("the store did not close in time");
        }
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn now(&self) -> Time {
        self.config.clock.now()
    }

    /// The policy in force. Hold it briefly, and never take it twice: a waiting change blocks new readers.
    pub fn policy(&self) -> RwLockReadGuard<'_, Policy> {
        self.policy.read()
    }

    /// Whether every kind of call can be decided.
    pub fn is_ready(&self) -> bool {
        let is_down = self.queue.is_down() || self.spool.as_ref().is_some_and(Spool::is_stuck);
        !is_down && self.fleet.as_ref().is_none_or(Fleet::is_up) && !self.stopping.is_cancelled()
    }

    /// How many callers have counters in memory.
    pub fn callers_in_memory(&self) -> usize {
        self.ledger.callers()
    }
}
