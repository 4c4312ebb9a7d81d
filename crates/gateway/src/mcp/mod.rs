//! `mcp` routes: Streamable HTTP, with sessions (2025-11-25 and before) or without (2026-07-28).

mod answer;
mod message;
mod session;

use std::sync::Arc;

use http::{Method, Response, StatusCode};
use weir_engine::check::Mcp;
use weir_engine::{Check, Invalid};

pub use session::Sessions;

use crate::books::Books;
use crate::exchange::Exchange;
use crate::failure::{Failure, Stop};
use crate::gate::{self, Admitted};
use crate::plain;
use crate::relay::Answer;
use crate::request::Asked;
use crate::room::Room;
use answer::ToolAnswer;
use message::{Message, Purpose};

pub async fn answer(
    books: &Arc<Books>,
    room: &Room,
    sessions: &Sessions,
    asked: &mut Asked,
) -> Result<Response<Answer>, Stop> {
    let who = gate::identify(books, asked).await?;
    let mut body = None;
    let message = match asked.method {
        Method::POST => {
            let received = body.insert(asked.read_json(room.buffer(&who.client)).await?);
            Message::read(asked, &received.bytes)?
        }
        Method::GET | Method::DELETE if asked.has_body() => {
            return Err(Invalid::new("body", "goes only with POST").into());
        }
        Method::GET => Message::without_body(Purpose::Listen),
        Method::DELETE => Message::without_body(Purpose::Upkeep),
        _ => return Err(Failure::new(StatusCode::METHOD_NOT_ALLOWED, "wrong_method", "use POST, GET or DELETE").into()),
    };
    sessions.open(&mut asked.headers, &who)?;

    let mcp = Some(Box::new(Mcp { method: message.method, id: asked.rpc_id.clone() }));
    let is_standing = matches!(message.purpose, Purpose::Listen);
    let mut reader = None;
    let check = match message.purpose {
        Purpose::CallTool { name, queries } => {
            reader = Some(ToolAnswer::new(asked.rpc_id.clone(), name.clone()));
            Check { tool: Some(name), queries, mcp, ..asked.check() }
        }
        Purpose::Listen | Purpose::Upkeep => Check { units: Some(0), mcp, ..asked.check() },
        Purpose::Other => Check { units: Some(0), is_uncharged: true, mcp, ..asked.check() },
    };
    let Admitted { decision, mut call } = gate::admit(books, &who, check).await?;
    if let Some(reader) = reader {
        call.reader = Some(Box::new(reader));
    }
    let mut exchange = Exchange::new(books, &asked.route, call);
    exchange.is_standing = is_standing;
    let mut response = plain::pass(asked, &decision, exchange, body).await?;
    sessions.seal(response.headers_mut(), &who);
    Ok(response)
}
