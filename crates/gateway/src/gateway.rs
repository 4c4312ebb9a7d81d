//! Hands each request to its route's kind.

use std::convert::Infallible;
use std::net::IpAddr;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use http::{Request, Response, StatusCode, Version};
use http_body_util::{Either, Full};
use hyper::body::Incoming;
use tokio::net::TcpListener;
use tokio::time::timeout;
use weir_meter::Meter;

use crate::books::{Books, OnRejection};
use crate::config::{Config, Kind};
use crate::failure::{Failure, Stop};
use crate::listen::Connections;
use crate::mcp::Sessions;
use crate::relay::Answer;
use crate::request::Asked;
use crate::room::Room;
use crate::routes::Routes;
use crate::{headers, mcp, model, plain};

const MAX_TARGET_BYTES: usize = 32 << 10;
/// How long the last calls' events get to reach the store when the service stops.
const LAST_WRITE: Duration = Duration::from_secs(3);

/// Is told of each request as its answer's headers go out: its route's path, or an empty one if none fits; its status;
/// and how long Weir took to refuse it or send it on, from when it had all of it that it reads.
pub type Observer = dyn Fn(&str, u16, Duration) + Send + Sync;

pub struct Options {
    /// How many proxies in front append to `X-Forwarded-For`, when that is set.
    pub proxy_hops: Option<usize>,
    /// A connection that takes this long to send a request's headers is closed.
    pub idle_timeout: Duration,
    /// Each may need a second descriptor, for its upstream.
    pub max_connections: usize,
    pub observer: Box<Observer>,
    pub on_rejection: Arc<OnRejection>,
}

/// Cheap to clone.
#[derive(Clone)]
pub struct Gateway(Arc<Parts>);

struct Parts {
    routes: Routes,
    books: Arc<Books>,
    sessions: Sessions,
    /// For the requests that are read whole.
    room: Room,
    drain: Duration,
    options: Options,
}

impl Gateway {
    pub async fn open(config: Config, meter: Meter, options: Options) -> weir_meter::Result<Self> {
        Ok(Self(Arc::new(Parts {
            routes: Routes::new(config.routes),
            sessions: Sessions::new(&meter.shared_secret("mcp_sessions").await?),
            books: Books::open(meter, config.bounds, options.on_rejection.clone()),
            room: Room::new(config.bounds.request_bytes),
            drain: config.drain,
            options,
        })))
    }

    /// Serves until the meter begins to stop, lets calls finish, and records them. Close the meter only afterwards.
    pub async fn serve(&self, listener: TcpListener) {
        let Parts { books, drain, options, .. } = &*self.0;
        let mut connections = Connections::new(options.max_connections, options.idle_timeout);
        tokio::select! {
            () = connections.accept(listener, |peer| FromPeer { gateway: self.clone(), peer }) => {}
            () = books.meter.tasks().stopping() => {}
        }
        let finish = async {
            connections.finish().await;
            books.leftovers.finished().await;
        };
        let _ = timeout(*drain, finish).await;

        // Each call that is dropped here is charged an estimate.
        books.leftovers.cut();
        connections.cut().await;
        books.leftovers.finished().await;
        if timeout(LAST_WRITE, books.flush()).await.is_err() {
            tracing::warn!("the gateway's last calls were not recorded in time, so their holds will be charged");
        }
    }

    /// Renews the holds that are due. It does so by itself every few seconds; tests with their own clock call it.
    pub fn renew_holds(&self) {
        self.0.books.renew_holds();
    }

    /// Waits until every call that has ended is recorded.
    pub async fn flush(&self) {
        self.0.books.flush().await;
    }

    async fn answer(&self, request: Request<Incoming>, peer: IpAddr) -> Response<Answer> {
        let route = match self.0.routes.find(request.uri().path()) {
            Ok(route) => route,
            Err(failure) => {
                self.observe("", failure.status, Duration::ZERO);
                return own_answer(failure.into(), Kind::Http, &serde_json::Value::Null, false);
            }
        };
        let mut asked = Asked::new(route.clone(), request, peer);
        let answered = self.answer_on_route(&mut asked).await;
        let own_time = asked.ready_after.unwrap_or_else(|| asked.since.elapsed());
        let mut response = match answered {
            Ok(response) => response,
            Err(stop) => {
                Box::pin(asked.discard_body()).await;
                own_answer(stop, route.kind, &asked.rpc_id, asked.is_from_page)
            }
        };
        // An upstream's HTTP/1.0 is its own affair.
        *response.version_mut() = Version::HTTP_11;
        self.observe(if route.path.is_empty() { "/" } else { &route.path }, response.status(), own_time);
        response
    }

    async fn answer_on_route(&self, asked: &mut Asked) -> Result<Response<Answer>, Stop> {
        let Parts { routes, books, sessions, room, options, .. } = &*self.0;
        if asked.uri.path_and_query().is_some_and(|target| target.as_str().len() > MAX_TARGET_BYTES) {
            return Err(
                Failure::new(StatusCode::URI_TOO_LONG, "long_path", "the path and query are over 32 KiB").into()
            );
        }
        routes.check_stays_in(&asked.route, asked.uri.path())?;
        asked.see_through_proxies(options.proxy_hops)?;
        match asked.route.kind {
            Kind::Mcp if !asked.is_preflight() && !asked.has_free_path() => {
                mcp::answer(books, room, sessions, asked).await
            }
            Kind::Mcp | Kind::Http => plain::answer(books, asked).await,
            Kind::OpenAi | Kind::Anthropic => model::answer(books, room, asked).await,
        }
    }

    fn observe(&self, route: &str, status: StatusCode, own_time: Duration) {
        (self.0.options.observer)(route, status.as_u16(), own_time);
    }
}

fn own_answer(stop: Stop, kind: Kind, rpc_id: &serde_json::Value, is_from_page: bool) -> Response<Answer> {
    let mut response = stop.into_response(kind, rpc_id);
    if is_from_page {
        headers::let_pages_read(response.headers_mut());
    }
    response.map(|body| Either::Left(Full::new(body)))
}

/// The gateway, as the service of one connection.
#[derive(Clone)]
struct FromPeer {
    gateway: Gateway,
    peer: IpAddr,
}

impl tower::Service<Request<Incoming>> for FromPeer {
    type Response = Response<Answer>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response<Answer>, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    /// Boxed, so that a connection does not keep room for it while its answer streams.
    fn call(&mut self, request: Request<Incoming>) -> Self::Future {
        let Self { gateway, peer } = self.clone();
        Box::pin(async move { Ok(gateway.answer(request, peer).await) })
    }
}
