//! What is done only for speed changes neither what a program computes nor what is found in it.

use std::fmt::Write;

use crate::support::{DB, Folder, line_of, succeed};

/// Scalar loads, partial writes, whole reads and flags, which the probe spares some stores. `A` and `B` stand for
/// vector registers, and `N` for a place in the data.
const INSTRUCTIONS: [&str; 20] = [
    "movsd N(%rsi), %xmmA",
    "movsd N(%rsi), %xmmA",
    "movss N(%rsi), %xmmA",
    "pxor %xmmA, %xmmA",
    "pxor %xmmA, %xmmA; cvtsi2sd %eax, %xmmA",
    "pxor %xmmA, %xmmA; cvtsi2ss %eax, %xmmA",
    "movq %rax, %xmmA",
    "movhpd N(%rsi), %xmmA",
    "movlpd N(%rsi), %xmmA",
    "movsd %xmmB, %xmmA",
    "movss %xmmB, %xmmA",
    "movdqa %xmmB, %xmmA",
    "paddq %xmmB, %xmmA",
    "pshufd $0x39, %xmmB, %xmmA",
    "movups %xmmA, (%rdi); add $16, %rdi",
    "movq %xmmA, %rdx; add %rdx, %rax",
    "mov %r8, %rdx",
    "mov %al, %dh; add %rdx, %r8",
    "cmp %rax, %r8; adc $0, %r8",
    "test $4, %al; jz 1f; movups %xmmA, (%rdi); add $16, %rdi; 1:",
];

/// Many short loops of random instructions, which print every register that they have used.
fn random_program() -> String {
    let mut state = 1u64;
    let mut draw = |choices: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize % choices
    };
    let data: Vec<String> = (0..32).map(|_| draw(1 << 31).to_string()).collect();
    let mut code = format!(".lcomm out, 1 << 20\n.data\ndata: .long {}\n.text\n", data.join(","));
    code += ".globl _start\n_start: lea data(%rip), %rsi; lea out(%rip), %rdi; mov $7, %eax; mov $9, %r8d; mov $1, %edx\n";
    for _ in 0..1000 {
        writeln!(code, "mov ${}, %ecx; 2:", 1 + draw(6)).unwrap();
        for _ in 0..2 + draw(7) {
            let [a, b, place] = [draw(3), draw(3), 8 * draw(15)].map(|number| number.to_string());
            let instruction = INSTRUCTIONS[draw(INSTRUCTIONS.len())];
            writeln!(code, "{}", instruction.replace('A', &a).replace('B', &b).replace('N', &place)).unwrap();
        }
        code += "dec %ecx; jnz 2b; movups %xmm0, (%rdi); movups %xmm1, 16(%rdi); movups %xmm2, 32(%rdi)\n";
        code += "mov %rax, 48(%rdi); mov %rdx, 56(%rdi); mov %r8, 64(%rdi); add $72, %rdi\n";
    }
    code + "lea out(%rip), %rsi; mov %rdi, %rdx; sub %rsi, %rdx; mov $1, %edi; mov $1, %eax; syscall
            mov $60, %eax; xor %edi, %edi; syscall\n"
}

#[test]
fn random_code_computes_the_same_when_it_is_traced() {
    let folder = Folder::new();
    std::fs::write(folder.join("random.s"), random_program()).unwrap();
    succeed(folder.command("gcc").args(["-static", "-nostdlib", "random.s", "-o", "random"]));
    let untraced = succeed(&mut folder.command("./random")).stdout;
    let traced =
        succeed(&mut folder.stridescope(&["trace", "--backend", "probe", "-o", DB, "./random"])).stdout;
    assert!(untraced.len() > 72_000);
    assert!(traced == untraced, "the outputs differ");
}

#[test]
fn generated_code_resumes_after_a_fault_with_its_registers() {
    let folder = Folder::new();
    let program = folder.build("tests/programs/resumed.c", &[]);
    let traced = succeed(&mut folder.stridescope(&["trace", "--backend", "probe", &program]));
    assert_eq!(traced.stdout, b"3.5\n");
}

#[test]
fn a_nest_that_was_tiny_for_long_is_counted_exactly_and_is_fitted_once_it_is_large() {
    const SOURCE: &str = "tests/programs/tiny_then_large.c";
    let folder = Folder::new();
    folder.trace(&[], &[&folder.build(SOURCE, &["-O1"])]);
    let analysis = folder.json("analyze", &[]);
    assert_eq!(line_of(&analysis, SOURCE, "// WALK")["accesses"], 2 * (4_000_000 * 2 * 2 + 12 * 1500 * 1500));
    let large = "SELECT sum(shape.value ->> 'invocations') FROM functions, json_each(shapes) AS shape
                 WHERE shape.value -> '$.sites[0].formula.coefficients' = '[8,12000]'
                   AND shape.value ->> '$.sites[0].accesses' = 1500 * 1500";
    // The first large run only shows that fitting pays again.
    assert_eq!(folder.number(large), 11);
}

#[test]
fn a_recursion_whose_loops_are_suspended_under_a_caller_is_traced_whole() {
    let folder = Folder::new();
    let program = folder.build("tests/programs/partition.c", &[]);
    for arguments in [["400000", "0.5"], ["430000", "0.1"], ["370000", "0.9"]] {
        folder.trace(&[], &[&[&*program], &arguments[..]].concat());
        assert_eq!(folder.json("analyze", &[])["complete"], true, "{arguments:?}");
    }
}

#[test]
fn a_loop_that_begins_with_a_call_is_fitted_as_if_step_by_step_and_a_cold_one_keeps_no_calls() {
    const COUNTS: &str = "SELECT json_array(instruction_address, accesses, stride, tlb_misses,
            (SELECT sum(misses) FROM site_misses WHERE site = sites.id)) FROM sites ORDER BY 1";
    const SHAPES: &str = "SELECT shape.value FROM functions, json_each(shapes) AS shape";
    let folder = Folder::new();
    let program = folder.build("tests/programs/calls_first.c", &["-static", "-nostdlib"]);
    let [probe, lackey] = ["probe", "lackey"].map(|backend| {
        folder.trace(&["--backend", backend], &[&program]);
        (folder.column::<String>(COUNTS), folder.column::<String>(SHAPES))
    });
    assert_eq!(probe, lackey);
    let calls = "SELECT json_array(shape.value -> '$.loops[0].iterations', shape.value -> '$.calls[0].sites[0].accesses')
                 FROM functions, json_each(shapes) AS shape ORDER BY 1";
    assert_eq!(folder.column::<String>(calls), ["[120,14400]", "[3,null]"]);
}
