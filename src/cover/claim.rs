//! Spares threads from all doing the same long job, without the hangs of a lock.
//!
//! A lock is never released if its holder is the very thread that waits (in a signal handler, or
//! in a job that rayon has put on top of another), or did not survive a fork. Here the holder
//! shows a heartbeat, and whoever finds that it has stopped does the job itself.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::base::error::Result;
use crate::base::run::Run;

/// Ten heartbeats.
const TIMEOUT: Duration = Duration::from_millis(500);
const POLL_INTERVAL: Duration = Duration::from_millis(1);
const FREE: u32 = 0;

/// The right to do a job. It only saves work: the job must be safe to do twice at once.
#[derive(Default)]
pub(super) struct Claim {
    /// `FREE`, or a number that rises while the holder works.
    heartbeat: AtomicU32,
}

impl Claim {
    /// Does the job, unless `is_done` is true or another thread makes it so.
    pub fn do_or_await(
        &self,
        is_done: impl Fn() -> bool,
        job: impl FnOnce(&Run) -> Result<()>,
        run: &Run,
    ) -> Result<()> {
        let (mut last_heartbeat, mut last_change) = (FREE, Instant::now());
        loop {
            if is_done() {
                return Ok(());
            }
            run.check()?;
            let heartbeat = self.heartbeat.load(Relaxed);
            if heartbeat != last_heartbeat {
                (last_heartbeat, last_change) = (heartbeat, Instant::now());
            }
            let is_open = heartbeat == FREE || last_change.elapsed() > TIMEOUT;
            if is_open
                && self
                    .heartbeat
                    .compare_exchange(heartbeat, heartbeat + 1, Relaxed, Relaxed)
                    .is_ok()
            {
                break;
            }
            std::thread::sleep(POLL_INTERVAL);
        }
        let beat = || _ = self.heartbeat.fetch_add(1, Relaxed);
        // The last holder may have finished just before it let go.
        let outcome = if is_done() { Ok(()) } else { job(&run.with_tick(beat)) };
        self.heartbeat.store(FREE, Relaxed);
        outcome
    }
}
