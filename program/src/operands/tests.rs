use proptest::prelude::*;

use super::*;

const START: u64 = 0x1000;
const RAX: usize = 0;
const RCX: usize = 1;
const RDX: usize = 2;

fn code_of(bytes: &[u8]) -> SampledCode {
    let decode = || crate::x86::decode(bytes, START);
    SampledCode::new(
        &decode().collect::<Vec<_>>(),
        Loops::of_code(decode(), &(START..START + bytes.len() as u64)),
    )
}

/// Every integer in memory is 700.
struct Fixed(Registers);

impl Snapshot for Fixed {
    fn registers(&self) -> &Registers {
        &self.0
    }

    fn read(&mut self, _: u64, _: u32) -> Option<u64> {
        Some(700)
    }
}

fn studied(bytes: &[u8], next: usize, values: &[(usize, u64)]) -> Evidence {
    let (code, mut evidence, mut snapshot) = (code_of(bytes), Evidence::default(), Fixed([0; 16]));
    values.iter().for_each(|(number, value)| snapshot.0[*number] = *value);
    (0..10).for_each(|_| code.study(next, &mut snapshot, Moment::default(), &mut evidence));
    evidence
}

#[test]
fn a_column_walk_has_a_long_step_inside_a_short_one() {
    let code: [&[u8]; 8] = [
        &[0x48, 0x89, 0xf8],       // mov rax, rdi
        &[0xf2, 0x0f, 0x58, 0x00], // addsd xmm0, [rax]
        &[0x48, 0x01, 0xc8],       // add rax, rcx
        &[0x48, 0x39, 0xd0],       // cmp rax, rdx
        &[0x75, 0xf4],             // jne to the addsd
        &[0x48, 0x83, 0xc7, 8],    // add rdi, 8
        &[0x48, 0xff, 0xce],       // dec rsi
        &[0x75, 0xe8],             // jne to the start
    ];
    let evidence = studied(&code.concat(), 2, &[(RAX, 8000), (RCX, 4000), (RDX, 80_000)]);
    assert_eq!(Vec::from_iter(evidence.steps()), [(1, 0, Step::Bytes(4000)), (1, 1, Step::Bytes(8))]);
    assert_eq!(Vec::from_iter(evidence.iterations()), [(0, 1), (1, 18)]);
}

#[test]
fn steps_go_through_stack_slots_and_row_pointers_but_not_through_data() {
    let code: [&[u8]; 10] = [
        &[0x48, 0x8b, 0x45, 0xf8],       // mov rax, [rbp-8]
        &[0x48, 0x0f, 0xaf, 0x45, 0xf0], // imul rax, [rbp-16]
        &[0x8b, 0x0c, 0x87],             // mov ecx, [rdi+rax*4]
        &[0x8b, 0x0c, 0x8f],             // mov ecx, [rdi+rcx*4]
        &[0x48, 0x8b, 0x0a],             // mov rcx, [rdx]
        &[0x8b, 0x09],                   // mov ecx, [rcx]
        &[0x48, 0x8b, 0x36],             // mov rsi, [rsi]
        &[0x48, 0x83, 0xc2, 8],          // add rdx, 8
        &[0x48, 0xff, 0x45, 0xf8],       // inc qword [rbp-8]
        &[0x75, 0xdf],                   // jne to the start
    ];
    let evidence = studied(&code.concat(), 3, &[]);
    let moving = evidence.steps().filter(|(.., step)| *step != Step::Bytes(0));
    assert_eq!(
        Vec::from_iter(moving),
        [(2, 0, Step::Bytes(2800)), (4, 0, Step::Bytes(8)), (5, 0, Step::NextPointer)]
    );
}

#[test]
fn a_narrow_step_keeps_its_sign() {
    // add eax, ecx;  movsxd rdx, eax;  mov dl, [rdi+rdx];  jne to the start
    let evidence =
        studied(&[0x01, 0xc8, 0x48, 0x63, 0xd0, 0x8a, 0x14, 0x17, 0x75, 0xf6], 0, &[(RCX, 0xffff_ff00)]);
    assert_eq!(Vec::from_iter(evidence.steps()), [(2, 0, Step::Bytes(-256))]);
}

#[test]
fn an_overwritten_register_a_gather_and_thread_local_data_hide_their_addresses() {
    let code: [&[u8]; 5] = [
        &[0x48, 0x8b, 0x00],                         // mov rax, [rax]
        &[0x62, 0xf1, 0xfd, 0x48, 0x10, 0x41, 0x02], // vmovupd zmm0, [rcx+128]
        &[0x62, 0xf2, 0xfd, 0x49, 0x93, 0x04, 0xc9], // vgatherqpd zmm0{k1}, [rcx+zmm1*8]
        &[0x64, 0x48, 0x8b, 0x11],                   // mov rdx, fs:[rcx]
        &[0x48, 0x8b, 0x10],                         // mov rdx, [rax]
    ];
    let code = code_of(&code.concat());
    let addresses: Vec<_> = code.sightings(1, &[4096; 16]).iter().map(|seen| seen.address).collect();
    assert_eq!(addresses, [None, Some(4224), None, None, Some(4096)]);
    assert_eq!((code.culprit(1), code.accesses(1)[0].size_bytes), (0, Some(64)));
}

#[test]
fn the_time_of_a_loops_stepping_goes_to_the_access_before_it() {
    let code: [&[u8]; 7] = [
        &[0x48, 0x89, 0x11],       // mov [rcx], rdx
        &[0x48, 0x01, 0xf1],       // add rcx, rsi
        &[0x48, 0x39, 0xf9],       // cmp rcx, rdi
        &[0x75, 0xf5],             // jne to the start
        &[0x48, 0x0f, 0xaf, 0xd1], // imul rdx, rcx
        &[0x48, 0x01, 0xf1],       // add rcx, rsi
        &[0xc3],                   // ret
    ];
    let code = code_of(&code.concat());
    assert_eq!(Vec::from_iter((0..7).map(|next| code.culprit(next))), [3, 0, 0, 0, 3, 4, 5]);
}

/// Runs one instruction of a few kinds on the first four registers. Returns its bytes and any address it uses.
fn run((kind, to, from): (u8, usize, usize), registers: &mut Registers) -> (Vec<u8>, Option<u64>) {
    let (operands, old, other) = ((to << 3 | from) as u8, registers[to], registers[from]);
    let (bytes, new, address) = match kind {
        0 => (vec![0x48, 0x03, 0xc0 | operands], old.wrapping_add(other), None),
        1 => (vec![0x48, 0x2b, 0xc0 | operands], old.wrapping_sub(other), None),
        2 => (vec![0x48, 0x8b, 0xc0 | operands], other, None),
        3 => (vec![0x48, 0x0f, 0xaf, 0xc0 | operands], old.wrapping_mul(other), None),
        4 => (vec![0x48, 0x8d, 0x40 | operands, 0xf8], other.wrapping_sub(8), None),
        5 => (vec![0x03, 0xc0 | operands], u64::from(old.wrapping_add(other) as u32), None),
        6 => (vec![0x48, 0x33, 0xc0 | operands], old ^ other, None),
        7 => (vec![0x48, 0x8b, operands], other.rotate_left(17) ^ 99, Some(other)),
        _ => (vec![0x48, 0x89, 0x40 | operands, 16], old, Some(other.wrapping_add(16))),
    };
    registers[to] = new;
    (bytes, address)
}

proptest! {
    #![proptest_config(crate::seeded(400))]

    #[test]
    fn a_reported_address_is_the_true_one(
        program in prop::collection::vec((0u8..11, 0usize..4, 0usize..4), 1..14),
        mut registers in prop::array::uniform16(prop_oneof![0u64..3, any::<u64>()]),
    ) {
        let steps: Vec<_> = program.iter().map(|instruction| (registers, run(*instruction, &mut registers))).collect();
        let code = code_of(&steps.iter().flat_map(|(_, (bytes, _))| bytes.clone()).collect::<Vec<_>>());
        for (next, (before, (_, own))) in steps.iter().enumerate() {
            let seen = code.sightings(next, before);
            prop_assert_eq!(seen.iter().find(|seen| seen.instruction == next).and_then(|seen| seen.address), *own);
            for seen in seen.iter().filter(|seen| seen.address.is_some()) {
                prop_assert_eq!(seen.address, steps[seen.instruction].1.1);
            }
        }
    }

    #[test]
    fn any_bytes_can_be_studied(bytes in prop::collection::vec(prop_oneof![0u8.., 0x70u8..0x80, 0xe0u8.., Just(0x48), Just(0x8b), Just(0x01)], 1..80), registers: Registers) {
        let (code, mut evidence) = (code_of(&bytes), Evidence::default());
        for next in (0..code.code.instructions.len()).cycle().take(3 * code.code.instructions.len()) {
            code.study(next, &mut Fixed(registers), Moment::default(), &mut evidence);
            prop_assert!(code.sightings(next, &registers).is_sorted_by_key(|seen| seen.instruction));
        }
        prop_assert!(evidence.steps().all(|(at, ..)| !code.accesses(at).is_empty()));
    }
}
