//! A WebSocket client for push subscriptions.

use futures::{SinkExt, StreamExt};
use tokio_tungstenite::{
    MaybeTlsStream, WebSocketStream,
    tungstenite::{Error, Message, client::IntoClientRequest},
};

use super::*;

pub struct Socket(WebSocketStream<MaybeTlsStream<tokio::net::TcpStream>>);

impl Socket {
    /// Connects with the headers of `client` and subscribes to `topics`. Returns the HTTP status if rejected.
    pub async fn open(client: &Client, topics: Value) -> Result<Self, u16> {
        let mut request =
            format!("{}/_taskwatch/socket", client.origin.replace("http", "ws")).into_client_request().unwrap();
        request.headers_mut().extend(client.headers.clone());
        match tokio_tungstenite::connect_async(request).await {
            Ok((mut socket, _)) => {
                socket.send(Message::text(topics.to_string())).await.unwrap();
                Ok(Self(socket))
            }
            Err(Error::Http(response)) => Err(response.status().as_u16()),
            Err(other) => panic!("WebSocket handshake failed: {other}"),
        }
    }

    /// Returns the next `[topic, version]`, or `None` once the server has closed the socket.
    pub async fn next_version(&mut self) -> Option<Value> {
        self.next_update().await.map(|update| json!([update[0], update[1]["version"]]))
    }

    /// Returns the next `[topic, state]` with every field of the state, or `None` once the socket is closed.
    pub async fn next_update(&mut self) -> Option<Value> {
        loop {
            if let Message::Text(text) = self.0.next().await?.ok()?
                && let Some(update) = serde_json::from_str::<Value>(&text).unwrap().get("at")
            {
                return Some(update.clone());
            }
        }
    }
}
