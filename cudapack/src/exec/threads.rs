//! Runs independent parts of a build side by side. The threads mostly wait; the pool limits the work.

use std::panic::resume_unwind;
use std::sync::atomic::{AtomicUsize, Ordering};

/// The results of two closures, run at once.
pub fn join<A: Send, B>(a: impl FnOnce() -> A + Send, b: impl FnOnce() -> B) -> (A, B) {
    std::thread::scope(|scope| {
        let a = scope.spawn(a);
        let b = b();
        (a.join().unwrap_or_else(|panic| resume_unwind(panic)), b)
    })
}

/// Maps all of `items` at once.
pub fn map_parallel<T: Sync, R: Send>(items: &[T], f: impl Fn(&T) -> R + Sync) -> Vec<R> {
    map_limited(items, items.len(), f)
}

/// Maps `items`, at most `limit` at a time, starting them in order.
pub fn map_limited<T: Sync, R: Send>(
    items: &[T],
    limit: usize,
    f: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    map_in_lanes(items, limit, |queue| queue.map(&f).collect())
}

/// Like [`map_limited`], for work that holds a job slot from one item to the next. Each `lane` takes
/// items from the queue, and gives a result for each, in the order taken.
pub fn map_in_lanes<'a, T: Sync, R: Send>(
    items: &'a [T],
    limit: usize,
    lane: impl Fn(&mut dyn Iterator<Item = &'a T>) -> Vec<R> + Sync,
) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let work = || {
        let mut taken = Vec::new();
        let results = lane(&mut std::iter::from_fn(|| {
            let index = next.fetch_add(1, Ordering::Relaxed);
            items.get(index).inspect(|_| taken.push(index))
        }));
        taken.into_iter().zip(results).collect::<Vec<_>>()
    };
    let mut results = std::thread::scope(|scope| {
        let others: Vec<_> = (1..limit.min(items.len())).map(|_| scope.spawn(work)).collect();
        let mut results = work();
        for other in others {
            results.extend(other.join().unwrap_or_else(|panic| resume_unwind(panic)));
        }
        results
    });
    results.sort_unstable_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
