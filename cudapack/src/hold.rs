//! Locks a mutex without asking whether it is poisoned. A panic in any thread ends the build anyway.

use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) trait Hold<T> {
    fn hold(&self) -> MutexGuard<'_, T>;
}

impl<T> Hold<T> for Mutex<T> {
    fn hold(&self) -> MutexGuard<'_, T> {
        self.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
