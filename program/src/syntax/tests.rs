use proptest::prelude::*;

use super::*;

fn function(path: &str, text: &str) -> Function {
    let mut syntax = Syntax::default();
    syntax.add(path, (1..).zip(text.lines()), None);
    syntax.function_at(path, text.lines().position(|line| line.contains("HOT")).unwrap() as u32 + 1).unwrap()
}

/// What the last loop's body does, but for reading scalars.
fn effects(function: &Function) -> String {
    let index = function.loops.len() - 1;
    let in_body =
        function.uses_in(index).filter(|each| each.statement.start >= function.loops[index].body_start);
    let describe = |each: &Use| {
        let mark = match each.role {
            Role::Read if each.is_scalar() => return None,
            Role::Read | Role::Jump => "",
            Role::Write => "=",
            Role::Declare => ":",
            Role::Advance(_) => "+=",
            Role::Call => "()",
        };
        let (index, doubt) =
            (if each.subscript.is_some() { "[]" } else { "" }, if each.is_conditional { "?" } else { "" });
        Some(format!("{}{index}{mark}{doubt}", each.name))
    };
    in_body.filter_map(describe).collect::<Vec<_>>().join(" ")
}

#[test]
fn headers_of_four_languages() {
    for (path, text) in [
        (
            "a.c",
            "KERNEL void f(void) { for (long j = 0, k = 1; j < n; j++, k++) for (i = j + 1; i < n; i += 1) x = 1; } // HOT",
        ),
        (
            "a.cpp",
            "void M::f() { for (std::size_t j{0}; j < n; ++j) { for (auto i = 1 + j; i != n; i = i + 1) { x = 1; } } } // HOT",
        ),
        ("a.rs", "fn f() { for j in 0..n { for i in (j + 1)..n { x = 1; } } } // HOT"),
        (
            "a.f90",
            "subroutine f\nrows: DO J = 0, n\ndo i = j + 1, n, 1\nx = 1 ! HOT\nend do\nend do rows\nend",
        ),
        (
            "a.f",
            "      SUBROUTINE F\nC     DO K\n      DO 10 J = 0, N\n      DO 10 I = J +\n     $  1, N\n      X = 1 ! HOT\n   10 CONTINUE\n      END",
        ),
    ] {
        let [outer, inner] = &function(path, text).loops[..] else { panic!("{path}") };
        assert_eq!(
            [outer, inner].map(|each| (each.variable.as_deref(), each.step, each.is_understood)),
            ["j", "i"].map(|name| (Some(name), Some(1), true)),
            "{path}"
        );
        assert_eq!(
            inner.start,
            Some(Linear { constant: 1, terms: [("j".into(), 1)].into(), hidden: Vec::new() }),
            "{path}"
        );
    }
}

#[test]
fn a_cursor_is_told_from_an_index_also_through_macros_and_functions() {
    let helpers = "#define AT(i) a[(i) * n]\n#define NEXT k++\nstatic int twice(int x) { int y = 2 * x; return y; }\n\
                   static int take(void) { return k++; }\n";
    for (body, expected) in [
        ("out[j * n + i] = a[i];", "a[] out[]="),
        ("*out++ = m.next++;", "m.next+= out+= out[]="),
        ("k = n + k; s = 2 * s;", "k+= s="),
        ("out[i] = AT(twice(i)) + sqrt(x);", "a[] out[]="),
        ("out[NEXT] = take() + other();", "take() other() NEXT() out[]="),
        ("if (a[i] < 0) continue; double t = 1;", "a[] t:? t=?"),
        ("switch (i) { case 0: break; } if (x) break; else return;", "break? return?"),
    ] {
        let text = format!("{helpers}void f(void) {{ for (int i = 0; i < n; i++) {{ {body} }} }} // HOT");
        assert_eq!(effects(&function("a.c", &text)), expected, "{body}");
    }
    for (path, text, expected) in [
        (
            "a.cpp",
            "void f() { for (Cell &c : cells) { c.p = std::min<int>(v.size(), 2); } } // HOT",
            "c.p[]=",
        ),
        (
            "a.rs",
            "fn f() { for (k, x) in a.iter_mut().enumerate() { *x += b[k].max(s); self.k += 1; } } // HOT",
            "b[] x[] x[]= self.k+=",
        ),
        (
            "a.f90",
            "subroutine f\ndo i = 1, n\nK = k + 1 ! HOT\ng%a(k) = b(i)\nif (k > 9) exit\nend do\nend",
            "k+= b[] g%a[]= break?",
        ),
        (
            "a.f",
            "      PROGRAM P\n      DO 10 J = 1, N\n      DO 10, I = 1, N\n   10 K = K + ! HOT\n     $ 1\n      END",
            "k+=",
        ),
    ] {
        assert_eq!(effects(&function(path, text)), expected, "{path}");
    }
}

#[test]
fn a_scalar_is_private_only_if_every_way_sets_it() {
    for (path, body, expected) in [
        ("a.c", "if (c) { t = 1; x = t; }", false),
        ("a.c", "if (c) t = 1; else if (d) t = 2; else t = 3; x = t;", false),
        ("a.c", "if (c) t = 1; else if (d) t = 2; x = t;", true),
        ("a.c", "switch (c) { case 0: t = 1; break; case 1: x = t; }", true),
        ("a.c", "static int t = 0; x = t++;", true),
        ("a.f90", "if (c) then\nt = 1\nx = t\nelse\nt = 2\nend if\nx = t", false),
        ("a.f90", "if (c) then\nt = 1\nelse if (d) then\nt = 2\nend if\nx = t", true),
    ] {
        let text = if path == "a.c" {
            format!("void f() {{ {body} }} // HOT")
        } else {
            format!("program p ! HOT\n{body}\nend")
        };
        assert_eq!(
            takes_in(function(path, &text).uses.iter().filter(|each| each.name == "t")),
            expected,
            "{body}"
        );
    }
}

#[test]
fn an_index_may_outlive_its_loop() {
    for (after, expected) in [("k = i", true), ("i = 1\nk = i", false), ("print *, (a(i), i = 1, n)", false)]
    {
        let found = function("a.f90", &format!("program p ! HOT\ndo i = 1, n\nx = i\nend do\n{after}\nend"));
        assert_eq!(found.reads_index_of(0), expected, "{after}");
    }
}

#[test]
fn array_assignments_that_overlap_themselves() {
    for (statement, expected) in [
        ("a(i, 2:n) = a(i, 1:n - 1)", true),
        ("a = a / a(1, 1)", true),
        ("forall (i = 2:n) a(i) = a(i - 1)", true),
        ("a(i, 2:n) = a(i - 1, 1:n - 1)", false),
        ("a(i, :) = a(i, :) - f * a(k, :) + b(1)", false),
        ("a(i) = a(i - 1) + a(k)", false),
    ] {
        let found = function("a.f90", &format!("program p ! HOT\n{statement}\nend"));
        assert_eq!(found.overlapping.len(), usize::from(expected), "{statement}");
    }
}

#[test]
fn a_loop_with_a_missing_line_or_an_error_is_not_understood() {
    let lines = ["void f(void) {", "for (i = 0; i < n; i++) {", "k++;", "a[k] = 0;", "}", "}"];
    let mut syntax = Syntax::default();
    syntax.add("a.c", (1..).zip(lines).filter(|(number, _)| *number != 3), None);
    assert!(!syntax.function_at("a.c", 4).unwrap().loops[0].is_understood);
    assert!(
        !function("a.c", "void f(void) { for (;;) { EACH(k) { a[k] = 0; } } } // HOT").loops[0].is_understood
    );
}

#[test]
fn only_the_arm_that_was_compiled_counts() {
    let text = "void f(void) {\n#ifdef A\nfor (j = 0; j < n; j++) {\n#else\nfor (i = 0; i < n; i++) {\n#endif\n#if B\nk++;\n#endif\na[i] = 0;\n}\n}";
    let mut syntax = Syntax::default();
    syntax.add("a.c", (1..).zip(text.lines()), Some(&[5, 10].into()));
    let found = syntax.function_at("a.c", 10).unwrap();
    assert_eq!(
        (found.loops[0].variable.as_deref(), found.loops[0].is_understood, &*effects(&found)),
        (Some("i"), true, "a[]=")
    );
}

proptest! {
    #![proptest_config(crate::seeded(200))]

    #[test]
    fn any_tokens_can_be_walked(
        words in prop::collection::vec(prop::sample::select(Vec::from_iter("for do while if i a 1 ( ) { } [ ] = += ++ ; , . .. * & \n end in let é #define break".split(' '))), 0..40),
        (path, head) in prop::sample::select(vec![("a.c", "void f() {"), ("a.cpp", "void f() {"), ("a.rs", "fn f() {"), ("a.f", "      program p\n")]),
    ) {
        let (mut syntax, text) = (Syntax::default(), format!("{head} {}", words.join(" ")));
        syntax.add(path, (1..).zip(text.lines()), None);
        syntax.lines_needed(path, 1);
        for function in (1..4).filter_map(|line| syntax.function_at(path, line)) {
            prop_assert!(function.loops.iter().enumerate().all(|(index, each)| each.parent < Some(index)));
        }
    }
}

#[test]
fn fortrans_functions_are_no_arrays() {
    let text = "subroutine f(a, sum)\n real :: a(9), sum(9), g\n real, dimension(9) :: dim\n do i = 1, 9 ! HOT\n\
                a(i) = SQRT(sum(i)) + max(g(i), dim(i)) + other(i)\n end do\nend";
    assert_eq!(effects(&function("a.f90", text)), "sum[] dim[] other[] a[]=");
}

#[test]
fn a_block_goes_to_what_is_assigned_or_on_to_the_caller() {
    let onward = |via, members: &str| Some((via, members.to_owned()));
    for (path, text, via, name, expected) in [
        ("a.c", "void f() { double *a = g(8), *b = (double *)@g(8); }", Via::Result, Some("b"), None),
        ("a.c", "void f() { int err = @g((void **)&s.p, 8); }", Via::Argument(0), Some("s.p"), None),
        (
            "a.c",
            "void f(int n, T **out) { *out = @g(n); }",
            Via::Result,
            Some("out"),
            onward(Via::Argument(1), ""),
        ),
        ("a.c", "void f(T *own) { own = @g(8); }", Via::Result, Some("own"), None),
        (
            "a.c",
            "T *f() { T *t = h(); t->rows[i] = @g(8); return t; }",
            Via::Result,
            Some("t->rows"),
            onward(Via::Result, "->rows"),
        ),
        (
            "a.c",
            "float **f(n) int n; { float **new; new = @g(n); return (new); }",
            Via::Result,
            Some("new"),
            onward(Via::Result, ""),
        ),
        ("a.cpp", "T *f() { return static_cast<T *>(@g(8)); }", Via::Result, None, onward(Via::Result, "")),
        ("a.cpp", "M::M(int n) : a(n), b(n@) {}", Via::Library, Some("b"), onward(Via::Object, ".b")),
        ("a.cpp", "void f() { std::vector<int> a(f(n, 2)), b(n@); }", Via::Library, Some("b"), None),
        (
            "a.rs",
            "fn f() -> Vec<u8> { let v = @vec![0; n]; v }",
            Via::Library,
            Some("v"),
            onward(Via::Result, ""),
        ),
        ("a.f90", "subroutine f(n); real :: a(n), B(n@), c(n); end", Via::Result, Some("B"), None),
        ("a.c", "void f() { total += @g(8); }", Via::Result, None, None),
        ("a.c", "void f() { n = length(@g(8)); }", Via::Result, None, None),
        ("a.c", "void f() { if (NULL == @g(8)) x = 1; }", Via::Result, None, None),
    ] {
        let mut syntax = Syntax::default();
        syntax.parse(path, [(1, &*text.replace('@', ""))].into_iter(), None);
        let found = syntax.receiver_at(path, 1, text.find('@').map(|at| at as u32 + 1), via);
        let found = found.map_or((None, None), |own| (own.name, own.onward));
        assert_eq!(found, (name.map(String::from), expected), "{text}");
    }
}
