//! Stores one user's form drafts in the tab's `sessionStorage`.

use std::cell::Cell;

use leptos::prelude::window;
use web_sys::Storage;

use crate::model::ActorId;

/// The prefix of every draft's storage key.
const KEY_PREFIX: &str = "taskwatch:draft:";
const OWNER_KEY: &str = "taskwatch:draft-owner";

thread_local! {
    /// How many times the signed-in user has changed since the page loaded.
    pub static OWNER_CHANGE_COUNT: Cell<u32> = const { Cell::new(0) };
}

/// Returns `sessionStorage`, or `None` on the server and where the browser blocks it.
fn get_storage() -> Option<Storage> {
    cfg!(target_arch = "wasm32").then(|| window().session_storage().ok())??
}

pub fn get(key: &str) -> Option<String> {
    get_storage()?.get_item(&[KEY_PREFIX, key].concat()).ok()?
}

/// Stores `value` under `key`, or removes the key if `value` is empty.
pub fn set(key: &str, value: &str) -> Option<()> {
    let storage = get_storage()?;
    let key = [KEY_PREFIX, key].concat();
    if value.is_empty() { storage.remove_item(&key) } else { storage.set_item(&key, value) }.ok()
}

/// Records `owner` as the owner of the tab's drafts, and deletes those of any other user. `owner` is `None` after
/// signing out.
pub fn set_owner(owner: Option<ActorId>) -> Option<()> {
    let storage = get_storage()?;
    let owner = owner.map(|owner| owner.to_string()).unwrap_or_default();
    let previous_owner = storage.get_item(OWNER_KEY).ok()?.unwrap_or_default();
    if previous_owner != owner {
        OWNER_CHANGE_COUNT.set(OWNER_CHANGE_COUNT.get() + u32::from(!previous_owner.is_empty()));
        let keys: Vec<_> = (0..storage.length().ok()?).filter_map(|index| storage.key(index).ok()?).collect();
        for key in keys.iter().filter(|key| key.starts_with(KEY_PREFIX)) {
            storage.remove_item(key).ok()?;
        }
        storage.set_item(OWNER_KEY, &owner).ok()?;
    }
    Some(())
}
