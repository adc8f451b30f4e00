//! The system's allocator, with huge pages for large blocks. The cache model's last level is read at random, so with
//! small pages it waits for the TLB, and a short run spends much of its time in page faults.

use std::alloc::{GlobalAlloc, Layout, System};

const PAGE_BYTES: usize = 1 << 12;
const HUGE_PAGE_BYTES: usize = 1 << 21;
const LINE_BYTES: usize = 64;
const MADV_HUGEPAGE: i32 = 14;

unsafe extern "C" {
    fn madvise(start: *mut u8, bytes: usize, advice: i32) -> i32;
}

pub struct HugePages;

/// A table that is laid out for the cache starts on a huge page if it fills one.
fn placed(layout: Layout) -> Layout {
    match layout.align() >= LINE_BYTES && layout.size() >= HUGE_PAGE_BYTES {
        true => layout.align_to(HUGE_PAGE_BYTES).unwrap_or(layout),
        false => layout,
    }
}

#[inline]
fn advised(block: *mut u8, bytes: usize) -> *mut u8 {
    if bytes >= HUGE_PAGE_BYTES && !block.is_null() {
        let before = block.addr() % PAGE_BYTES;
        // SAFETY: this advice changes no contents, and a kernel that refuses it changes nothing.
        unsafe { madvise(block.wrapping_sub(before), before + bytes, MADV_HUGEPAGE) };
    }
    block
}

// SAFETY: the system's allocator gets each block's layout as `placed` gives it, which is at least as aligned.
unsafe impl GlobalAlloc for HugePages {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        advised(unsafe { System.alloc(placed(layout)) }, layout.size())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // These come untouched, and may stay sparse.
        if layout.align() < LINE_BYTES {
            return unsafe { System.alloc_zeroed(layout) };
        }
        let block = unsafe { self.alloc(layout) };
        if !block.is_null() {
            unsafe { block.write_bytes(0, layout.size()) };
        }
        block
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        if layout.align() < LINE_BYTES {
            return advised(unsafe { System.realloc(block, layout, bytes) }, bytes);
        }
        let moved = unsafe { self.alloc(Layout::from_size_align_unchecked(bytes, layout.align())) };
        if !moved.is_null() {
            unsafe {
                moved.copy_from_nonoverlapping(block, bytes.min(layout.size()));
                self.dealloc(block, layout);
            }
        }
        moved
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { System.dealloc(block, placed(layout)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Clone, PartialEq)]
    #[repr(align(64))]
    struct Line(usize);

    #[test]
    fn a_table_that_grows_to_a_huge_page_starts_on_one_and_keeps_its_contents() {
        let (mut table, lines) = (Vec::new(), HUGE_PAGE_BYTES / LINE_BYTES);
        (0..=lines).for_each(|number| table.push(Line(number)));
        assert_eq!(table.as_ptr().addr() % HUGE_PAGE_BYTES, 0);
        table.truncate(100);
        table.shrink_to_fit();
        assert!(table.into_iter().eq((0..100).map(Line)));
    }
}
