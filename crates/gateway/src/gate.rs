//! Asks the meter about a call, just as `/v1/check` does.

use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use weir_engine::caller::Named;
use weir_engine::policy::Window;
use weir_engine::{Check, Decision, Mode, Reason, Text};

use crate::books::{Books, Call};
use crate::config::Kind;
use crate::failure::{Failure, Stop};
use crate::request::Asked;

/// Longer than any check takes.
const CHECK_TIME: Duration = Duration::from_secs(120);

/// Who a request is from.
pub struct Identity {
    pub client: Text,
    /// Empty if there is none.
    pub user: Text,
    has_concurrent_limit: bool,
}

pub struct Admitted {
    pub decision: Decision,
    pub call: Call,
}

/// Refuses a key that opens nothing, before its request's body is read.
pub async fn identify(books: &Books, asked: &Asked) -> Result<Identity, Stop> {
    let named = Named::new(&asked.key, &None, Some(asked.ip));
    if let Ok(caller) = books.meter.policy().identify(named, books.meter.now()) {
        let has_concurrent_limit = caller.tier.tier.limits.iter().any(|limit| limit.window == Window::Concurrent);
        return Ok(Identity { client: caller.client, user: caller.user, has_concurrent_limit });
    }
    // A check logs the refusal, and in a fleet first learns the keys that other nodes have just made.
    let mcp = (asked.route.kind == Kind::Mcp).then(Box::default);
    let check = Check { key: asked.key.clone(), ip: Some(asked.ip), units: Some(0), mcp, ..Check::default() };
    let decision = Box::pin(books.meter.check(&check, Mode::Enforce)).await?;
    if !decision.allowed {
        return Err(Stop::Refused(Box::new(decision)));
    }
    let client = decision.client.unwrap_or_default();
    Ok(Identity { client, user: decision.user.unwrap_or_default(), has_concurrent_limit: false })
}

pub async fn admit(books: &Arc<Books>, who: &Identity, check: Check) -> Result<Admitted, Stop> {
    if books.is_behind() && check.cost() > 0 {
        let why = "Weir is behind with recording calls, and takes no more just now";
        return Err(Failure::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable", why).into());
    }
    // Settlement follows the answer, so a caller that makes one call after another could meet its own last one.
    if who.has_concurrent_limit {
        Box::pin(books.catch_up(&who.client)).await;
    }
    // If the caller leaves meanwhile, the call is dropped unsent, and so refunded.
    books.leftovers.outlast(CHECK_TIME, decide(books.clone(), check)).await
}

async fn decide(books: Arc<Books>, check: Check) -> Result<Admitted, Stop> {
    let mut may_try_again = true;
    loop {
        let at = books.meter.now();
        let decision = books.meter.check(&check, Mode::Enforce).await?;
        if decision.allowed {
            return Ok(Admitted { call: Call::begin(books, check, &decision, at), decision });
        }
        // What holds the rest of the limit may be calls that have just ended.
        let client = decision.client.as_deref().unwrap_or_default();
        if !(may_try_again && decision.reason == Some(Reason::Held) && Box::pin(books.catch_up(client)).await) {
            return Err(Stop::Refused(Box::new(decision)));
        }
        may_try_again = false;
    }
}
