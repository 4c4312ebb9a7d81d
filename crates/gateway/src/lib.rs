//! The gateway: a second port, from which a service is metered with no code. It knows nothing of operators or SQL.
//!
//! `routes` picks a request's route, and `plain`, `mcp` or `model` reads the request and makes a check of it. `gate`
//! asks the meter, `exchange` sends what is allowed, and `relay` passes the answer back. A `Call` goes along with it,
//! and however it is dropped, `books` records how it ended.

mod books;
mod config;
mod exchange;
mod failure;
mod gate;
mod gateway;
mod headers;
pub mod json;
mod listen;
mod mcp;
mod model;
mod outlast;
mod plain;
mod relay;
mod request;
mod room;
mod routes;
pub mod sse;
mod upstream;

pub use books::OnRejection;
pub use config::{Bounds, Config};
pub use gateway::{Gateway, Observer, Options};
