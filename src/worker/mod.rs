//! Clients of the public agent API. They share only the wire types with the server.

mod client;
pub mod example;
pub mod launcher;

pub use client::{Client, Run};
