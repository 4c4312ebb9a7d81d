//! Pushes a page's data as it changes, and what stands around it.
//!
//! Each reading is the page's own server function, called with the viewer's own headers. So a stream can show nothing
//! that a reload would not, and it ends when the sign-in does. The fastest pages are the same for every viewer, so
//! their streams share readings.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::http::request::Parts;
use axum::http::{Method, Uri};
use axum::response::sse::{Event, Sse};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};
use tower::ServiceExt;
use weir_app::{FRAME_EVENT, Failure, Frame, PAGE_EVENT, Pace, Reading, Site};
use weir_control::{Actor, Error};

use super::functions::read_answer;
use crate::http::auth::SignedIn;
use crate::http::extract::Query;
use crate::http::problem::Problem;

/// How often the frame is sent. A page that hears nothing for a few of these says that it is stale.
const BEAT: Duration = Duration::from_secs(2);
const RECONNECT_AFTER: Duration = Duration::from_secs(1);
const SHARED_FOR: Duration = Duration::from_millis(250);

#[derive(Clone, PartialEq, Eq, Hash, serde::Deserialize)]
struct Asked {
    /// The path of the page's server function.
    reads: String,
    page: String,
}

/// The latest readings of the fastest pages.
type Shared = Arc<Mutex<HashMap<Asked, SharedReading>>>;

struct SharedReading {
    begun: Instant,
    json: Arc<str>,
}

pub fn routes(site: Site, functions: Router) -> Router {
    let control = site.control.clone();
    let shared = Shared::default();
    let open = async move |signed_in: SignedIn, Query(asked): Query<Asked>, request: Parts| {
        open(site, functions, shared, signed_in, asked, request)
    };
    Router::new().route("/stream", get(open)).with_state(control)
}

fn open(
    site: Site,
    functions: Router,
    shared: Shared,
    SignedIn(session): SignedIn,
    asked: Asked,
    mut request: Parts,
) -> Result<Response, Problem> {
    // Nothing else may be called by a GET, or over and over.
    let function = asked.reads.parse::<Uri>().ok().filter(|uri| uri.path().ends_with("_page"));
    request.uri = function.ok_or_else(|| Error::invalid("reads", "must be the server function of a page"))?;
    request.method = Method::POST;
    let control = site.control.clone();
    let now = Instant::now();
    let actor = session.actor();
    let watch =
        Watch { site, functions, shared, actor, asked, request, shares: false, page_due: now, frame_due: now + BEAT };
    let events = stream::unfold(watch, async |mut watch| Some((Ok::<_, Infallible>(watch.next().await?), watch)));
    let events = events.take_until(async move {
        tokio::select! {
            () = control.stopping() => {}
            () = control.operators.session_ended(&session) => {}
        }
    });
    Ok(([("x-accel-buffering", "no")], Sse::new(events)).into_response())
}

struct Watch {
    site: Site,
    functions: Router,
    shared: Shared,
    actor: Actor,
    asked: Asked,
    request: Parts,
    /// A stream's first reading is its own, so that it is never older than the page that opened it.
    shares: bool,
    page_due: Instant,
    frame_due: Instant,
}

impl Watch {
    /// `None` once the page cannot be read, or no longer changes.
    async fn next(&mut self) -> Option<Event> {
        if self.frame_due < self.page_due {
            sleep_until(self.frame_due).await;
            self.frame_due = Instant::now() + BEAT;
            return Event::default().event(FRAME_EVENT).json_data(Frame::read(&self.site, &self.actor).await).ok();
        }
        sleep_until(self.page_due).await;
        let started = Instant::now();
        let (pace, json) = match self.shared_reading() {
            Some(json) => (Pace::Fast, json),
            None => self.own_reading(started).await?,
        };
        self.shares = pace == Pace::Fast;
        // A page that is slow to read is read less often, so that watching never costs much.
        self.page_due = started + pace.interval()?.max(4 * started.elapsed());
        Some(Event::default().event(PAGE_EVENT).retry(RECONNECT_AFTER).data(&*json))
    }

    fn shared_reading(&self) -> Option<Arc<str>> {
        let mut shared = self.shared.lock();
        shared.retain(|_, reading| reading.begun.elapsed() < SHARED_FOR);
        let reading = shared.get(&self.asked)?;
        self.shares.then(|| reading.json.clone())
    }

    async fn own_reading(&mut self, started: Instant) -> Option<(Pace, Arc<str>)> {
        let arguments = serde_json::json!({"here": self.asked.page}).to_string();
        let Ok(answer) =
            self.functions.clone().oneshot(Request::from_parts(self.request.clone(), Body::from(arguments))).await;
        let status = answer.status();
        let result: Result<Reading, Failure> = match status.as_u16() {
            200 => Ok(read_answer(answer.into_body()).await.ok()?),
            401 | 500.. => return None,
            _ => Err(read_answer(answer.into_body()).await.ok()?),
        };
        let pace = result.as_ref().map_or(Pace::Steady, |reading| reading.pace);
        let json: Arc<str> = serde_json::to_string(&result).ok()?.into();
        if pace == Pace::Fast {
            self.shared.lock().insert(self.asked.clone(), SharedReading { begun: started, json: json.clone() });
        }
        Some((pace, json))
    }
}
