//! Authentication and authorization: callers, accounts, sessions and keys.

pub mod access;
pub mod accounts;
pub mod actors;
pub mod caller;
pub mod embed_auth;
pub mod keys;
pub mod sign_in;
pub mod sign_in_limits;
