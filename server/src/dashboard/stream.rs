//! Pushes a page whenever it changes.
//!
//! Each frame is that page, asked for with the viewer's own headers. So a stream can show nothing that a reload
//! would not, and it ends when the sign-in does.

use std::convert::Infallible;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::http::HeaderValue;
use axum::http::request::Parts;
use axum::response::IntoResponse;
use axum::response::sse::{Event, Sse};
use axum::routing::get;
use futures_util::{StreamExt, stream};
use tokio::time::{Instant, sleep, sleep_until};
use tower::ServiceExt;
use weir_app::{PARTS_HEADER, Pace};
use weir_control::{Control, Error};

use crate::http::auth::SignedIn;
use crate::http::extract::Query;
use crate::http::problem::Problem;

/// The longest silence. A page that hears nothing for a few of these says that it is stale.
const BEAT: Duration = Duration::from_secs(2);
const MAX_PAGE_BYTES: usize = 16 << 20;

#[derive(serde::Deserialize)]
struct Asked {
    page: String,
}

pub fn routes(control: Control, pages: Router) -> Router {
    let open = {
        let control = control.clone();
        async move |SignedIn(session): SignedIn, Query(asked): Query<Asked>, mut request: Parts| {
            request.uri = asked.page.parse().map_err(|_| Error::invalid("page", "must be the path of a page"))?;
            request.headers.insert(PARTS_HEADER, HeaderValue::from_static("1"));
            let watch = Watch { pages, request, sent: String::new(), due: Instant::now() };
            let events =
                stream::unfold(watch, async |mut watch| Some((Ok::<_, Infallible>(watch.next().await?), watch)));
            let events = events.take_until(async move {
                tokio::select! {
                    () = control.stopping() => {}
                    () = control.session_ended(&session) => {}
                }
            });
            Ok::<_, Problem>(([("x-accel-buffering", "no")], Sse::new(events)).into_response())
        }
    };
    Router::new().route("/stream", get(open)).with_state(control)
}

struct Watch {
    pages: Router,
    request: Parts,
    sent: String,
    due: Instant,
}

impl Watch {
    /// `None` once the answer is not a live page.
    async fn next(&mut self) -> Option<Event> {
        let beat = || Some(Event::default().event("beat").data("-"));
        if self.due > Instant::now() + BEAT {
            sleep(BEAT).await;
            return beat();
        }
        sleep_until(self.due).await;

        let started = Instant::now();
        let Ok(response) = self.pages.clone().oneshot(Request::from_parts(self.request.clone(), Body::empty())).await;
        let interval =
            response.extensions().get::<Pace>().filter(|_| !response.status().is_server_error())?.interval()?;
        // A page that is slow to make is made less often, so that watching never costs much.
        self.due = started + interval.max(4 * started.elapsed());
        let bytes = axum::body::to_bytes(response.into_body(), MAX_PAGE_BYTES).await.ok()?;
        let page = String::from_utf8_lossy(&bytes).replace('\r', "");
        if page == self.sent {
            return beat();
        }
        self.sent = page;
        Some(Event::default().event("parts").data(&self.sent))
    }
}
