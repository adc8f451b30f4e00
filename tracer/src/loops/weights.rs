//! The instructions that one thread runs in each function's outermost loops, with the calls that they make.

use rustc_hash::FxHashMap;

#[derive(Default)]
struct Weight {
    /// More than one in a recursion.
    open_runs: u32,
    opened_at: u64,
    instructions: u64,
}

/// `now` is always the thread's count of instructions.
#[derive(Default)]
pub(super) struct Weights(FxHashMap<u32, Weight>);

impl Weights {
    #[inline(never)]
    pub(super) fn open(&mut self, id: u32, now: u64) {
        let weight = self.0.entry(id).or_default();
        if weight.open_runs == 0 {
            weight.opened_at = now;
        }
        weight.open_runs += 1;
    }

    #[inline(never)]
    pub(super) fn close(&mut self, id: u32, now: u64) {
        if let Some(weight) = self.0.get_mut(&id).filter(|weight| weight.open_runs > 0) {
            weight.open_runs -= 1;
            weight.instructions += if weight.open_runs == 0 { now - weight.opened_at } else { 0 };
        }
    }

    /// Each loop's instructions since the last call.
    pub(super) fn take(&mut self, now: u64) -> Vec<(u32, u64)> {
        let take = |(id, weight): (&u32, &mut Weight)| {
            let open =
                if weight.open_runs > 0 { now - std::mem::replace(&mut weight.opened_at, now) } else { 0 };
            (*id, std::mem::take(&mut weight.instructions) + open)
        };
        let taken = self.0.iter_mut().map(take).collect();
        self.0.retain(|_, weight| weight.open_runs > 0);
        taken
    }
}
