//! Load for Envoy's rate limit service: 64 calls at a time over four connections, as four Envoy workers send it.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use bytes::Bytes;
use envoy_types::pb::envoy::extensions::common::ratelimit::v3::RateLimitDescriptor;
use envoy_types::pb::envoy::extensions::common::ratelimit::v3::rate_limit_descriptor::Entry;
use envoy_types::pb::envoy::service::ratelimit::v3::RateLimitRequest;
use envoy_types::pb::envoy::service::ratelimit::v3::rate_limit_response::Code;
use futures_util::future::try_join_all;
use h2::client::SendRequest;
use prost::Message;
use tokio::net::TcpStream;

use crate::checks::client_id;
use crate::limitador::NAMESPACE;
use crate::race::{CONNECTIONS, Run};

const SOCKETS: usize = 4;
const FRAMING_BYTES: usize = 5;

/// All that is read of a `RateLimitResponse`, so that the load stays cheap.
#[derive(Message)]
struct Answer {
    #[prost(int32, tag = "1")]
    overall_code: i32,
}

pub struct Calls {
    port: u16,
    head: http::Request<()>,
    messages: Vec<Bytes>,
}

impl Calls {
    pub fn new(port: u16, token: &str, clients: usize) -> Result<Self> {
        let message = |client| {
            let entries = vec![Entry { key: "client".into(), value: client_id(client) }];
            let descriptors = vec![RateLimitDescriptor { entries, ..Default::default() }];
            let body = RateLimitRequest { domain: NAMESPACE.into(), descriptors, hits_addend: 1 }.encode_to_vec();
            Bytes::from([&[0][..], &(body.len() as u32).to_be_bytes(), &body].concat())
        };
        let mut messages: Vec<Bytes> = (0..clients).map(message).collect();
        fastrand::Rng::with_seed(1).shuffle(&mut messages);
        let head = http::Request::post("http://127.0.0.1/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit")
            .header("content-type", "application/grpc")
            .header("te", "trailers")
            .header("authorization", format!("Bearer {token}"));
        Ok(Self { port, head: head.body(())?, messages })
    }

    pub async fn run(&self, seconds: u64) -> Result<Run> {
        let mut sockets = Vec::new();
        for _ in 0..SOCKETS {
            let stream = TcpStream::connect(("127.0.0.1", self.port)).await?;
            stream.set_nodelay(true)?;
            let (socket, connection) =
                h2::client::Builder::new().initial_connection_window_size(1 << 24).handshake(stream).await?;
            tokio::spawn(connection);
            sockets.push(socket);
        }
        let sent = Cell::new(0);
        let failed = Cell::new(0);
        let latencies = RefCell::new(Vec::<Duration>::new());
        let started = Instant::now();
        let caller = async |socket: &SendRequest<Bytes>| {
            while started.elapsed().as_secs() < seconds {
                let index = sent.replace(sent.get() + 1);
                let asked = Instant::now();
                let is_ok = self.call(socket.clone(), self.messages[index % self.messages.len()].clone()).await?;
                failed.set(failed.get() + u64::from(!is_ok));
                latencies.borrow_mut().push(asked.elapsed());
            }
            anyhow::Ok(())
        };
        try_join_all(sockets.iter().cycle().take(CONNECTIONS).map(caller)).await?;
        let mut latencies = latencies.into_inner();
        latencies.sort();
        let p99_ms = latencies[latencies.len() * 99 / 100].as_secs_f64() * 1e3;
        Ok(Run {
            answered: latencies.len() as u64,
            failed: failed.get(),
            seconds: started.elapsed().as_secs_f64(),
            p99_ms,
        })
    }

    async fn call(&self, socket: SendRequest<Bytes>, message: Bytes) -> Result<bool> {
        let (response, mut body) = socket.ready().await?.send_request(self.head.clone(), false)?;
        body.send_data(message, true)?;
        let mut body = response.await?.into_body();
        let data = body.data().await.context("an answer with no message")??;
        body.flow_control().release_capacity(data.len())?;
        body.trailers().await?;
        let message = data.get(FRAMING_BYTES..).context("an answer that is cut short")?;
        Ok(Answer::decode(message)?.overall_code == i32::from(Code::Ok))
    }
}
