//! `openai` and `anthropic` routes: one call, with a hold for its worst case, settled from its answer's usage.

mod allow;
mod answer;
mod api;
mod content;
mod hold;
mod prompt;

use std::sync::Arc;
use std::time::Duration;

use http::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS, ACCESS_CONTROL_MAX_AGE, ACCESS_CONTROL_REQUEST_HEADERS,
};
use http::{HeaderValue, Response, StatusCode};
use http_body_util::{Either, Full};
use weir_engine::Check;

use crate::books::Books;
use crate::exchange::Exchange;
use crate::failure::{Failure, Stop};
use crate::gate::{self, Admitted};
use crate::headers;
use crate::relay::Answer;
use crate::request::Asked;
use crate::room::Room;
use answer::ModelAnswer;
use api::Api;
use hold::Plan;
use prompt::Prompt;

/// How long a stream is read on after its caller leaves, in case the usage comes.
const READ_ON: Duration = Duration::from_secs(2);

pub async fn answer(books: &Arc<Books>, room: &Room, asked: &mut Asked) -> Result<Response<Answer>, Stop> {
    // With no key needed, any page that a person nearby opens could spend the provider's.
    if asked.is_preflight() && !asked.route.anonymous {
        return Ok(preflight(asked));
    }
    if asked.key.is_none() && !asked.route.anonymous {
        let message = "send your API key as a bearer token, or in x-api-key";
        return Err(Failure::new(StatusCode::UNAUTHORIZED, "missing_key", message).into());
    }
    let who = gate::identify(books, asked).await?;
    let api = Api::of(asked)?;
    let mut body = asked.read_json(room.buffer(&who.client)).await?;
    let prompt = Prompt::read(api, &asked.route, &mut body.bytes)?;
    let plan = Plan::new(&books.meter, &asked.route, &prompt)?;

    let check = Check { tool: Some(plan.tool), hold: plan.hold.map(Box::new), ..asked.check() };
    let Admitted { decision, mut call } = gate::admit(books, &who, check).await?;
    let patience = if prompt.is_streamed { READ_ON } else { Duration::MAX };
    let reader = ModelAnswer::new(books.meter.clone(), asked.route.clone(), prompt, plan.input_estimate);
    call.reader = Some(Box::new(reader));
    let mut exchange = Exchange::new(books, &asked.route, call);
    exchange.patience = patience;

    headers::for_provider(&mut asked.headers, &asked.route);
    let request = asked.outgoing(Some(body));
    let mut response = books.leftovers.outlast(patience, exchange.run(request)).await?;
    headers::from_provider(response.headers_mut());
    headers::add_decided(response.headers_mut(), &decision);
    if asked.is_from_page && !asked.route.anonymous {
        headers::let_pages_read(response.headers_mut());
    }
    Ok(response)
}

/// Any page may ask, since it needs a key of its own.
fn preflight(asked: &Asked) -> Response<Answer> {
    let mut response = Response::new(Either::Left(Full::default()));
    *response.status_mut() = StatusCode::NO_CONTENT;
    let headers = response.headers_mut();
    headers::let_pages_read(headers);
    headers.insert(ACCESS_CONTROL_ALLOW_METHODS, HeaderValue::from_static("POST"));
    headers.insert(ACCESS_CONTROL_MAX_AGE, HeaderValue::from_static("7200"));
    if let Some(wanted) = asked.headers.get(ACCESS_CONTROL_REQUEST_HEADERS) {
        headers.insert(ACCESS_CONTROL_ALLOW_HEADERS, wanted.clone());
    }
    response
}
