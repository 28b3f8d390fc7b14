//! The host's options: the board's URL, the embed token and translations.

use std::sync::{
    Arc, LazyLock, RwLock,
    atomic::{AtomicBool, Ordering},
};

use leptos::prelude::*;
use or_poisoned::OrPoisoned;

use crate::model::{TaskRef, TokenInfo};

type Translator = Arc<dyn Fn(&str) -> Option<&'static str> + Send + Sync>;

/// Configures how hooks reach the board and which text components show. The default is a board at this origin's root.
#[derive(Clone, Default)]
pub struct Options {
    pub(crate) base_url: String,
    pub(crate) token: Option<Signal<String>>,
    pub(crate) on_token_needed: Option<Callback<()>>,
    pub(crate) token_info: ArcRwSignal<Option<TokenInfo>>,
    pub(crate) is_without_push: bool,
    pub(super) strings: Option<Translator>,
    pub(super) task_url: Option<Arc<dyn Fn(TaskRef) -> String + Send + Sync>>,
}

impl Options {
    /// Options for a board that your own server mounts under `prefix`, such as `/taskwatch`.
    pub fn mounted(prefix: &str) -> Self {
        Self { base_url: prefix.trim_end_matches('/').into(), ..Self::default() }
    }

    /// Options for a board at another origin, which the browser calls with the embed `token`. Nothing is loaded during
    /// server rendering.
    pub fn remote(base_url: &str, token: impl Into<Signal<String>>) -> Self {
        Self { token: Some(token.into()), ..Self::mounted(base_url) }
    }

    /// Calls `renew` shortly before the token expires, and when the board rejects it. `renew` should set the token's
    /// signal to a new token.
    pub fn on_token_needed(self, renew: impl Fn() + Send + Sync + 'static) -> Self {
        Self { on_token_needed: Some(Callback::new(move |()| renew())), ..self }
    }

    /// Translates the components' text. `strings` receives the English text, and returns `None` to keep it.
    pub fn strings(self, strings: impl Fn(&str) -> Option<&'static str> + Send + Sync + 'static) -> Self {
        Self { strings: Some(Arc::new(strings)), ..self }
    }

    /// Sets the URL that a task in a list links to. The default is the board's own task page.
    pub fn task_url(self, task_url: impl Fn(TaskRef) -> String + Send + Sync + 'static) -> Self {
        Self { task_url: Some(Arc::new(task_url)), ..self }
    }

    /// Disables the WebSocket, for a board that runs with `--no-push`.
    pub fn without_push(self) -> Self {
        Self { is_without_push: true, ..self }
    }
}

/// The options in the browser. They are global because requests and event handlers run outside any component.
static PAGE_OPTIONS: LazyLock<RwLock<Arc<Options>>> = LazyLock::new(RwLock::default);
/// Whether a host has provided options. Until then, translation skips the context lookup for each string.
pub(super) static HAS_HOST_OPTIONS: AtomicBool = AtomicBool::new(false);

/// Installs `options`: in the request's context on the server, and globally in the browser.
pub fn provide_options(options: Options) {
    HAS_HOST_OPTIONS.store(true, Ordering::Relaxed);
    if cfg!(feature = "ssr") {
        provide_context(Arc::new(options));
    } else {
        *PAGE_OPTIONS.write().or_poisoned() = Arc::new(options);
    }
}

/// Returns the options that the host provided, or the defaults.
pub fn get_options() -> Arc<Options> {
    let request_options =
        (cfg!(feature = "ssr") && HAS_HOST_OPTIONS.load(Ordering::Relaxed)).then(use_context).flatten();
    request_options.unwrap_or_else(|| PAGE_OPTIONS.read().or_poisoned().clone())
}

/// Returns the current embed token, if any, without subscribing to it.
pub fn get_embed_token() -> Option<String> {
    get_options().token?.try_get_untracked()
}

/// Returns `false` if the embed token is scoped to one task, or if its scope is not yet known.
pub fn has_project_access() -> bool {
    let options = get_options();
    options.token.is_none()
        || options.token_info.with(|info| info.as_ref().is_some_and(|info| info.scope.task_id.is_none()))
}
