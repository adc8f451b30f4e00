//! Every rewrite on every shape of nest, in each language, runs the same iterations at every size.

use stridescope_program::rewrite::{Extent, LoopAt, Recipe, Step, rewrite};

use crate::support::{Folder, succeed, text};

const SIZES: [&str; 8] = ["0", "1", "2", "3", "4", "7", "12", "19"];
/// The first value and the end of `i`, and then of `j`. The last of each is the step.
const SHAPES: [([&str; 2], [&str; 2], i64); 8] = [
    (["0", "n"], ["0", "n"], 1),
    (["1", "n"], ["2", "n + 3"], 1),
    (["0", "n"], ["0", "i"], 1),
    (["0", "n"], ["0", "i + 1"], 1),
    (["0", "n"], ["i + 1", "n"], 1),
    (["1", "n"], ["i", "i + 3"], 1),
    (["0", "n"], ["0", "n - i"], 1),
    (["1", "n"], ["0", "n"], 3),
];

/// How a language writes a kernel. A hash of the array is printed after each.
struct Language {
    file: &'static str,
    compiler: &'static [&'static str],
    /// `@` stands for the kernels, and `$` for their calls.
    program: &'static str,
    /// `@` stands for the body, and `$` for a number.
    kernel: &'static str,
    call: &'static str,
    header: fn(&str, [&str; 2], i64) -> String,
    close: &'static str,
    /// The statements: a sum's start, an element's update, the sum's, its use, and a second update that reads ahead.
    lines: [&'static str; 5],
}

const C_LINES: [&str; 5] = [
    "long s = i;",
    "a[i * 40 + j] = a[i * 40 + j] * 3 + i + 2 * j + 1;",
    "s += a[i * 40 + j];",
    "b[i] += s;",
    "b[i * 40 + j] = b[i * 40 + j] * 3 + a[(i + 1) * 40 + j] + 1;",
];
const C: Language = Language {
    file: "k.c",
    compiler: &["gcc", "-fsanitize=address,undefined", "-fno-sanitize-recover", "-Wall", "-Werror"],
    program: "#include <stdio.h>\n#include <stdlib.h>\nstatic long a[1600], b[1600];\n@static void show(void) {\n\
              unsigned long h = 0;\nfor (int k = 0; k < 1600; k++) h = h * 31 + a[k] + 7 * b[k], a[k] = b[k] = 0;\n\
              printf(\"%lu\\n\", h);\n}\nint main(int c, char **v) {\nint n = atoi(v[c - 1]);\n$}\n",
    kernel: "static void k$(int n) {\n@}\n",
    call: "k$(n), show();\n",
    header: |name, [first, end], step| {
        format!("for (int {name} = {first}; {name} < {end}; {name} += {step}) {{")
    },
    close: "}",
    lines: C_LINES,
};
const UNSIGNED_CPP: Language = Language {
    file: "k.cpp",
    compiler: &["g++", "-D_GLIBCXX_ASSERTIONS", "-Wall", "-Werror"],
    kernel: "static void k$(size_t n) {\n@}\n",
    header: |name, [first, end], step| {
        format!("for (size_t {name} = {first}; {name} < {end}; {name} += {step}) {{")
    },
    ..C
};
const FORTRAN: Language = Language {
    file: "k.f",
    compiler: &["gfortran", "-fcheck=all"],
    program: "@      program p\n      integer*8 a(0:1599), b(0:1599), h\n      common /d/ a, b\n      character*9 w\n      call getarg(1, w)\n\
              \x20     read (w, *) n\n$      end\n      subroutine show\n      integer*8 a(0:1599), b(0:1599), h\n      common /d/ a, b\n      h = 0\n\
              \x20     do k = 0, 1599\n        h = mod(h * 31 + a(k) + 7 * b(k), 1000003_8)\n      end do\n      a = 0\n      b = 0\n      print *, h\n      end\n",
    kernel: "      subroutine k$(n)\n      integer*8 a(0:1599), b(0:1599), s\n      common /d/ a, b\n@      end\n",
    call: "      call k$(n)\n      call show\n",
    header: |name, [first, end], step| format!("do {name} = {first}, {end} - 1, {step}"),
    close: "end do",
    lines: [
        "s = i",
        "a(i * 40 + j) = a(i * 40 + j) * 3 + i + 2 * j + 1",
        "s = s + a(i * 40 + j)",
        "b(i) = b(i) + s",
        "b(i * 40 + j) = b(i * 40 + j) * 3 + a((i + 1) * 40 + j) + 1",
    ],
};
const RUST: Language = Language {
    file: "k.rs",
    compiler: &["rustc", "-Aunused_variables", "-Dwarnings"],
    program: "@fn main() {\nlet n: usize = std::env::args().nth(1).unwrap().parse().unwrap();\nfor k in [$] {\n\
              let (mut a, mut b) = (vec![0; 1600], vec![0; 1600]);\nk(n, &mut a, &mut b);\n\
              println!(\"{}\", a.iter().chain(&b).fold(0, |h, x| (h * 31 + x) % 1000003));\n}\n}\n",
    kernel: "fn k$(n: usize, a: &mut [usize], b: &mut [usize]) {\n@}\n",
    call: "k$, ",
    header: |name, [first, end], step| match step {
        1 => format!("for {name} in {first}..{end} {{"),
        _ => format!("for {name} in ({first}..{end}).step_by({step}) {{"),
    },
    close: "}",
    lines: ["let mut s = i;", C_LINES[1], C_LINES[2], C_LINES[3], C_LINES[4]],
};

/// Each kernel's body and its steps.
fn kernels(language: &Language) -> Vec<(Vec<String>, Vec<Step>)> {
    let [start, update, sum, last, ahead] = language.lines;
    let (swap, tile) =
        (Step::Interchange { levels: vec![1, 0] }, Step::Tile { lengths: vec![(0, 4), (1, 3)] });
    let (jam, expand) = (Step::UnrollAndJam { factor: 4 }, Step::Expand("s".into()));
    let nest = |(outer, inner, step): ([&str; 2], [&str; 2], i64), [before, body, after]: [&[&str]; 3]| {
        let headers = [(language.header)("i", outer, 1), (language.header)("j", inner, step)];
        let parts = [
            (0, &[&*headers[0]][..]),
            (1, before),
            (1, &[&*headers[1]]),
            (2, body),
            (1, &[language.close]),
            (1, after),
            (0, &[language.close]),
        ];
        Vec::from_iter(parts.iter().flat_map(|(depth, lines)| {
            lines.iter().map(move |line| format!("{:1$}{line}\n", "", 6 + 2 * depth))
        }))
    };
    let mut all = Vec::new();
    for shape in SHAPES {
        let (is_box, mut plans) = (
            !shape.1.concat().contains('i'),
            vec![vec![swap.clone()], vec![tile.clone()], vec![swap.clone(), tile.clone()]],
        );
        plans.extend(is_box.then(|| vec![jam.clone()]));
        for steps in plans {
            all.push((nest(shape, [&[], &[update], &[]]), steps.clone()));
            all.push((
                nest(shape, [&[start], &[update, sum], &[last]]),
                [vec![expand.clone()], steps].concat(),
            ));
        }
    }
    let single = |range: [&str; 2], line: &str| {
        Vec::from(
            [
                "      ".to_owned() + &(language.header)("i", range, 1),
                format!(
                    "        {}",
                    line.replace("(i + 1) * 40 + j", "i + 1").replace(" * 40 + j", "").replace('j', "i")
                ),
                format!("      {}", language.close),
            ]
            .map(|own| own + "\n"),
        )
    };
    for (first, second, delay) in [
        (["0", "n"], ["0", "n"], 1),
        (["1", "n + 1"], ["0", "n"], 1),
        (["0", "n"], ["2", "n + 2"], 3),
        (["2", "n + 3"], ["0", "n"], 2),
    ] {
        let steps = vec![Step::Fuse { delays: vec![0, delay] }];
        all.push(([single(first, update), single(second, ahead)].concat(), steps.clone()));
        all.push((
            [(first, update), (second, ahead)]
                .map(|(outer, line)| nest((outer, ["0", "n"], 1), [&[], &[line], &[]]))
                .concat(),
            steps,
        ));
    }
    all
}

fn check(language: &Language) {
    let (folder, all) = (Folder::new(), kernels(language));
    let (mut texts, mut calls) = ([String::new(), String::new()], String::new());
    for (number, (body, steps)) in all.iter().enumerate() {
        let old = language.kernel.replace('$', &number.to_string()).replace('@', &body.concat());
        let at = |(line, text): (u32, &str)| {
            let name = ["i", "j"].into_iter().find(|name| {
                text.trim_start()
                    .starts_with((language.header)(name, ["?", "?"], 1).split('?').next().unwrap())
            })?;
            Some(LoopAt { line, variable: Some(name.into()) })
        };
        let loops = Vec::from_iter((1..).zip(old.lines()).filter_map(at));
        let nests = loops.chunk_by(|_, next| next.variable.as_deref() == Some("j")).map(Vec::from).collect();
        let new = rewrite(
            language.file,
            &old,
            Extent::Whole,
            &Recipe { nests, steps: steps.clone(), ..Recipe::default() },
        );
        texts[1] += &new.unwrap_or_else(|reason| panic!("{steps:?} is declined: {reason}\n{old}"));
        texts[0] += &old;
        calls += &language.call.replace('$', &number.to_string());
    }
    let [old, new] = texts.each_ref().map(|kernels| {
        std::fs::write(
            folder.join(language.file),
            language.program.replace('$', &calls).replace('@', kernels),
        )
        .unwrap();
        succeed(folder.command(language.compiler[0]).args(&language.compiler[1..]).args([
            language.file,
            "-o",
            "k",
        ]));
        SIZES.map(|size| {
            text(&succeed(folder.command("./k").arg(size).env("ASAN_OPTIONS", "detect_leaks=0")).stdout)
        })
    });
    for ((old, new), size) in old.iter().zip(&new).zip(SIZES) {
        assert_eq!(old.lines().count(), all.len());
        let wrong = old.lines().zip(new.lines()).position(|(old, new)| old != new);
        assert!(wrong.is_none(), "kernel {wrong:?} differs at size {size}:\n{}", texts[1]);
    }
}

#[test]
fn in_c() {
    check(&C);
}

#[test]
fn in_cpp_with_unsigned_indices() {
    check(&UNSIGNED_CPP);
}

#[test]
fn in_fixed_form_fortran() {
    check(&FORTRAN);
}

#[test]
fn in_rust() {
    check(&RUST);
}
