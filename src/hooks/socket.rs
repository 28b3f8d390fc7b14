//! The tab's shared WebSocket. It opens with the first subscription, and reconnects automatically.

use std::{rc::Rc, time::Duration};

use gloo_timers::callback::Timeout;
use leptos::{ev, prelude::*};
use send_wrapper::SendWrapper;
use wasm_bindgen::{JsCast, JsValue, closure::Closure};
use web_sys::{MessageEvent, WebSocket};

use crate::{
    client,
    model::{HEARTBEAT_INTERVAL, MAX_TOPICS, PushMessage, SOCKET_PATH, SOCKET_PROTOCOL, Topic, TopicState},
};

/// How long a connection may be silent. After two missed heartbeats it is dead, even if the browser reports it as open.
const HEARTBEAT_TIMEOUT: Duration = HEARTBEAT_INTERVAL.saturating_mul(2).saturating_add(Duration::from_secs(5));
const INITIAL_RETRY_DELAY_MILLIS: f64 = 1000.0;
const MAX_RETRY_DELAY_MILLIS: f64 = 15_000.0;

#[derive(Clone)]
struct Subscriber {
    id: u64,
    topic: Topic,
    listener: Rc<dyn Fn(TopicState)>,
}

#[derive(Default)]
struct SocketState {
    subscribers: Vec<Subscriber>,
    last_subscription_id: u64,
    connection: Option<SocketConnection>,
    /// The heartbeat timeout while connected; otherwise, the reconnect delay.
    timer: Option<Timeout>,
    failure_count: i32,
}

struct SocketConnection {
    socket: WebSocket,
    _handler: Closure<dyn Fn(web_sys::Event)>,
}

impl Drop for SocketConnection {
    fn drop(&mut self) {
        self.socket.set_onopen(None);
        self.socket.set_onmessage(None);
        self.socket.set_onclose(None);
        let _ = self.socket.close();
    }
}

/// A handle on the tab's WebSocket, provided as context.
#[derive(Clone, Copy)]
pub struct Socket {
    /// `None` on the server, and under `--no-push`.
    state: StoredValue<Option<SendWrapper<SocketState>>>,
    is_down: RwSignal<bool>,
}

/// Returns a signal that is `true` while push is enabled but disconnected. Polling continues meanwhile.
pub fn use_push_is_down() -> Signal<bool> {
    expect_context::<Socket>().is_down.into()
}

/// Returns the attribute `name` of `<html>`, where the server writes its settings.
pub fn get_page_setting(name: &str) -> Option<String> {
    document().document_element()?.get_attribute(name)
}

impl Socket {
    pub fn provide() {
        let is_enabled = !cfg!(feature = "ssr")
            && !client::get_options().is_without_push
            && get_page_setting("data-no-push").is_none();
        let socket = Self {
            state: StoredValue::new(is_enabled.then(|| SendWrapper::new(SocketState::default()))),
            is_down: RwSignal::new(false),
        };
        provide_context(socket);
        Effect::new(move || {
            let retry_now = move || socket.update_state(|state| socket.connect_if_needed(state)).unwrap_or_default();
            let listeners = [
                window_event_listener(ev::online, move |_| retry_now()),
                window_event_listener(ev::visibilitychange, move |_| retry_now()),
            ];
            on_cleanup(move || listeners.into_iter().for_each(WindowListenerHandle::remove));
        });
    }

    fn update_state<T>(self, update: impl FnOnce(&mut SocketState) -> T) -> Option<T> {
        self.state.try_update_value(|state| state.as_deref_mut().map(update)).flatten()
    }

    /// Calls `listener` with the state of `topic` on connecting and on each change, until the current owner is cleaned
    /// up.
    pub fn subscribe(self, topic: Topic, listener: impl Fn(TopicState) + 'static) {
        let subscription_id = self.update_state(|state| {
            state.last_subscription_id += 1;
            state.subscribers.push(Subscriber { id: state.last_subscription_id, topic, listener: Rc::new(listener) });
            self.connect_if_needed(state);
            state.send_topics();
            state.last_subscription_id
        });
        on_cleanup(move || {
            self.update_state(|state| {
                state.subscribers.retain(|subscriber| Some(subscriber.id) != subscription_id);
                state.send_topics();
            });
        });
    }

    /// Reopens the connection with the current token. The server closes a socket when its token expires.
    pub fn reconnect(self) {
        self.update_state(|state| {
            state.connection = None;
            self.connect_if_needed(state);
        });
    }

    fn connect_if_needed(self, state: &mut SocketState) {
        if state.connection.is_some() || state.subscribers.is_empty() {
            return;
        }
        let mut base_url = client::get_options().base_url.clone();
        if !base_url.starts_with("http") {
            base_url.insert_str(0, &window().location().origin().unwrap_or_default());
        }
        // The token is sent as a subprotocol, because URLs are logged.
        let protocols: js_sys::Array = client::get_embed_token()
            .into_iter()
            .flat_map(|token| [JsValue::from(SOCKET_PROTOCOL), token.into()])
            .collect();
        let Ok(socket) =
            WebSocket::new_with_str_sequence(&(base_url.replacen("http", "ws", 1) + SOCKET_PATH), &protocols)
        else {
            return self.handle_disconnect(state);
        };
        let handler = Closure::<dyn Fn(web_sys::Event)>::new(move |event| self.handle_event(&event));
        let callback = Some(handler.as_ref().unchecked_ref());
        socket.set_onopen(callback);
        socket.set_onmessage(callback);
        socket.set_onclose(callback);
        state.connection = Some(SocketConnection { socket, _handler: handler });
        self.reset_heartbeat_timer(state);
    }

    fn reset_heartbeat_timer(self, state: &mut SocketState) {
        state.timer = Some(Timeout::new(HEARTBEAT_TIMEOUT.as_millis() as u32, move || {
            self.update_state(|state| self.handle_disconnect(state)).unwrap_or_default()
        }));
    }

    /// Drops the connection, and schedules a reconnect with exponential backoff.
    fn handle_disconnect(self, state: &mut SocketState) {
        state.connection = None;
        self.is_down.try_set(true);
        // Jitter prevents every tab from reconnecting to a restarted server at once.
        let delay_millis = (INITIAL_RETRY_DELAY_MILLIS * 2f64.powi(state.failure_count)).min(MAX_RETRY_DELAY_MILLIS)
            * (1.0 - js_sys::Math::random() / 2.0);
        state.failure_count += 1;
        state.timer = Some(Timeout::new(delay_millis as u32, move || {
            self.update_state(|state| self.connect_if_needed(state)).unwrap_or_default()
        }));
    }

    fn handle_event(self, event: &web_sys::Event) {
        let Some(message) = event.dyn_ref::<MessageEvent>() else {
            self.update_state(|state| {
                if event.type_() == "open" { state.send_topics() } else { self.handle_disconnect(state) }
            });
            return;
        };
        let push_message = crate::api::decode_response(message.data().as_string().unwrap_or_default().as_bytes());
        let subscribers = self.update_state(|state| {
            state.failure_count = 0;
            self.reset_heartbeat_timer(state);
            state.subscribers.clone()
        });
        self.is_down.try_maybe_update(|is_down| (std::mem::take(is_down), ()));
        if let Ok(PushMessage::At(topic, topic_state)) = push_message {
            subscribers
                .iter()
                .flatten()
                .filter(|subscriber| subscriber.topic == topic)
                .for_each(|subscriber| (subscriber.listener)(topic_state));
        }
    }
}

impl SocketState {
    /// Sends the subscribed topics to the server. Only the oldest [`MAX_TOPICS`] get push; the rest rely on polling.
    fn send_topics(&self) {
        let topics: Vec<_> = self.subscribers.iter().map(|subscriber| &subscriber.topic).take(MAX_TOPICS).collect();
        if let Some(SocketConnection { socket, .. }) =
            self.connection.as_ref().filter(|connection| connection.socket.ready_state() == WebSocket::OPEN)
        {
            let _ = socket.send_with_str(&serde_json::to_string(&topics).unwrap_or_default());
        }
    }
}
