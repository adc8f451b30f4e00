//! Ends with a sentence and the usual exit code when the system refuses memory, where Rust would abort.

use std::alloc::{GlobalAlloc, Layout};
use std::io::Write;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use crate::huge_pages::HugePages;

unsafe extern "C" {
    /// Unlike `exit`, it runs no handlers while other threads are at work.
    safe fn _exit(status: i32) -> !;
}

static EXIT_CODE: AtomicU8 = AtomicU8::new(crate::BAD_INPUT);

pub fn set_exit_code(code: u8) {
    EXIT_CODE.store(code, Relaxed);
}

struct Explained;

#[global_allocator]
static ALLOCATOR: Explained = Explained;

#[cold]
fn give_up() -> ! {
    // The lock is kept, so that only one thread speaks.
    let mut out = std::io::stderr().lock();
    _ = out.write_all(
        b"stridescope: out of memory; raise the limit (`ulimit -d` or `ulimit -v`), or trace a smaller program\n",
    );
    _exit(EXIT_CODE.load(Relaxed).into())
}

#[inline]
fn granted(block: *mut u8) -> *mut u8 {
    if block.is_null() { give_up() } else { block }
}

// SAFETY: each call goes unchanged to another allocator.
unsafe impl GlobalAlloc for Explained {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        granted(unsafe { HugePages.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        granted(unsafe { HugePages.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        granted(unsafe { HugePages.realloc(block, layout, bytes) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { HugePages.dealloc(block, layout) }
    }
}
