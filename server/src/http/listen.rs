//! Accepts connections, ends the ones that stall, and drains them when the service stops.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use weir_control::Control;

use super::front::Front;

const MAX_CONNECTIONS: u32 = 10_000;
const MAX_HEADER_BYTES: usize = 64 << 10;
/// A connection that begins no request for one to two of these is closed. It is longer than the 60 s
/// that proxies keep theirs, so that they close first.
const IDLE: Duration = Duration::from_secs(75);
/// How long requests in progress get to finish when the service stops.
const DRAIN: Duration = Duration::from_millis(2500);

/// Serves until [`Control::begin_stopping`], then drains and closes `control`.
pub async fn serve(listener: TcpListener, control: Control) {
    let front = Arc::new(Front::new(control.clone()));
    let room = Arc::new(Semaphore::new(MAX_CONNECTIONS as usize));
    let accept = async {
        while let Ok(place) = room.clone().acquire_owned().await {
            match listener.accept().await {
                Ok((stream, peer)) => {
                    let front = front.clone();
                    tokio::spawn(async move {
                        serve_connection(stream, peer, front).await;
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
    let _ = timeout(DRAIN, room.acquire_many(MAX_CONNECTIONS)).await;
    control.close().await;
}

async fn serve_connection(stream: TcpStream, peer: SocketAddr, front: Arc<Front>) {
    let _ = stream.set_nodelay(true);
    let requests = Arc::new(AtomicU64::new(0));
    let service = service_fn({
        let (front, requests) = (front.clone(), requests.clone());
        move |request| {
            requests.fetch_add(1, Relaxed);
            let front = front.clone();
            async move { Ok::<_, Infallible>(front.answer(request, peer).await) }
        }
    });
    let mut builder = Builder::new(TokioExecutor::new());
    // hyper's own header timeout sets a timer for every request; the watch below sets one for many.
    builder.http1().header_read_timeout(None).max_buf_size(MAX_HEADER_BYTES).writev(false);
    builder.http2().timer(TokioTimer::new()).max_concurrent_streams(1000).keep_alive_interval(IDLE);
    let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(stream), service));

    // A task of its own, so that a busy connection polls neither the timer nor the stop signal.
    let mut watch = tokio_util::task::AbortOnDropHandle::new(tokio::spawn(async move {
        let went_idle = async {
            loop {
                sleep(IDLE).await;
                if requests.swap(0, Relaxed) == 0 {
                    return;
                }
            }
        };
        tokio::select! {
            () = went_idle => {}
            () = front.control.stopping() => {}
        }
    }));
    tokio::select! {
        biased;
        _ = &mut connection => return,
        _ = &mut watch => {}
    }
    // A response in progress may finish, but not at any pace: a live stream's page reconnects by itself.
    connection.as_mut().graceful_shutdown();
    let _ = timeout(4 * IDLE, connection).await;
}
