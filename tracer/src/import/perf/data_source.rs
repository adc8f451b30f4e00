//! The bits of `perf_mem_data_src` in `linux/perf_event.h`. The words that perf prints for them vary by version.

use crate::facts::{AccessType, ServedBy};

pub(super) fn access_type(bits: u64) -> Option<AccessType> {
    const LOAD_OR_PREFETCH: u64 = 0x2 | 0x8;
    const STORE: u64 = 0x4;
    match (bits & LOAD_OR_PREFETCH != 0, bits & STORE != 0) {
        (true, true) => Some(AccessType::Modify),
        (true, false) => Some(AccessType::Load),
        (false, true) => Some(AccessType::Store),
        (false, false) => None,
    }
}

/// From the level's number, or from the older flags where a CPU or a kernel sets only those.
pub(super) fn served_by(bits: u64) -> Option<ServedBy> {
    const HIT: u64 = 0x2;
    const MISS: u64 = 0x4;
    /// The first that is set counts: AMD sets both "L3" and "remote cache" where it cannot tell.
    const FLAGS: [(u64, ServedBy); 8] = [
        (0x8, ServedBy::L1),
        (0x10, ServedBy::FillBuffer),
        (0x20, ServedBy::L2),
        (0x40, ServedBy::L3),
        (0x80, ServedBy::Memory),
        (0x300, ServedBy::RemoteMemory),
        (0xc00, ServedBy::RemoteCache),
        (0x3000, ServedBy::Other),
    ];
    let (flags, number, is_remote) = (bits >> 5 & 0x3fff, bits >> 33 & 0xf, bits >> 37 & 1 != 0);
    let level = match number {
        0 | 0xf => FLAGS.iter().find(|(flag, _)| flags & flag != 0)?.1,
        1..=4 | 0xb if is_remote => ServedBy::RemoteCache,
        1 => ServedBy::L1,
        2 | 5 => ServedBy::L2,
        3 => ServedBy::L3,
        // AMD's "any cache" is that of another core complex.
        0xb => ServedBy::RemoteCache,
        0xc => ServedBy::FillBuffer,
        0xd if is_remote => ServedBy::RemoteMemory,
        0xd => ServedBy::Memory,
        _ => ServedBy::Other,
    };
    // A miss names the level that did not have the data.
    let is_missed = flags & (HIT | MISS) == MISS && level <= ServedBy::L3;
    Some(if is_missed { ServedBy::BeyondL1 } else { level })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_vendors_values_give_the_type_and_the_level() {
        use AccessType::{Load, Store};
        for (bits, expected_type, level) in [
            // Intel PEBS
            (0x102_6810_0142, Some(Load), Some("L1")),
            (0x118_6810_0242, Some(Load), Some("LFB")),
            (0x104_6810_0442, Some(Load), Some("L2")),
            (0x106_6810_0842, Some(Load), Some("L3")),
            (0x11a_6820_1042, Some(Load), Some("RAM")),
            (0x13a_6820_2042, Some(Load), Some("remote-RAM")),
            (0x1e_0508_0144, Some(Store), Some("L1")),
            (0x1e_0508_0184, Some(Store), Some("beyond-L1")),
            // AMD IBS
            (0x4908_0142, Some(Load), Some("L1")),
            (0x5108_0242, Some(Load), Some("LFB")),
            (0x5108_8842, Some(Load), Some("L3")),
            // Arm SPE
            (0x8800_0182, Some(Load), Some("beyond-L1")),
            // A page fault, and nothing at all
            (0x1e_0508_0021, None, None),
            (0, None, None),
        ] {
            assert_eq!(
                (access_type(bits), served_by(bits).map(ServedBy::name)),
                (expected_type, level),
                "{bits:x}"
            );
        }
    }
}
