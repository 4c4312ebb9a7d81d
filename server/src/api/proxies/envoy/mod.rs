//! Envoy's `RateLimitService` v3.

mod reply;

use axum::http::HeaderMap;
use axum::response::Response;
use bytes::Bytes;
use hyper::body::Incoming;
use prost::Message;
use weir_control::{Actor, Control, Error, Need};
use weir_engine::{Check, Event, Invalid, Usd};

use super::{grpc, proxy_token};
use crate::http::auth::{bearer, without_bearer};
use crate::http::problem::Problem;
use crate::http::{body, budget};
use reply::{Reply, Verdict};

pub const PATH: &str = "/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit";

/// `RateLimitRequest` with bytes for its strings: Envoy copies a caller's header into one, UTF-8 or not.
#[derive(Message)]
struct Question {
    #[prost(message, repeated, tag = "2")]
    descriptors: Vec<Descriptor>,
    #[prost(uint32, tag = "3")]
    hits_addend: u32,
}

#[derive(Message)]
struct Descriptor {
    #[prost(message, repeated, tag = "1")]
    entries: Vec<Entry>,
    #[prost(message, optional, tag = "3")]
    hits_addend: Option<u64>,
    #[prost(bool, tag = "4")]
    is_negative_hits: bool,
}

#[derive(Message)]
struct Entry {
    #[prost(bytes = "bytes", tag = "1")]
    key: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    value: Bytes,
}

impl Question {
    /// The values under this key in all descriptors, blank ones aside.
    fn values(&self, key: &str) -> impl Iterator<Item = std::borrow::Cow<'_, str>> {
        let entries = self.descriptors.iter().flat_map(|descriptor| &descriptor.entries);
        let given = entries.filter(move |entry| entry.key == key && !entry.value.is_empty());
        given.map(|entry| String::from_utf8_lossy(&entry.value))
    }

    /// The largest of the descriptors' own figures, which may be 0. The request's 0 means that it was left out.
    fn hits(&self) -> u64 {
        let own = self.descriptors.iter().filter_map(|descriptor| descriptor.hits_addend).max();
        own.unwrap_or(self.hits_addend.max(1).into())
    }

    fn check(&self) -> Result<Check, Invalid> {
        let key = self.values("key").find_map(|value| {
            let key = without_bearer(&value).unwrap_or(value.trim());
            (!key.is_empty()).then(|| key.into())
        });
        let ip = self.values("remote_address").next().map(|address| address.parse());
        Ok(Check {
            key,
            client: self.values("client").next().map(Into::into),
            ip: ip.transpose().map_err(|why| Invalid::new("remote_address", why))?,
            tool: self.values("tool").next().map(Into::into),
            // With no hits there must still be room for one call.
            units: Some(self.hits().max(1)),
            is_uncharged: self.hits() == 0,
            ..Check::default()
        })
    }

    /// The usage that it reports or gives back, if it is not a check. Envoy's own fields do not tell a report from a
    /// check, so an entry must.
    fn event(&self, caller: &Check) -> Result<Option<Box<Event>>, Invalid> {
        let meter = self.values("report").next();
        let refund = self.descriptors.iter().any(|descriptor| descriptor.is_negative_hits);
        if meter.is_none() && !refund {
            return Ok(None);
        }
        let mut event = Event {
            // Envoy gives no id, and by default sends nothing twice.
            id: format!("envoy-{:032x}", fastrand::u128(..)),
            key: caller.key.clone(),
            client: caller.client.clone(),
            ip: caller.ip,
            tool: caller.tool.clone(),
            refund,
            ..Event::default()
        };
        match meter.as_deref() {
            None | Some("calls") => event.calls = Some(self.hits()),
            Some("tokens") => {
                event.input_tokens = Some(self.hits());
                // A bare count has no model, and so no price.
                event.usd = Some(Usd(0).into());
            }
            Some(_) => return Err(Invalid::new("report", "must be calls or tokens")),
        }
        Ok(Some(Box::new(event)))
    }
}

/// An `Err` means that Weir did not decide; [`grpc::failure`] puts it in gRPC's terms.
pub async fn answer(control: &Control, mut headers: HeaderMap, body: Incoming) -> Result<Response, Problem> {
    let token = bearer(&headers).or_else(|| proxy_token(&headers)).ok_or(Error::Unauthenticated)?;
    let actor = control.tokens.authenticate(token).await?;
    actor.require(Need::Backend)?;
    // Two bytes can be a descriptor, which gets a status of its own in the reply.
    let (frame, _held) = body::read_any(&headers, body, body::SMALL, &budget::BACKENDS, |it| 100 * it.len()).await?;
    let question: Question = grpc::unframed(frame)?;
    let check = question.check()?;
    if check.key.is_none() && check.client.is_none() && check.ip.is_none() {
        return Err(Invalid::new("descriptors", "name the caller with key, client or remote_address").into());
    }
    let reply =
        Reply { descriptors: question.descriptors.len(), is_from_page: question.values("origin").next().is_some() };
    headers.clear();
    let answer = |verdict: Verdict| Ok(grpc::framed(|out| reply.write(verdict, out), headers));
    if let Some(event) = question.event(&check)? {
        if question.hits() > 0 {
            // Boxed, so that a check does not carry room for it.
            Box::pin(report(control, &actor, *event)).await?;
        }
        return answer(Verdict::Accepted);
    }
    match control.metering.check(&actor, &check).await {
        Ok(decision) => answer(Verdict::Decided(&decision)),
        // These values may come from the caller, and Envoy lets a call through on an error unless told not to.
        Err(Error::Invalid(invalid)) => answer(Verdict::Invalid(&invalid.into())),
        Err(error) => Err(error.into()),
    }
}

/// What has been used is counted, whatever the caller's limits say.
async fn report(control: &Control, actor: &Actor, event: Event) -> Result<(), Problem> {
    let receipt = control.metering.report(actor, vec![Ok(event)]).await?;
    match receipt.rejected.first() {
        Some(rejection) => Err(Invalid::new("descriptors", rejection.error.clone()).into()),
        None => Ok(()),
    }
}
