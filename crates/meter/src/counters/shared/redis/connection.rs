//! A connection to one primary, or to a cluster.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use futures_util::future::join_all;
use redis::aio::{ConnectionLike, MultiplexedConnection};
use redis::cluster::ClusterClient;
use redis::cluster_async::ClusterConnection;
use redis::io::tcp::TcpSettings;
use redis::{Client, Cmd, ErrorKind, FromRedisValue, IntoConnectionInfo, Pipeline, RedisError, RedisResult, Value};
use tokio::time::{Instant, timeout, timeout_at};

const CONNECT_WAIT: Duration = Duration::from_secs(2);
/// Enough for a slot that has moved, and is moving again.
const REDIRECTS: u32 = 3;
const REDIRECT_WAIT_MS: u64 = 10;
pub const LAST_SLOT: u16 = 16_383;

/// The hash slots that one primary has.
pub type Slots = Vec<RangeInclusive<u16>>;

#[derive(Clone)]
pub enum Connection {
    Single(MultiplexedConnection),
    Cluster(ClusterConnection),
}

impl Connection {
    /// Connects to the first address that is a primary or part of a cluster.
    pub async fn to_any(urls: &[String], patience: Duration) -> RedisResult<Self> {
        let mut failure = silence();
        for url in urls {
            match timeout(patience.max(CONNECT_WAIT), Self::to(url, patience)).await {
                Ok(Ok(connection)) => return Ok(connection),
                Ok(Err(cause)) => failure = cause,
                Err(_) => failure = silence(),
            }
        }
        Err(failure)
    }

    async fn to(url: &str, patience: Duration) -> RedisResult<Self> {
        // Otherwise a command that follows an unanswered one waits a round trip before it is sent.
        let tcp = TcpSettings::default().set_nodelay(true);
        let client = Client::open(url.into_connection_info()?.set_tcp_settings(tcp.clone()))?;
        let config = redis::AsyncConnectionConfig::new().set_response_timeout(None);
        let mut single = client.get_multiplexed_async_connection_with_config(&config).await?;
        let info: redis::InfoDict = redis::cmd("INFO").query_async(&mut single).await?;
        let says = |field: &str, value: &str| info.get::<String>(field).as_deref() == Some(value);
        if says("cluster_enabled", "1") {
            let builder = ClusterClient::builder([url]).tcp_settings(tcp).retries(REDIRECTS).response_timeout(patience);
            let client = builder.min_retry_wait(REDIRECT_WAIT_MS).max_retry_wait(2 * REDIRECT_WAIT_MS).build()?;
            return Ok(Self::Cluster(client.get_async_connection().await?));
        }
        // Redis has the first name, and Valkey the second.
        if says("redis_mode", "sentinel") || says("server_mode", "sentinel") {
            let why =
                "the server is a Sentinel; list the primary and its replicas instead, and Weir follows a failover";
            return Err((ErrorKind::InvalidClientConfig, why).into());
        }
        if !says("role", "master") {
            return Err((ErrorKind::InvalidClientConfig, "the server is a replica").into());
        }
        Ok(Self::Single(single))
    }

    /// For each primary.
    pub async fn slots(&self) -> RedisResult<Vec<Slots>> {
        let Self::Cluster(connection) = self else { return Ok(vec![vec![0..=LAST_SLOT]]) };
        let ranges: Vec<Vec<Value>> = redis::cmd("CLUSTER").arg("SLOTS").query_async(&mut connection.clone()).await?;
        let mut by_primary: BTreeMap<String, Slots> = BTreeMap::new();
        for range in ranges {
            let [first, last, Value::Array(primary), ..] = &range[..] else { continue };
            let [_host, _port, id, ..] = &primary[..] else { continue };
            let slots = u16::from_redis_value_ref(first)?..=u16::from_redis_value_ref(last)?;
            by_primary.entry(String::from_redis_value_ref(id)?).or_default().push(slots);
        }
        Ok(by_primary.into_values().collect())
    }

    /// One reply for each command, all within `patience`.
    pub async fn send(&self, commands: Vec<Cmd>, patience: Duration) -> Vec<RedisResult<Value>> {
        let deadline = Instant::now() + patience;
        match self {
            _ if commands.is_empty() => Vec::new(),
            Self::Single(connection) => {
                let count = commands.len();
                let mut pipeline = Pipeline::with_capacity(count);
                for command in commands {
                    pipeline.add_command(command);
                }
                let mut connection = connection.clone();
                match in_time(deadline, connection.req_packed_commands(&pipeline, 0, count)).await {
                    Ok(values) => values.into_iter().map(Value::extract_error).collect(),
                    Err(cause) => vec![Err(cause); count],
                }
            }
            Self::Cluster(connection) => {
                let mut replies = Vec::with_capacity(commands.len());
                for command in commands {
                    let mut connection = connection.clone();
                    replies.push(in_time(deadline, async move { command.query_async(&mut connection).await }));
                }
                join_all(replies).await
            }
        }
    }
}

async fn in_time<T>(deadline: Instant, reply: impl Future<Output = RedisResult<T>>) -> RedisResult<T> {
    timeout_at(deadline, reply).await.unwrap_or_else(|_| Err(silence()))
}

fn silence() -> RedisError {
    (ErrorKind::Io, "the server does not answer").into()
}
