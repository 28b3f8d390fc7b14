//! Server functions, through which the browser calls the board.

mod account;
mod client;
mod costs;
mod inbox;
#[cfg(feature = "ssr")]
mod request_context;
mod response_codec;
mod settings;
mod tasks;
mod threads;

pub use account::*;
use client::BoardClient;
pub use costs::*;
pub use inbox::*;
use leptos::server_fn::error::{FromServerFnError, ServerFnErrorErr};
#[cfg(feature = "ssr")]
pub use request_context::handle_server_function;
use response_codec::JsonResponse;
pub use response_codec::{ResponseCodec, decode_response};
pub use settings::*;
pub use tasks::*;
pub use threads::*;

use crate::model::{Error, ErrorCode};

/// Returns the error for a request that got no response from the board.
pub fn unreachable_server_error() -> Error {
    ErrorCode::Unreachable.with_message("The server cannot be reached.")
}

impl FromServerFnError for Error {
    type Encoder = ResponseCodec;

    fn from_server_fn_error(error: ServerFnErrorErr) -> Self {
        match error {
            ServerFnErrorErr::Request(_) => unreachable_server_error(),
            // In the browser, this means that the response is not the board's, such as a proxy's error page.
            ServerFnErrorErr::Deserialization(_) if !cfg!(feature = "ssr") => unreachable_server_error(),
            ServerFnErrorErr::Args(cause)
            | ServerFnErrorErr::MissingArg(cause)
            | ServerFnErrorErr::Deserialization(cause) => {
                Self::invalid("The request", format!("is not valid: {cause}"))
            }
            other => ErrorCode::Internal.with_message(other.to_string()),
        }
    }
}
