//! Accepts connections, ends the ones that stall, and drains them when the service stops.

use std::future::poll_fn;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::task::{Poll, Waker};
use std::time::Duration;

use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto::Builder;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;
use weir_control::Control;

use super::room::{Crowding, Room, spare_files};
use super::{Front, answer};

const MAX_HEADER_BYTES: usize = 64 << 10;
/// How long requests in progress get to finish when the service stops.
const DRAIN: Duration = Duration::from_millis(2500);
/// The same when their connection's place is needed.
const CROWDED_GRACE: Duration = Duration::from_millis(250);

/// Another port of this process, which stops with this one.
pub struct Beside {
    /// The file descriptors that it may take.
    pub files: u64,
    pub serving: JoinHandle<()>,
}

/// Serves until [`Control::begin_stopping`], then drains and closes `control`.
pub async fn serve(listener: TcpListener, control: Control) {
    serve_beside(listener, control, None).await;
}

/// The same, but `control` is closed only once the other port has drained too.
pub async fn serve_beside(listener: TcpListener, control: Control, other: Option<Beside>) {
    let front = Arc::new(Front::new(control.clone()));
    let room = Room::new(spare_files() - other.as_ref().map_or(0, |other| other.files));
    let accept = async {
        loop {
            match listener.accept().await {
                Ok((stream, peer)) => {
                    let place = room.place().await;
                    let front = front.clone();
                    let crowding = room.crowding();
                    tokio::spawn(async move {
                        serve_connection(stream, peer, front, crowding).await;
                        drop(place);
                    });
                }
                Err(cause) => {
                    // Most likely out of file descriptors, which closing connections will mend.
                    tracing::warn!(%cause, "cannot accept a connection");
                    sleep(Duration::from_millis(200)).await;
                }
            }
        }
    };
    tokio::select! {
        () = accept => {}
        () = control.stopping() => {}
    }
    drop(listener);
    let _ = timeout(DRAIN, room.empty()).await;
    if let Some(other) = other {
        let _ = other.serving.await;
    }
    control.close().await;
}

/// What a connection, its watch and each of its requests in progress share.
struct Activity {
    front: Arc<Front>,
    /// How many it has begun.
    requests: AtomicU64,
    must_end: AtomicBool,
}

impl AsRef<Front> for Activity {
    fn as_ref(&self) -> &Front {
        &self.front
    }
}

async fn serve_connection(stream: TcpStream, peer: SocketAddr, front: Arc<Front>, crowding: Crowding) {
    let _ = stream.set_nodelay(true);
    let activity = Arc::new(Activity { front, requests: AtomicU64::new(0), must_end: AtomicBool::new(false) });
    let service = service_fn(|request| {
        activity.requests.fetch_add(1, Relaxed);
        answer(activity.clone(), request, peer)
    });
    let mut builder = Builder::new(TokioExecutor::new());
    // hyper's own header timeout sets a timer for every request; the watch sets one for many.
    builder.http1().header_read_timeout(None).max_buf_size(MAX_HEADER_BYTES).writev(false);
    // The watch also ends a dead connection, so none is pinged. gRPC has no use for a date.
    builder.http2().max_concurrent_streams(1000).auto_date_header(false);
    let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(stream), service));

    // The watch is a task of its own, so that a busy connection polls neither a timer nor the stop signal.
    let waker = poll_fn(|context| Poll::Ready(context.waker().clone())).await;
    let watch = AbortOnDropHandle::new(tokio::spawn(watch(activity.clone(), waker, crowding)));
    let is_over = poll_fn(|context| match activity.must_end.load(Relaxed) {
        true => Poll::Ready(false),
        false => connection.as_mut().poll(context).map(|_| true),
    });
    if !is_over.await {
        connection.as_mut().graceful_shutdown();
        tokio::select! {
            _ = connection => {}
            _ = watch => {}
        }
    }
}

/// Tells the connection when to end, and returns when it must be cut.
async fn watch(activity: Arc<Activity>, connection: Waker, mut crowding: Crowding) {
    let idle = activity.front.control.config().idle_timeout;
    let requests = || activity.requests.load(Relaxed);
    let went_idle = async {
        loop {
            let before = requests();
            sleep(idle).await;
            if requests() == before {
                return;
            }
        }
    };
    // The connection and its watch hold two; any more are requests.
    let is_answering = || Arc::strong_count(&activity) > 2;
    let mut must_make_room = std::pin::pin!(crowding.until_turned_out(requests, is_answering));
    let is_turned_out = tokio::select! {
        () = went_idle => false,
        () = activity.front.control.stopping() => false,
        () = &mut must_make_room => true,
    };
    activity.must_end.store(true, Relaxed);
    connection.wake();
    if is_turned_out {
        sleep(CROWDED_GRACE).await;
    } else {
        // A response in progress may finish, but not at any pace: a live stream's page reconnects by itself.
        let _ = timeout(4 * idle, must_make_room).await;
    }
}
