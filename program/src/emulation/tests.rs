use proptest::prelude::*;

use super::*;
use crate::code::Code;
use crate::loops::Loops;
use crate::x86::decode;

/// Registers, and memory that is all zero.
struct Blank(Registers);

impl DeepSnapshot for Blank {
    fn registers(&self) -> &Registers {
        &self.0
    }

    fn stack_address(&self) -> u64 {
        0
    }

    fn fill(&mut self, _: u64, words: &mut [Option<u32>]) {
        words.fill(Some(0));
    }
}

fn code_of(bytes: &[u8]) -> Code {
    let loops = Loops::of_code(decode(bytes, 64), &(64..64 + bytes.len() as u64));
    Code::new(decode(bytes, 64).map(|each| (each, loops.innermost_at(each.address()))), loops.loops.clone())
}

/// Runs the code's one loop from its header, until it has a leap.
fn watched(code: &Code, machine: &mut Machine) -> Leap {
    let (mut watch, mut memos) = (Watch::new(machine), vec![[Memo::default(); 2]; code.instructions.len()]);
    loop {
        code.members(0).for_each(|at| _ = machine.execute(code.operation(at), at, &mut memos[at], false));
        if let Some(leap) = watch.pass(machine, true) {
            return leap;
        }
    }
}

#[test]
fn a_leap_stops_before_a_special_case_and_loses_what_wraps_around() {
    let code = code_of(
        &[
            &[0x48, 0x83, 0xc7, 0x18][..], // add rdi, 24
            &[0xff, 0xc2],                 // inc edx
            &[0x83, 0xe2, 0x7f],           // and edx, 127
            &[0xff, 0xc0],                 // inc eax
            &[0x39, 0xf0],                 // cmp eax, esi
            &[0x0f, 0x94, 0xc3],           // sete bl
            &[0x39, 0xc8],                 // cmp eax, ecx
            &[0x7c, 0xec],                 // jl to the start
        ]
        .concat(),
    );
    for (special, room) in [(400, 396), (5000, 996)] {
        let mut snapshot = Blank([0, 1000, 0, 0, 0, 0, special, 0, 0, 0, 0, 0, 0, 0, 0, 0]);
        let mut machine = Machine::new(&mut snapshot);
        let leap = watched(&code, &mut machine);
        assert_eq!(leap.room, Some(room));
        leap.take(&mut machine, 300, 2);
        assert_eq!(
            [0, 7, 2].map(|number| machine.registers[number].bits()),
            [Some(303), Some(303 * 24), None]
        );
        assert_eq!(machine.registers[2].lost_by(), Some(2));
    }
}

#[test]
fn a_loop_is_rewound_only_if_what_is_left_tells_where_it_began() {
    let rewound = |before: &[u8]| {
        let sweep = [
            &[0x48, 0x8d, 0x0c, 0xf7][..], // lea rcx, [rdi + 8 * rsi]
            before,
            &[0x48, 0x83, 0xc7, 0x08], // add rdi, 8
            &[0x48, 0x39, 0xcf],       // cmp rdi, rcx
            &[0x75, 0xf7],             // jne
        ];
        let code = code_of(&sweep.concat());
        let mut snapshot = Blank([0, 5000 + 8 * 90, 0, 0, 0, 0, 90, 5000 + 8 * 41, 0, 0, 0, 0, 0, 0, 0, 0]);
        let mut machine = Machine::new(&mut snapshot);
        let leap = watched(&code, &mut machine);
        Preheader::of(&code, 0)?.rewind(&leap, &mut machine, 0)?;
        machine.registers[7].bits()
    };
    // The second overwrites the length: mov esi, 90.
    assert_eq!([rewound(&[]), rewound(&[0xbe, 90, 0, 0, 0])], [Some(5000), None]);
}

/// The CPU's own answer: rax, rdx, and whether it then finds "below", "less" and "equal".
#[cfg(target_arch = "x86_64")]
macro_rules! on_cpu {
    ($($bytes:literal),+) => {
        (&[$($bytes),+][..], (|mut rax: u64, rcx: u64| {
            let (mut rdx, below, less, equal): (u64, u8, u8, u8);
            rdx = 0;
            // SAFETY: each of the instructions changes only rax, rdx and the flags.
            unsafe {
                std::arch::asm!(
                    "cmp rax, rcx", concat!($(".byte ", stringify!($bytes), "\n"),+), "setb {0}", "setl {1}", "sete {2}",
                    out(reg_byte) below, out(reg_byte) less, out(reg_byte) equal,
                    inout("rax") rax, inout("rdx") rdx, in("rcx") rcx,
                )
            };
            ([rax, rdx], [below, less, equal].map(|own| own == 1))
        }) as fn(u64, u64) -> ([u64; 2], [bool; 3]))
    };
}

fn operand() -> impl Strategy<Value = u64> {
    prop_oneof![any::<u64>(), (-3i64..70).prop_map(i64::cast_unsigned), any::<u32>().prop_map(u64::from)]
}

proptest! {
    #![proptest_config(crate::seeded(300))]

    #[test]
    #[cfg(target_arch = "x86_64")]
    fn integer_instructions_do_what_the_cpu_does(rax in operand(), rcx in operand()) {
        use iced_x86::ConditionCode::{b, e, l};
        let with_flags = [
            on_cpu!(0x01, 0xc8), on_cpu!(0x48, 0x29, 0xc8), on_cpu!(0x11, 0xc8), on_cpu!(0x48, 0x19, 0xc0),
            on_cpu!(0x38, 0xc8), on_cpu!(0xf7, 0xd8), on_cpu!(0x83, 0xe0, 0xfc), on_cpu!(0x85, 0xc0),
            on_cpu!(0x83, 0xf8, 0xff), on_cpu!(0x48, 0x63, 0xc1), on_cpu!(0x0f, 0xbe, 0xc5), on_cpu!(0x99),
            on_cpu!(0x48, 0x98), on_cpu!(0x8d, 0x44, 0x88, 0xf0), on_cpu!(0x0f, 0x4e, 0xc1), on_cpu!(0x0f, 0x97, 0xc0),
        ];
        // These leave some flags undefined.
        let without = [
            on_cpu!(0xd3, 0xf8), on_cpu!(0x48, 0xd3, 0xe0), on_cpu!(0xd1, 0xe8), on_cpu!(0x48, 0xf7, 0xe1),
            on_cpu!(0xf7, 0xe9), on_cpu!(0x6b, 0xc1, 0xf9), on_cpu!(0xff, 0xc8),
        ];
        let all = with_flags.map(|own| (own, true)).into_iter().chain(without.map(|own| (own, false)));
        for ((bytes, on_cpu), has_flags) in all {
            let mut snapshot = Blank([rax, rcx, 0, 0, 1 << 20, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]);
            let mut machine = Machine::new(&mut snapshot);
            for each in decode(&[&[0x48, 0x39, 0xc8], bytes].concat(), 0) {
                machine.execute(&Operation::of(each), 0, &mut Default::default(), false);
            }
            let (registers, flags) = on_cpu(rax, rcx);
            prop_assert_eq!([0, 2].map(|number| machine.registers[number].bits()), registers.map(Some), "{:x?}", bytes);
            prop_assert!(!has_flags || [b, l, e].map(|code| machine.flags.holds(code)) == flags.map(Some), "{:x?}", bytes);
        }
    }

    #[test]
    fn any_bytes_run(bytes in prop::collection::vec(any::<u8>(), 0..300), registers in prop::array::uniform16(operand())) {
        let mut snapshot = Blank(registers);
        let mut machine = Machine::new(&mut snapshot);
        let count = decode(&bytes, 0).map(|each| machine.execute(&Operation::of(each), 0, &mut Default::default(), true)).count();
        prop_assert_eq!(machine.clock() as usize, count + 1);
    }
}
