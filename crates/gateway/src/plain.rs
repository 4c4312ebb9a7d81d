//! `http` routes: one call a request. An `mcp` route's preflights and free paths pass the same way.

use std::sync::Arc;

use http::header::UPGRADE;
use http::{Method, Response, StatusCode};
use weir_engine::{Check, Decision};

use crate::books::{Books, Call};
use crate::exchange::Exchange;
use crate::failure::{Failure, Stop};
use crate::gate::{self, Admitted};
use crate::headers;
use crate::relay::Answer;
use crate::request::Asked;
use crate::room::Buffer;

pub async fn answer(books: &Arc<Books>, asked: &mut Asked) -> Result<Response<Answer>, Stop> {
    // TRACE would echo the upstream's key.
    if matches!(asked.method, Method::CONNECT | Method::TRACE) {
        return Err(Failure::new(StatusCode::METHOD_NOT_ALLOWED, "wrong_method", "this method is not passed on").into());
    }
    if asked.headers.get(UPGRADE).is_some_and(|to| to.as_bytes().eq_ignore_ascii_case(b"websocket")) {
        return Err(Failure::new(StatusCode::NOT_IMPLEMENTED, "no_websockets", "WebSockets are not passed on").into());
    }
    // A browser sends no key with it, and without its answer a page could not even read a refusal.
    if asked.is_preflight() {
        let exchange = Exchange::new(books, &asked.route, Call::uncharged());
        return pass(asked, &Decision::default(), exchange, None).await;
    }

    let who = gate::identify(books, asked).await?;
    let check = match asked.has_free_path() {
        true => Check { units: Some(0), is_uncharged: true, ..asked.check() },
        false => asked.check(),
    };
    let Admitted { decision, call } = gate::admit(books, &who, check).await?;
    let exchange = Exchange::new(books, &asked.route, call);
    pass(asked, &decision, exchange, None).await
}

/// Passes a call to a service of the operator's own, and its answer back.
pub async fn pass(
    asked: &mut Asked,
    decision: &Decision,
    exchange: Exchange,
    body: Option<Buffer>,
) -> Result<Response<Answer>, Stop> {
    headers::for_service(&mut asked.headers, &asked.route, decision, asked.ip, asked.is_proxied);
    if exchange.call.reader.is_some() {
        headers::ask_uncompressed(&mut asked.headers);
    }
    let mut response = exchange.run(asked.outgoing(body)).await?;
    headers::from_service(response.headers_mut(), &asked.route);
    headers::add_decided(response.headers_mut(), decision);
    Ok(response)
}
