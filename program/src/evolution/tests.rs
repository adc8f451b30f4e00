//! Small loops, assembled by the real assembler.

use std::process::Command;

use proptest::prelude::*;

use super::*;
use crate::loops::Loops;
use crate::x86;

fn code_of(bytes: &[u8]) -> Code {
    let loops = Loops::of_code(x86::decode(bytes, 64), &(64..64 + bytes.len() as u64));
    Code::new(
        x86::decode(bytes, 64).map(|each| (each, loops.innermost_at(each.address()))),
        loops.loops.clone(),
    )
}

/// What the outermost loop carries in each variable, if code after it reads rax.
fn recurrences(code: &Code) -> Vec<(Variable, Recurrence)> {
    let follows = |_, to| code.is_in(to, 0);
    let region = Region {
        code,
        entry: code.header(0).unwrap(),
        follows: &follows,
        slot: &|_| None,
        pure_arguments: &|_| None,
    };
    let graph = Graph::of(&region).unwrap();
    let results = graph.exits.iter().flat_map(|exit| &exit.changed).filter(|(variable, _)| *variable == RAX);
    let uses = Uses::new(
        &graph,
        code,
        results.map(|&(variable, value)| LiveOut { variable, value, is_certain: true }).collect(),
    );
    let classify = |id: Id| match graph.values[id].kind {
        Kind::Carried(variable, _) => (variable, uses.recurrence(id)),
        _ => unreachable!(),
    };
    uses.carried_by(0).map(classify).collect()
}

const RAX: Variable = Variable::Register(Register::RESULTS[0]);

#[test]
fn only_what_is_recognised_is_more_than_state() {
    use Recurrence::*;
    let folder = tempfile::tempdir().unwrap();
    for (body, expected) in [
        ("mov [rdi], rax; add rax, r8", Induction),
        ("mov [rdi], rax; test rdx, rdx; jz 3f; inc rax; jmp 4f; 3: lea rax, [rax+1]; 4:", Induction),
        ("mov [rdi], rax; add rax, rcx", Sequence),
        ("mov [rdi], rax; imul rax, rax, 5", Sequence),
        ("add rax, rdx", Reduction { rounds: false }),
        ("test rdx, rdx; jz 3f; sub rax, rdx; 3:", Reduction { rounds: false }),
        ("cmp rdx, rax; cmovg rax, rdx", Reduction { rounds: false }),
        ("cmp rax, rdx; jle 3f; mov rax, rdx; 3:", Reduction { rounds: false }),
        ("test rdx, rdx; jz 3f; mov eax, 1; 3:", Reduction { rounds: false }),
        ("test rdx, rdx; cmovz rax, rcx", LastMatch),
        ("cmp rdx, rax; cmovg rax, rdx; cmp rax, r8; cmovg rax, r8", State),
        ("cmp rdx, rax; cmovne rax, rdx", State),
        ("lea rax, [rdx+2*rax]", State),
        ("add rax, rax; add rax, rdx", State),
        ("neg rax; add rax, rdx", State),
        ("add rax, rdx; mov [rdi], rax", State),
        ("add rax, rdx; test rdx, rdx; cmovz rax, r8", State),
        ("add rax, rdx; jz 9f", State),
        ("test rdx, rdx; jz 3f; mov [rax], rdx; add rax, 8; 3:", State),
    ] {
        let text = format!(
            ".intel_syntax noprefix; 1: mov ecx, 9; 2: mov rdx, [rdi]; {body}; add rdi, 8; dec rcx; jnz 2b; dec rsi; jnz 1b; 9: ret\n"
        );
        std::fs::write(folder.path().join("a.s"), text).unwrap();
        let script = "as a.s -o a.o && objcopy -O binary -j .text a.o a.bin";
        assert!(Command::new("sh").args(["-c", script]).current_dir(&folder).status().unwrap().success());
        let found = recurrences(&code_of(&std::fs::read(folder.path().join("a.bin")).unwrap()));
        assert!(found.contains(&(RAX, expected)), "{body}: {found:?}");
    }
}

proptest! {
    #![proptest_config(crate::seeded(400))]

    #[test]
    fn any_bytes_give_values_after_their_inputs(bytes in prop::collection::vec(prop_oneof![0u8.., 0x70u8..0x80, 0xe0u8.., Just(0x48), Just(0x8b), Just(0x01)], 1..80)) {
        let code = code_of(&bytes);
        let slot = |at: usize| code.operation(at).accesses.first().map(|access| access.address.displacement % 16).map(|first| first..first + 8);
        let graph = Graph::of(&Region { code: &code, entry: 0, follows: &|_, _| true, slot: &slot, pure_arguments: &|_| None }).unwrap();
        for (id, value) in graph.values.iter().enumerate() {
            let earlier = if matches!(value.kind, Kind::Carried(..)) { &value.inputs[..1] } else { &value.inputs[..] };
            prop_assert!(earlier.iter().chain(&value.selectors).all(|input| *input < id));
        }
        if !code.loops.is_empty() && code.header(0).is_some() {
            recurrences(&code);
        }
    }
}
