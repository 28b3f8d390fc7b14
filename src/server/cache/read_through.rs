//! A read-through cache that is safe against concurrent invalidation.

use std::hash::Hash;

use parking_lot::{Mutex, MutexGuard};

use crate::model::Result;

const MAX_ENTRIES: usize = 10_000;

/// Caches loaded values until they are invalidated.
pub struct ReadThroughCache<K, V> {
    entries: quick_cache::sync::Cache<K, V>,
    generation: Mutex<Generation>,
}

/// Counts invalidations, so that a value whose load overlapped one is not cached.
#[derive(Clone, Copy, Default, PartialEq)]
struct Generation {
    count: u64,
    is_paused: bool,
}

impl<K: Eq + Hash, V: Clone> Default for ReadThroughCache<K, V> {
    fn default() -> Self {
        Self { entries: quick_cache::sync::Cache::new(MAX_ENTRIES), generation: Mutex::default() }
    }
}

impl<K: Eq + Hash, V: Clone> ReadThroughCache<K, V> {
    /// Returns the cached value for `key`, or else awaits `load` and caches its result.
    pub async fn get_or_load(&self, key: K, load: impl Future<Output = Result<V>>) -> Result<V> {
        if let Some(value) = self.entries.get(&key) {
            return Ok(value);
        }
        let initial_generation = *self.generation.lock();
        let value = load.await?;
        let generation = self.generation.lock();
        if !initial_generation.is_paused && initial_generation == *generation {
            self.entries.insert(key, value.clone());
        }
        Ok(value)
    }

    pub fn invalidate(&self, key: &K) {
        let _guard = self.advance_generation();
        self.entries.remove(key);
    }

    pub fn invalidate_all(&self) {
        let _guard = self.advance_generation();
        self.entries.clear();
    }

    pub fn is_paused(&self) -> bool {
        self.generation.lock().is_paused
    }

    /// Clears the cache and sets `is_paused`. Nothing is cached while it is paused.
    pub fn reset(&self, is_paused: bool) {
        let mut generation = self.advance_generation();
        generation.is_paused = is_paused;
        self.entries.clear();
    }

    /// Increments the generation, and returns its guard, which blocks insertions.
    fn advance_generation(&self) -> MutexGuard<'_, Generation> {
        let mut generation = self.generation.lock();
        generation.count += 1;
        generation
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_value_invalidated_while_loading_is_not_cached() {
        let cache = ReadThroughCache::default();
        let invalidated_load = async {
            cache.invalidate(&1);
            Ok("stale")
        };
        assert_eq!(cache.get_or_load(1, invalidated_load).await, Ok("stale"));
        assert_eq!(cache.get_or_load(1, async { Ok("fresh") }).await, Ok("fresh"));
        assert_eq!(cache.get_or_load(1, async { Ok("not read") }).await, Ok("fresh"));
    }
}
