//! The helper threads that all calls of a process share.
//!
//! A call reserves only helpers that are idle, so its work never queues behind another call's.
//! Nothing here takes a lock: a fork would copy it without the thread that is to release it.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use once_cell::race::OnceBox;
use rayon::{ThreadPool, ThreadPoolBuilder, Yield};

thread_local! {
    static IS_HELPER: Cell<bool> = const { Cell::new(false) };
}

pub(super) fn this_thread_is_a_helper() -> bool {
    IS_HELPER.get()
}

/// Invariant: `pool` has no more unfinished jobs than threads, as each job holds one of `busy`.
pub(super) struct Helpers {
    pub pool: ThreadPool,
    busy: BusyCount,
    process: u32,
    /// A forked child inherits the pool but not its threads, and adds its own here.
    after_fork: OnceBox<Helpers>,
}

impl Helpers {
    /// The helpers of this process, or `None` where threads cannot be started.
    pub fn get() -> Option<&'static Self> {
        static FIRST: OnceBox<Helpers> = OnceBox::new();
        let process = std::process::id();
        let mut link = &FIRST;
        loop {
            let helpers = link.get_or_try_init(|| Self::start(process).ok_or(())).ok()?;
            if helpers.process == process && helpers.after_fork.get().is_none() {
                return Some(helpers);
            }
            link = &helpers.after_fork;
        }
    }

    fn start(process: u32) -> Option<Box<Self>> {
        let pool = ThreadPoolBuilder::new()
            .thread_name(|number| format!("nearmass-{number}"))
            .start_handler(|_| IS_HELPER.set(true))
            .build()
            .ok()?;
        let (busy, after_fork) = Default::default();
        Some(Box::new(Self { pool, busy, process, after_fork }))
    }

    pub fn size(&self) -> usize {
        self.pool.current_num_threads()
    }

    /// Reserves an idle helper, if there is one, for one job in the pool.
    pub fn reserve(&self) -> Option<Reservation<'_>> {
        self.busy.add_if_below(self.size())
    }

    /// A helper calls this before it blocks: rayon may wake nobody for the jobs that it spawned.
    pub fn finish_own_jobs(&self) {
        while self.pool.yield_local() == Some(Yield::Executed) {}
    }
}

/// A number of helpers at work.
#[derive(Default)]
pub(super) struct BusyCount(AtomicUsize);

impl BusyCount {
    pub fn add_if_below(&self, most: usize) -> Option<Reservation<'_>> {
        let one_more = |count| (count < most).then_some(count + 1);
        self.0.try_update(Relaxed, Relaxed, one_more).ok().map(|_| Reservation(self))
    }
}

/// One helper of a [`BusyCount`], counted until this is dropped.
pub(super) struct Reservation<'a>(&'a BusyCount);

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, Relaxed);
    }
}
