//! Large buffers: refused when they cannot fit, and filled from several threads.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicU64, Ordering};

use bytemuck::{Pod, Zeroable};
use once_cell::race::OnceBox;

use crate::base::error::{Error, Result};
use crate::base::vectors::{Block, LANES};

/// Requests below this size skip the look-up of the machine's memory.
const ALWAYS_FITS: f64 = 64e6;

/// Bytes that one result may take: three quarters of the memory that the process may use.
fn limit() -> f64 {
    static LIMIT: OnceBox<f64> = OnceBox::new();
    *LIMIT.get_or_init(|| Box::new(look_up_limit()))
}

fn look_up_limit() -> f64 {
    let [machine, container] = system().map_or_default(|system| {
        [Some(system.total_memory()), system.cgroup_limits().map(|limits| limits.total_memory)]
    });
    let known = [machine, container, address_space()].into_iter().flatten();
    0.75 * known.filter(|&bytes| bytes > 0).min().unwrap_or(u64::MAX) as f64
}

/// The bytes that are free now, on the machine and in the container, as far as that is known.
#[cfg(feature = "python")]
pub(crate) fn free_memory() -> u64 {
    system().map_or(u64::MAX, |system| {
        let container = system.cgroup_limits().map(|its| its.total_memory.saturating_sub(its.rss));
        system.available_memory().min(container.unwrap_or(u64::MAX))
    })
}

fn system() -> Option<sysinfo::System> {
    let mut system = sysinfo::System::new().ok()?;
    system.refresh_memory();
    Some(system)
}

/// What `ulimit -v` allows.
#[cfg(target_os = "linux")]
fn address_space() -> Option<u64> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the call only writes to the struct, which outlives it.
    (unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut limit) } == 0).then_some(limit.rlim_cur)
}

#[cfg(not(target_os = "linux"))]
fn address_space() -> Option<u64> {
    None
}

/// Sizes are floats here so that no product of counts can overflow.
pub(crate) fn fits(bytes: f64) -> bool {
    bytes <= ALWAYS_FITS || bytes <= limit()
}

/// Refuses a result that is too large; the operating system would grant it and kill us later.
pub(crate) fn check_fits(bytes: f64, advice: &str) -> Result<()> {
    if fits(bytes) {
        return Ok(());
    }
    Err(Error::TooLarge(format!(
        "the result needs about {:.1} GB or more, and {:.1} GB is the limit on this machine: {advice}",
        bytes / 1e9,
        limit() / 1e9
    )))
}

/// A zeroed buffer whose pages are first touched by the threads that fill it.
pub(crate) fn zeroed<T: Zeroable>(len: usize) -> Result<Vec<T>> {
    let mut buffer = bytemuck::try_zeroed_vec(len).map_err(|()| {
        let gigabytes = len as f64 * size_of::<T>() as f64 / 1e9;
        Error::TooLarge(format!("could not allocate {gigabytes:.1} GB"))
    })?;
    prefer_huge_pages(&mut buffer);
    Ok(buffer)
}

/// Gives freed memory back to the system. glibc keeps what each thread has freed, unless asked.
pub(crate) fn return_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: the call takes no pointer, and only releases pages that hold no allocation.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// Faults on 4 kB pages would cost as much as building a tree. NumPy gives the same advice.
#[cfg(target_os = "linux")]
fn prefer_huge_pages<T>(buffer: &mut [T]) {
    const HUGE_PAGE: usize = 2 << 20;
    let start = buffer.as_mut_ptr().cast::<u8>();
    let skipped = start.align_offset(HUGE_PAGE);
    let length = size_of_val(buffer).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if length > 0 {
        // SAFETY: the range lies inside `buffer`, and this advice never changes its contents.
        unsafe { libc::madvise(start.add(skipped).cast(), length, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
fn prefer_huge_pages<T>(_: &mut [T]) {}

/// Zeroed blocks that each fill exactly one cache line.
///
/// An over-aligned `Vec` would be zeroed by one thread, so this skips to a boundary instead.
#[derive(Debug, Default)]
pub(crate) struct Blocks {
    values: Vec<f64>,
    start: usize,
    len: usize,
}

impl Blocks {
    pub fn zeroed(len: usize) -> Result<Self> {
        let values = zeroed::<f64>((len + 1) * LANES)?;
        let start = values.as_ptr().align_offset(size_of::<Block>()) % LANES;
        Ok(Self { values, start, len })
    }

    /// Makes room for at least `len` blocks, and keeps those that are there.
    #[inline(always)]
    pub fn grow_to(&mut self, len: usize) -> Result<()> {
        if len > self.len {
            let mut larger = Self::zeroed(len.max(2 * self.len))?;
            larger[..self.len].copy_from_slice(self);
            *self = larger;
        }
        Ok(())
    }
}

impl Deref for Blocks {
    type Target = [Block];

    #[inline(always)]
    fn deref(&self) -> &[Block] {
        self.values[self.start..][..self.len * LANES].as_chunks().0
    }
}

impl DerefMut for Blocks {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [Block] {
        self.values[self.start..][..self.len * LANES].as_chunks_mut().0
    }
}

/// An output that threads write in any order: searches answer in tree order, not row order.
pub(crate) struct Scatter<'a> {
    words: &'a [AtomicU64],
    row_len: usize,
}

impl<'a> Scatter<'a> {
    pub fn new<T: Pod>(output: &'a mut [T]) -> Self {
        Self { words: AtomicU64::from_mut_slice(bytemuck::cast_slice_mut(output)), row_len: 1 }
    }

    pub fn rows_of(self, row_len: usize) -> Self {
        Self { row_len, ..self }
    }

    /// Starts to fetch a row that will soon be written: it is in memory, or in another core's cache.
    #[inline(always)]
    pub fn prefetch_row(&self, row: usize) {
        let words = &self.words[row * self.row_len..][..self.row_len.min(4 * LANES)];
        words.iter().step_by(LANES).for_each(prefetch);
        words.last().into_iter().for_each(prefetch);
    }

    #[inline(always)]
    pub fn set<T: Pod>(&self, position: usize, value: T) {
        self.words[position].store(bytemuck::cast(value), Ordering::Relaxed);
    }

    #[inline(always)]
    pub fn set_from<T: Pod>(&self, start: usize, values: impl IntoIterator<Item = T>) {
        for (slot, value) in self.words[start..].iter().zip(values) {
            slot.store(bytemuck::cast(value), Ordering::Relaxed);
        }
    }
}

/// Starts to bring a value into this core's cache, ready to be written.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub(crate) fn prefetch<T>(word: &T) {
    // SAFETY: a prefetch changes no state that a program can see, and the address is valid.
    // Processors without this instruction read it as a no-op.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) word, options(nostack, readonly, preserves_flags))
    };
}

#[cfg(not(target_arch = "x86_64"))]
pub(crate) fn prefetch<T>(_: &T) {}

/// [`prefetch`] for a value that is only read, so that other cores keep their copies.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub(crate) fn prefetch_to_read<T>(value: &T) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    // SAFETY: every x86-64 processor has SSE, and a prefetch changes no visible state.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(value).cast()) };
}

#[cfg(not(target_arch = "x86_64"))]
pub(crate) fn prefetch_to_read<T>(_: &T) {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_past_64_bits_are_refused_without_wrapping() {
        let bytes = (1u64 << 40) as f64 * (1u64 << 40) as f64;
        assert!(matches!(check_fits(bytes, ""), Err(Error::TooLarge(_))));
        assert!(matches!(zeroed::<f64>(usize::MAX / 4), Err(Error::TooLarge(_))));
    }

    #[test]
    fn blocks_stay_aligned_and_whole_when_they_grow() {
        let mut blocks = Blocks::zeroed(3).unwrap();
        blocks[2] = [7.0; LANES];
        blocks.grow_to(100).unwrap();
        assert_eq!(blocks[2], [7.0; LANES]);
        assert_eq!(blocks.as_ptr() as usize % 64, 0);
    }
}
