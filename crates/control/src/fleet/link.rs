//! The two things asked of Valkey or Redis: read a state, and replace it if it has not changed.

use std::time::Duration;

use parking_lot::Mutex;
use redis::aio::MultiplexedConnection;
use redis::cluster::ClusterClient;
use redis::cluster_async::ClusterConnection;
use redis::{Client, ErrorKind, Pipeline, RedisResult, ServerErrorKind};
use weir_engine::policy::ADDRESS_PREFIX;

use crate::{Error, Result};

/// A state begins with a stamp of this length, which is new at every write.
pub const STAMP_BYTES: usize = 8;
pub type Stamp = [u8; STAMP_BYTES];
/// A state that expires is rebuilt from the record, so this only bounds Redis's memory.
const KEEP_SECONDS: u64 = 3600;
const KEEP_ADDRESS_SECONDS: u64 = 300;
const CONNECT_WAIT: Duration = Duration::from_secs(2);

/// Sent whole each time: the server caches it by its hash, and a flushed cache then breaks nothing.
const SWAP: &str = "if redis.call('GETRANGE',KEYS[1],0,7)~=ARGV[1] then return 0 end \
                    redis.call('SET',KEYS[1],ARGV[2],'EX',ARGV[3]) return 1";

/// Reads a state, first stamping it as claimed unless it already is: its last stamp byte is then 255.
const CLAIM: &str = "local last=redis.call('GETRANGE',KEYS[1],7,7) \
                     if last~='' and last:byte()~=255 then redis.call('SETRANGE',KEYS[1],0,ARGV[1]) end \
                     return redis.call('GET',KEYS[1])";

#[derive(Clone)]
enum Connection {
    Single(MultiplexedConnection),
    Cluster(ClusterConnection),
}

pub struct Link {
    /// Any of the addresses will do to start from.
    urls: Vec<String>,
    /// Keeps two databases that share one Redis apart.
    prefix: String,
    connection: Mutex<Option<Connection>>,
}

/// A state to write, and the stamp that must still be there; an empty one if there was no state.
pub struct Swap<'a> {
    pub client: &'a str,
    pub stamp: &'a [u8],
    pub state: &'a [u8],
}

impl Link {
    pub async fn connect(urls: &str, database: i64) -> Result<Self> {
        let urls: Vec<String> = urls.split(',').map(|url| url.trim().to_owned()).collect();
        if urls.iter().any(|url| Client::open(url.as_str()).is_err()) {
            return Err(Error::invalid(
                "WEIR_REDIS_URL",
                "must look like redis://:password@host:6379, or rediss:// for TLS",
            ));
        }
        let link = Self { urls, prefix: format!("weir:{database:x}:"), connection: Mutex::default() };
        link.reconnect()
            .await
            .map_err(|cause| Error::Internal(format!("cannot connect to WEIR_REDIS_URL: {cause}")))?;
        Ok(link)
    }

    /// Connects to the first address that is a primary or part of a cluster.
    pub async fn reconnect(&self) -> RedisResult<()> {
        let mut failure = (ErrorKind::Io, "no address is a primary").into();
        for url in &self.urls {
            match tokio::time::timeout(CONNECT_WAIT, self.try_address(url)).await {
                Ok(Ok(connection)) => {
                    *self.connection.lock() = Some(connection);
                    return Ok(());
                }
                Ok(Err(cause)) => failure = cause,
                Err(_) => failure = (ErrorKind::Io, "the server does not answer").into(),
            }
        }
        Err(failure)
    }

    async fn try_address(&self, url: &str) -> RedisResult<Connection> {
        let config = redis::AsyncConnectionConfig::new().set_response_timeout(Some(CONNECT_WAIT));
        let mut single = Client::open(url)?.get_multiplexed_async_connection_with_config(&config).await?;
        let info: redis::InfoDict = redis::cmd("INFO").query_async(&mut single).await?;
        if info.get("cluster_enabled") == Some(1) {
            // No retries: a write whose answer was lost must not be sent twice.
            let client = ClusterClient::builder([url]).retries(0).response_timeout(CONNECT_WAIT).build()?;
            return Ok(Connection::Cluster(client.get_async_connection().await?));
        }
        if info.get::<String>("role").as_deref() != Some("master") {
            return Err((ErrorKind::Server(ServerErrorKind::ReadOnly), "the server is a replica").into());
        }
        Ok(Connection::Single(single))
    }

    /// Each client's state; empty where there is none. It is claimed with the stamp, if one is given.
    pub async fn read(&self, clients: &[(&str, Option<Stamp>)]) -> RedisResult<Vec<Vec<u8>>> {
        let get = |(client, claim): &(&str, Option<Stamp>)| {
            let mut command = redis::Cmd::new();
            match claim {
                Some(claim) => command.arg("EVAL").arg(CLAIM).arg(1).arg(self.key(client)).arg(&claim[..]),
                None => command.arg("GET").arg(self.key(client)),
            };
            command
        };
        let states: Vec<Option<Vec<u8>>> = self.run(clients.iter().map(get)).await?;
        Ok(states.into_iter().map(Option::unwrap_or_default).collect())
    }

    /// Says for each whether it was written.
    pub async fn swap(&self, swaps: &[Swap<'_>]) -> RedisResult<Vec<bool>> {
        let eval = |swap: &Swap| {
            let mut command = redis::cmd("EVAL");
            command.arg(SWAP).arg(1).arg(self.key(swap.client)).arg(swap.stamp).arg(swap.state);
            command.arg(if swap.client.starts_with(ADDRESS_PREFIX) { KEEP_ADDRESS_SECONDS } else { KEEP_SECONDS });
            command
        };
        self.run(swaps.iter().map(eval)).await
    }

    /// One key holds all of a client's state, so every command stays within one hash slot.
    fn key(&self, client: &str) -> String {
        [&self.prefix, client].concat()
    }

    async fn run<T: redis::FromRedisValue>(
        &self,
        commands: impl ExactSizeIterator<Item = redis::Cmd>,
    ) -> RedisResult<Vec<T>> {
        let connection = self.connection.lock().clone();
        match connection.ok_or((ErrorKind::Io, "not connected"))? {
            _ if commands.len() == 0 => Ok(Vec::new()),
            Connection::Single(mut connection) => {
                let mut pipeline = Pipeline::with_capacity(commands.len());
                commands.for_each(|command| _ = pipeline.add_command(command));
                pipeline.query_async(&mut connection).await
            }
            Connection::Cluster(connection) => {
                let send = |command: redis::Cmd| {
                    let mut connection = connection.clone();
                    async move { command.query_async(&mut connection).await }
                };
                futures_util::future::try_join_all(commands.map(send).collect::<Vec<_>>()).await
            }
        }
    }
}
