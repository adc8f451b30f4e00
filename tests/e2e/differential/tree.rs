//! A generated kernel, and its text in C.

use std::fmt::Write;

#[derive(Debug, Clone)]
pub enum Statement {
    Loop(Loop),
    Line(Line),
}

/// `for (variable = first; variable < end; variable += step)`.
#[derive(Debug, Clone)]
pub struct Loop {
    pub variable: String,
    pub first: String,
    pub end: String,
    pub step: i64,
    pub body: Vec<Statement>,
    /// In the program that is traced.
    pub line: u64,
}

#[derive(Debug, Clone, Default)]
pub struct Line {
    pub text: String,
    pub line: u64,
}

/// A variable whose value the indices give.
#[derive(Debug, Clone)]
pub struct Formula {
    pub variable: String,
    pub value: String,
    pub reads_memory: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Kernel {
    pub name: String,
    /// The features that it was made of.
    pub features: Vec<&'static str>,
    /// Whether some plan can legally reorder or merge its loops.
    pub is_legal: bool,
    /// Everything up to the first loop, and after the last.
    pub head: String,
    pub tail: String,
    pub body: Vec<Statement>,
    pub formulas: Vec<Formula>,
    /// The scalars that an inner loop shares with the statements around it.
    pub shared: Vec<String>,
    /// The arguments of each call.
    pub calls: Vec<String>,
}

pub fn line(text: impl Into<String>) -> Statement {
    Statement::Line(Line { text: text.into(), line: 0 })
}

pub fn counted(variable: &str, first: &str, end: &str, body: Vec<Statement>) -> Statement {
    Statement::Loop(Loop {
        variable: variable.into(),
        first: first.into(),
        end: end.into(),
        step: 1,
        body,
        line: 0,
    })
}

impl Statement {
    /// Notes the line that each statement lands on.
    fn print(&mut self, text: &mut String) {
        let number = text.lines().count() as u64 + 1;
        match self {
            Self::Line(Line { text: own, line }) => (*line, ()) = (number, writeln!(text, "{own}").unwrap()),
            Self::Loop(Loop { variable, first, end, step, body, line }) => {
                *line = number;
                writeln!(
                    text,
                    "for (long {variable} = {first}; {variable} < {end}; {variable} += {step}) {{"
                )
                .unwrap();
                body.iter_mut().for_each(|statement| statement.print(text));
                text.push_str("}\n");
            }
        }
    }

    /// The lines of its simple statements.
    pub fn lines(&self) -> Vec<u64> {
        match self {
            Self::Line(own) => vec![own.line],
            Self::Loop(own) => own.body.iter().flat_map(Self::lines).collect(),
        }
    }
}

const PRELUDE: &str = r#"#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noipa))
#endif
#ifndef INLINE
#define INLINE inline
#endif
#define AT(i, j) ((i) * n + (j))
#define NEXT(k) (k++)
enum { N = 96, SIZE = N * N };
static long ticket, spilled[16][N * N];
APART static long scramble(long x) { return (x * 7 + 3) % 101; }
APART static long take_ticket(void) { return ticket++; }
static inline long next_ticket(void) { return ticket++; }
static inline long twice(long x) { return 2 * x; }
#define MEMORY(T) static T T##_first[7][SIZE], T##_data[7][SIZE]; \
  static void T##_fill(void) { for (long k = 0; k < 7 * SIZE; k++) T##_first[k / SIZE][k % SIZE] = k * k % 1009 % 97; }
typedef unsigned long wide; typedef unsigned narrow; typedef double real;
MEMORY(wide) MEMORY(narrow) MEMORY(real)
static void show(const char *name, const void *data, long bytes) {
  unsigned long hash = 0;
  for (long k = 0; k < bytes; k++) hash = hash * 1099511628211u + ((const unsigned char *)data)[k];
  printf("%s %lx\n", name, hash);
}
"#;

/// With an argument, the program runs each kernel on fresh data and prints a hash of its results. A second one
/// gives another size.
pub fn program(kernels: &mut [Kernel]) -> String {
    let (mut text, mut main) = (PRELUDE.to_owned(), String::new());
    for kernel in kernels {
        text += &kernel.head.replace("NAME", &kernel.name);
        kernel.body.iter_mut().for_each(|statement| statement.print(&mut text));
        text += &kernel.tail;
        let kind = kernel.calls[0].split('_').next().unwrap().rsplit(' ').next().unwrap();
        writeln!(main, "if (argc > 1) ticket = 0, memcpy({kind}_data, {kind}_first, sizeof {kind}_data);")
            .unwrap();
        kernel.calls.iter().for_each(|arguments| writeln!(main, "{}({arguments});", kernel.name).unwrap());
        writeln!(main, "if (argc > 1) show(\"{}\", {kind}_data, sizeof {kind}_data);", kernel.name).unwrap();
    }
    // Filling the arrays under the trace would crowd the kernels out.
    let fill = "if (argc > 1) wide_fill(), narrow_fill(), real_fill();\n\
                FILE *file = fopen(\"data\", argc > 1 ? \"w\" : \"r\");\n\
                #define MOVE(T) (argc > 1 ? fwrite(T##_first, sizeof T##_first, 1, file) : fread(T##_data, sizeof T##_data, 1, file))\n\
                if (!file || MOVE(wide) + MOVE(narrow) + MOVE(real) != 3 || fclose(file)) return 1;";
    text + &format!(
        "int main(int argc, char **argv) {{\nvolatile long size = argc > 2 ? atol(argv[2]) : 67, small = 6;\n{fill}\n{main}}}\n"
    )
}
