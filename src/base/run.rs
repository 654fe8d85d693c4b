//! Threads, cancelling and progress: the one mechanism behind every long loop.
//!
//! The calling thread works through the tasks together with whichever helpers are idle. It alone
//! calls the watcher, so a small call wakes no other thread and Python sees its signals.
//!
//! The watcher may call into the crate, and the process may fork at any time. So whatever outlives
//! a call is shared without waiting on a lock: through atomics, `OnceBox` or `try_lock`.

use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use fearless_simd::Level;

use crate::base::error::{Error, Result};
use crate::base::helpers::{BusyCount, Helpers, this_thread_is_a_helper};
use crate::base::vectors::Vectors;

const WATCH_INTERVAL: Duration = Duration::from_millis(50);
/// The checks of a run that pass before it first reads the clock. A single query makes no more.
const FREE_CHECKS: usize = 2;

/// How far a call has come.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Progress {
    /// What is being done, such as `"searching"`. A call may pass through several stages.
    pub stage: &'static str,
    /// Steps of this stage that are finished.
    pub done: usize,
    /// Steps of this stage in all.
    pub total: usize,
}

type Watcher<'a> = Box<dyn Fn(Progress) -> ControlFlow<()> + Send + Sync + 'a>;

/// One thread's part in a job: it takes tasks for as long as the given function lets it.
type Worker<'a> = &'a (dyn Fn(&mut dyn FnMut() -> bool) -> Result<()> + Sync);

/// How a call runs: on how many threads, and who may watch or cancel it.
///
/// No result depends on the thread count. Once cancelled, a `Run` stays cancelled.
/// Calls may come from any threads at once, rayon's included. They share one set of helper
/// threads, and a call that finds none idle works alone until some are.
///
/// ```
/// use std::ops::ControlFlow;
///
/// let run = nearmass::Run::new().threads(2).watch(|progress| {
///     eprintln!("{}: {} of {}", progress.stage, progress.done, progress.total);
///     ControlFlow::Continue(())
/// });
/// # drop(run);
/// ```
pub struct Run<'a> {
    most_threads: usize,
    busy: BusyCount,
    pub(crate) level: Level,
    watcher: Option<Watcher<'a>>,
    free_checks: AtomicUsize,
    last_watched: Mutex<Option<Instant>>,
    cancelled: AtomicBool,
    stage: Mutex<Option<Progress>>,
    done: AtomicUsize,
}

impl Default for Run<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl<'a> Run<'a> {
    /// Every core that the process may use, the widest vectors, and no watcher.
    #[inline]
    pub fn new() -> Self {
        Self {
            most_threads: usize::MAX,
            busy: BusyCount::default(),
            level: Vectors::Widest.level(),
            watcher: None,
            free_checks: AtomicUsize::new(FREE_CHECKS),
            last_watched: Mutex::new(None),
            cancelled: AtomicBool::new(false),
            stage: Mutex::new(None),
            done: AtomicUsize::new(0),
        }
    }

    /// Uses at most this many threads, the calling one included.
    pub fn threads(mut self, most: usize) -> Self {
        self.most_threads = most.max(1);
        self
    }

    /// Uses no wider vector instructions than these.
    pub fn vectors(mut self, widest: Vectors) -> Self {
        self.level = widest.level();
        self
    }

    /// Calls `watcher` on the calling thread about every 50 ms.
    /// When it returns `Break`, the call ends with [`Error::Cancelled`].
    pub fn watch(
        mut self,
        watcher: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'a,
    ) -> Self {
        self.watcher = Some(Box::new(watcher));
        self
    }

    /// A run for a part of this one's work. It is cancelled with this one, and calls `tick`
    /// whenever it is watched.
    pub(crate) fn with_tick<'b>(&'b self, tick: impl Fn() + Send + Sync + 'b) -> Run<'b> {
        Run { most_threads: self.most_threads, level: self.level, ..Run::new() }.watch(move |_| {
            tick();
            self.call_watcher();
            if self.is_cancelled() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })
    }

    /// Gives the watcher its turn, and fails once the run is cancelled.
    #[inline]
    pub(crate) fn check(&self) -> Result<()> {
        if self.watcher.is_some() && self.watcher_is_due() {
            self.call_watcher();
        }
        if self.is_cancelled() { Err(Error::Cancelled) } else { Ok(()) }
    }

    #[inline]
    fn is_cancelled(&self) -> bool {
        self.cancelled.load(Relaxed)
    }

    fn call_watcher(&self) {
        let Some(watcher) = &self.watcher else { return };
        let stage = lock(&self.stage).unwrap_or_default();
        let done = self.done.load(Relaxed).min(stage.total);
        if watcher(Progress { done, ..stage }).is_break() {
            self.cancelled.store(true, Relaxed);
        }
    }

    fn watcher_is_due(&self) -> bool {
        if let Some(left) = self.free_checks.load(Relaxed).checked_sub(1) {
            self.free_checks.store(left, Relaxed);
            return false;
        }
        if this_thread_is_a_helper() {
            return false;
        }
        let now = Instant::now();
        let mut last = lock(&self.last_watched);
        let due = now - *last.get_or_insert(now) >= WATCH_INTERVAL;
        if due {
            *last = Some(now);
        }
        due
    }

    /// Starts a stage of `total` steps. Stages inside another one report nothing.
    pub(crate) fn stage(&self, stage: &'static str, total: usize) -> Stage<'_> {
        let mut current = lock(&self.stage);
        if current.is_some() {
            return Stage(None);
        }
        *current = Some(Progress { stage, done: 0, total });
        self.done.store(0, Relaxed);
        Stage(Some(self))
    }

    /// The most threads that work on this run at once. It costs a system call.
    pub(crate) fn thread_count(&self) -> usize {
        self.helpers().map_or(1, |helpers| helpers.size().min(self.most_threads))
    }

    fn helpers(&self) -> Option<&'static Helpers> {
        if self.most_threads > 1 { Helpers::get() } else { None }
    }

    /// Does every task and returns the results in task order. Each thread has its own scratch.
    ///
    /// A single task is a plain call, which allocates nothing if its output is `()`.
    #[inline]
    pub(crate) fn map_with<Task, Scratch, Output: Send>(
        &self,
        mut tasks: impl ExactSizeIterator<Item = Task> + Send,
        scratch: impl Fn() -> Scratch + Sync,
        work: impl Fn(&mut Scratch, Task) -> Result<Output> + Sync,
    ) -> Result<Vec<Output>> {
        let count = tasks.len();
        if count <= 1 {
            let Some(task) = tasks.next() else { return Ok(Vec::new()) };
            return Ok(vec![work(&mut scratch(), task)?]);
        }
        let queue = Mutex::new(tasks.enumerate());
        let outputs = Mutex::new((0..count).map(|_| None).collect::<Vec<_>>());
        self.share(count, &|may_go_on| {
            let mut scratch = scratch();
            while may_go_on() {
                let Some((position, task)) = lock(&queue).next() else { break };
                self.check()?;
                let output = work(&mut scratch, task)?;
                lock(&outputs)[position] = Some(output);
            }
            Ok(())
        })?;
        Ok(lock(&outputs).drain(..).flatten().collect())
    }

    /// [`Self::map_with`] for tasks that need no scratch.
    #[inline]
    pub(crate) fn map<Task, Output: Send>(
        &self,
        tasks: impl ExactSizeIterator<Item = Task> + Send,
        work: impl Fn(Task) -> Result<Output> + Sync,
    ) -> Result<Vec<Output>> {
        self.map_with(tasks, || (), |(), task| work(task))
    }

    /// Sets each slot from its position, `step` of them in a task.
    #[inline]
    pub(crate) fn fill<T: Send>(
        &self,
        slots: &mut [T],
        step: usize,
        value: impl Fn(usize) -> T + Sync,
    ) -> Result<()> {
        let fill = |(task, slots): (usize, &mut [T])| {
            slots.iter_mut().zip(task * step..).for_each(|(slot, at)| *slot = value(at));
            Ok(())
        };
        self.map(slots.chunks_mut(step).enumerate(), fill).map(drop)
    }

    /// Runs `worker` here and on up to `most - 1` helpers, and returns the first error.
    fn share(&self, most: usize, worker: Worker) -> Result<()> {
        let Some(helpers) = self.helpers() else { return worker(&mut || true) };
        let most_helpers = helpers.size().min(self.most_threads) - 1;
        let first_error = Mutex::new(None);
        let has_failed = AtomicBool::new(false);
        let note = |outcome: Result<()>| {
            if let Err(error) = outcome {
                has_failed.store(true, Relaxed);
                lock(&first_error).get_or_insert(error);
            }
        };
        let help = || note(worker(&mut || !has_failed.load(Relaxed)));

        helpers.pool.in_place_scope(|scope| {
            // Nothing is sent: the channel closes when the last helper has left.
            let (present, all_left) = mpsc::channel::<()>();
            let mut wanted = most - 1;
            // Between its own tasks, this thread reserves the helpers that have fallen idle.
            note(worker(&mut || {
                while wanted > 0
                    && let Some(of_run) = self.busy.add_if_below(most_helpers)
                    && let Some(of_process) = helpers.reserve()
                {
                    wanted -= 1;
                    let present = present.clone();
                    scope.spawn(|_| {
                        help();
                        drop((of_run, of_process, present));
                    });
                }
                !has_failed.load(Relaxed)
            }));
            drop(present);
            helpers.finish_own_jobs();
            // The scope would wait too, but with no turn for the watcher.
            while all_left.recv_timeout(WATCH_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                note(self.check());
            }
        });
        lock(&first_error).take().map_or(Ok(()), Err)
    }
}

/// A stage of a run; it ends when dropped.
pub(crate) struct Stage<'a>(Option<&'a Run<'a>>);

impl Stage<'_> {
    pub fn advance(&self, steps: usize) {
        if let Some(run) = self.0 {
            run.done.fetch_add(steps, Relaxed);
        }
    }
}

impl Drop for Stage<'_> {
    fn drop(&mut self) {
        if let Some(run) = self.0 {
            *lock(&run.stage) = None;
        }
    }
}

/// Cuts `0..len` into ranges of `size`. Sums over them do not depend on the thread count.
pub(crate) fn ranges(
    len: usize,
    size: usize,
) -> impl ExactSizeIterator<Item = Range<usize>> + Send {
    (0..len).step_by(size).map(move |start| start..len.min(start + size))
}

/// Locks a mutex whose contents stay valid even if a holder panicked.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Does now what our dependencies would do once, under a lock, in the middle of the first call.
/// A child that was forked at that moment would wait for the lock for ever.
#[cfg(feature = "python")]
pub(crate) fn prepare_for_forks() {
    Vectors::Widest.level();
    crossbeam_epoch::default_collector();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nested_maps_keep_their_order_and_the_cap_on_threads() {
        let (run, at_work) = (Run::new().threads(2), AtomicUsize::new(0));
        let product = |a: usize, b: usize| {
            assert!(at_work.fetch_add(1, Relaxed) < 2);
            std::thread::yield_now();
            at_work.fetch_sub(1, Relaxed);
            Ok(a * b)
        };
        let table = run.map(0..9, |a| run.map(0..30, |b| product(a, b))).unwrap();
        let expected = (0..9).map(|a| (0..30).map(|b| a * b).collect::<Vec<_>>());
        assert!(expected.eq(table));
    }

    #[test]
    fn the_watcher_is_heard_while_only_helpers_work() {
        let run = Run::new().watch(|_| ControlFlow::Break(()));
        let start = Instant::now();
        let outcome = run.map(0..4, |_| {
            std::thread::sleep(Duration::from_millis(2));
            while this_thread_is_a_helper() {
                run.check()?;
                assert!(start.elapsed().as_secs() < 30, "nobody cancelled the run");
                std::thread::yield_now();
            }
            Ok(())
        });
        // With no idle helper, this thread does all tasks and may finish before it is watched.
        assert!(matches!(outcome, Ok(_) | Err(Error::Cancelled)));
    }
}
