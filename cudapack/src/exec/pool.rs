//! Decides when a job may start: by priority, the job limit, the jobserver and free memory.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use jobserver::{Acquired, Client, HelperThread};

use crate::Result;
use crate::hold::Hold;

/// What a compiler is expected to grow to, and how long it takes to get there.
const JOB_MEMORY: u64 = 512 << 20;
const GROWTH: Duration = Duration::from_secs(1);

/// A higher priority starts first; equal ones start in the order they came.
pub type Priority = (u8, u64);

/// The one pool of job slots that a build has.
pub struct Pool {
    shared: Arc<Shared>,
    limit: usize,
    jobserver: Option<HelperThread>,
    free_memory: Box<dyn Fn() -> Option<u64> + Send + Sync>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    waiting: BTreeSet<(Priority, Reverse<u64>)>,
    arrivals: u64,
    /// When the job in each lane started.
    lanes: Vec<Option<Instant>>,
    /// A process may always run one job, and needs a token for each further one.
    tokens: Vec<Acquired>,
    token_requested: bool,
}

/// The right to run one job, until it is dropped.
pub struct Slot<'a> {
    pool: &'a Pool,
    pub lane: usize,
}

impl Pool {
    pub fn new(limit: usize, jobserver: Option<Client>) -> Result<Self> {
        let shared = Arc::<Shared>::default();
        let receiver = Arc::clone(&shared);
        let on_token = move |token: std::io::Result<Acquired>| {
            // After a jobserver breaks, the request stays open and the jobs go on in the slots held.
            let Ok(token) = token else { return };
            let mut state = receiver.state.hold();
            state.token_requested = false;
            state.tokens.push(token);
            state.return_spare_tokens();
            receiver.changed.notify_all();
        };
        let jobserver = jobserver.map(|client| client.into_helper_thread(on_token)).transpose()?;
        Ok(Self { shared, limit, jobserver, free_memory: Box::new(super::memory::available) })
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    /// Waits for a slot.
    pub fn acquire(&self, priority: Priority) -> Slot<'_> {
        let mut state = self.shared.state.hold();
        state.arrivals += 1;
        let ticket = (priority, Reverse(state.arrivals));
        state.waiting.insert(ticket);
        while state.waiting.last() != Some(&ticket) || !self.has_room(&mut state) {
            // Memory that another program frees sends no signal, hence the time limit.
            let woken = self.shared.changed.wait_timeout(state, GROWTH / 4);
            state = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
        state.waiting.remove(&ticket);
        let lane = state.lanes.iter().position(Option::is_none).unwrap_or_else(|| {
            state.lanes.push(None);
            state.lanes.len() - 1
        });
        state.lanes[lane] = Some(Instant::now());
        self.shared.changed.notify_all();
        Slot { pool: self, lane }
    }

    fn has_room(&self, state: &mut State) -> bool {
        let running = state.running();
        if running == 0 || running >= self.limit {
            return running == 0;
        }
        let growing = state.lanes.iter().flatten().filter(|start| start.elapsed() < GROWTH).count();
        if (self.free_memory)().is_some_and(|free| free < JOB_MEMORY * (1 + growing as u64)) {
            return false;
        }
        let Some(jobserver) = &self.jobserver else { return true };
        let has_token = state.tokens.len() >= running;
        if !has_token && !std::mem::replace(&mut state.token_requested, true) {
            jobserver.request_token();
        }
        has_token
    }
}

impl State {
    fn running(&self) -> usize {
        self.lanes.iter().flatten().count()
    }

    fn return_spare_tokens(&mut self) {
        self.tokens.truncate((self.running() + self.waiting.len()).saturating_sub(1));
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        let mut state = self.pool.shared.state.hold();
        state.lanes[self.lane] = None;
        state.return_spare_tokens();
        self.pool.shared.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Holds slots for as long as the pool has room, and counts them.
    fn capacity(pool: &Pool) -> usize {
        let mut slots = Vec::new();
        while pool.has_room(&mut pool.shared.state.hold()) {
            slots.push(pool.acquire((0, 0)));
        }
        slots.len()
    }

    fn pool(limit: usize, jobserver: Option<Client>, free: u64) -> Pool {
        Pool { free_memory: Box::new(move || Some(free)), ..Pool::new(limit, jobserver).unwrap() }
    }

    #[test]
    fn short_memory_holds_back_all_jobs_but_one() {
        assert_eq!(capacity(&pool(4, None, u64::MAX)), 4);
        assert_eq!(capacity(&pool(4, None, 0)), 1);
    }

    #[test]
    fn every_job_but_the_first_takes_a_token_and_gives_it_back() {
        let client = Client::new(2).unwrap();
        let pool = pool(8, Some(client.clone()), u64::MAX);
        let slots: Vec<_> = (0..3).map(|_| pool.acquire((0, 0))).collect();
        assert_eq!(client.available().unwrap(), 0);
        drop(slots);
        assert_eq!(client.available().unwrap(), 2);
    }

    #[test]
    fn the_highest_priority_starts_first() {
        let (pool, order) = (pool(1, None, u64::MAX), Mutex::new(Vec::new()));
        let first = pool.acquire((0, 0));
        std::thread::scope(|scope| {
            for size in [2, 9, 5] {
                let (pool, order) = (&pool, &order);
                scope.spawn(move || {
                    let _slot = pool.acquire((0, size));
                    order.hold().push(size);
                });
            }
            while pool.shared.state.hold().waiting.len() < 3 {
                std::thread::yield_now();
            }
            drop(first);
        });
        assert_eq!(order.into_inner().unwrap(), [9, 5, 2]);
    }
}
