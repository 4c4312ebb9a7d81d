//! Data that releases wrote. Every later version must open it whole, so the fixtures are never made again.

mod answers;
mod cost;
mod customers;
mod fleet;
mod interrupted;
mod sqlite;
