//! Carries commands to Valkey or Redis, and knows which of its shards are out. One server is one shard.

mod connection;
mod shards;

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::RwLock;
use redis::{Client, Cmd, FromRedisValue, RedisError, RedisResult};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use weir_engine::Invalid;
use weir_store::Store;
use weir_store::format::COUNTERS;

use crate::{Error, Result, Tasks};
use connection::Connection;
use shards::Shards;

/// How often each shard is tried with a write, and how often while one is out.
const PROBE_EVERY: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_millis(100);
/// A full Redis takes some writes and refuses others. The log calls that one outage, until so long has gone well.
const STEADY_AFTER: Duration = Duration::from_secs(3);

/// A command that names one key.
pub struct Command {
    pub key: String,
    pub cmd: Cmd,
    /// It is a script that is given one more argument: the shard's time in milliseconds, after which nobody is
    /// waiting for it. A charge that Redis made later would belong to a call that got 503.
    pub takes_deadline: bool,
}

/// The names of clients' keys in one history of the record.
pub struct Keys {
    prefix: String,
}

impl Keys {
    pub fn of(&self, client: &str) -> String {
        [&self.prefix, client].concat()
    }

    /// No client's id is empty.
    pub fn of_board(&self) -> String {
        self.of("")
    }
}

/// Cheap to clone.
#[derive(Clone)]
pub struct Redis(Arc<Inner>);

struct Inner {
    /// Any of the addresses will do to start from.
    urls: Vec<String>,
    store: Store,
    timeout: Duration,
    state: RwLock<State>,
    has_failed: Notify,
}

struct State {
    connection: Connection,
    shards: Shards,
    /// Set for as long as the log has an outage open.
    last_failure: Option<Instant>,
}

impl Redis {
    /// Connects, and starts the task that watches the shards.
    pub async fn connect(urls: &str, store: Store, timeout: Duration, tasks: &Tasks) -> Result<Self> {
        let urls: Vec<String> = urls.split(',').map(|url| url.trim().to_owned()).collect();
        if urls.iter().any(|url| Client::open(url.as_str()).is_err()) {
            let rule = "must look like redis://:password@host:6379, or rediss:// for TLS";
            return Err(Invalid::new("WEIR_REDIS_URL", rule).into());
        }
        let cannot_connect = |cause: RedisError| Error::Internal(format!("cannot connect to WEIR_REDIS_URL: {cause}"));
        let connection = Connection::to_any(&urls, timeout).await.map_err(cannot_connect)?;
        let shards = Shards::new(connection.slots().await.map_err(cannot_connect)?);
        let state = RwLock::new(State { connection: connection.clone(), shards, last_failure: None });
        let redis = Self(Arc::new(Inner { urls, store, timeout, state, has_failed: Notify::new() }));
        // A shard that is out is no reason not to start.
        let _ = redis.try_shards(connection).await;
        tasks.spawn_until_closed("watching the shared counters", redis.clone().watch());
        Ok(redis)
    }

    /// What was counted in another history, or in another database, is under other names, and is left to expire.
    /// Take them before reading the mirror, which is never of an earlier history than they are.
    pub fn keys(&self) -> Keys {
        Keys { prefix: format!("weir:v{}:{:x}:", COUNTERS.version, self.0.store.history()) }
    }

    /// Whether every shard takes writes.
    pub fn is_up(&self) -> bool {
        self.0.state.read().shards.are_all_up()
    }

    /// One reply for each command, or `None` if its shard is out. A write may have been made even so, or twice.
    pub async fn run<T: FromRedisValue>(&self, commands: Vec<Command>) -> Vec<Option<T>> {
        let mut replies: Vec<Option<T>> = commands.iter().map(|_| None).collect();
        let mut places = Vec::with_capacity(commands.len());
        let mut to_send = Vec::with_capacity(commands.len());
        let connection = {
            let state = self.0.state.read();
            let deadline = Instant::now() + self.0.timeout;
            for (place, Command { key, mut cmd, takes_deadline }) in commands.into_iter().enumerate() {
                let Some(deadline) = state.shards.time_of(&key, deadline) else { continue };
                if takes_deadline {
                    cmd.arg(deadline);
                }
                places.push((place, key));
                to_send.push(cmd);
            }
            state.connection.clone()
        };
        for ((place, key), reply) in places.into_iter().zip(connection.send(to_send, self.0.timeout).await) {
            match reply.and_then(|value| Ok(T::from_redis_value(value)?)) {
                Ok(reply) => replies[place] = Some(reply),
                Err(cause) => {
                    let mut state = self.0.state.write();
                    state.shards.mark_out_for(&key);
                    state.note_failure(&cause);
                    self.0.has_failed.notify_one();
                }
            }
        }
        replies
    }

    async fn watch(self) {
        loop {
            if self.is_up() {
                let _ = timeout(PROBE_EVERY, self.0.has_failed.notified()).await;
            }
            sleep(RETRY).await;
            let connection = self.0.state.read().connection.clone();
            if self.try_shards(connection).await.is_err()
                // The primary may have moved, or this connection may never answer again.
                && let Ok(connection) = Connection::to_any(&self.0.urls, self.0.timeout).await
            {
                let _ = self.try_shards(connection).await;
            }
        }
    }

    /// Uses this connection from now on, for the shards that take a write through it. It fails if any does not.
    async fn try_shards(&self, connection: Connection) -> RedisResult<()> {
        let mut shards = self.0.state.read().shards.clone();
        // The member that is asked may be the one that is out.
        if let Ok(Ok(slots)) = timeout(self.0.timeout, connection.slots()).await {
            shards.rearrange(slots);
        }
        let probed = shards.probe(&connection, self.0.timeout).await;
        let mut state = self.0.state.write();
        state.connection = connection;
        state.shards = shards;
        match &probed {
            Ok(()) => state.note_success(),
            Err(cause) => state.note_failure(cause),
        }
        probed
    }
}

impl State {
    fn note_failure(&mut self, cause: &RedisError) {
        if self.last_failure.replace(Instant::now()).is_none() {
            tracing::error!(%cause, "cannot use the shared counters; deciding rate limits from memory");
        }
    }

    fn note_success(&mut self) {
        if self.last_failure.take_if(|failed| failed.elapsed() >= STEADY_AFTER).is_some() {
            tracing::info!("the shared counters are back");
        }
    }
}
