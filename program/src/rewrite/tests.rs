//! Each case is a file, the steps, and the file that they make.

use super::*;

/// Each nest has its loops' lines and variables.
fn recipe(nests: &[&[(u32, &str)]], steps: &[Step]) -> Recipe {
    let at = |(line, name): &(u32, &str)| LoopAt { line: *line, variable: Some((*name).into()) };
    Recipe {
        nests: nests.iter().map(|own| own.iter().map(at).collect()).collect(),
        steps: steps.into(),
        ..Recipe::default()
    }
}

fn swap() -> Step {
    Step::Interchange { levels: vec![1, 0] }
}

/// The old file and the new. In `both`, a line that starts with `-` is only in the old, and one with `+` only in the new.
pub(super) fn sides(both: &str) -> [String; 2] {
    ['+', '-'].map(|other| {
        let lines = both.lines().skip(1).filter(|own| !own.starts_with(other));
        lines.map(|own| format!("{}\n", own.get(1..).unwrap_or(""))).collect()
    })
}

#[track_caller]
fn check(path: &str, recipe: &Recipe, both: &str) {
    let [old, new] = sides(both);
    let made = rewrite(path, &old, Extent::Whole, recipe).unwrap();
    assert!(made == new, "it made:\n{made}");
}

#[track_caller]
fn declines(path: &str, recipe: &Recipe, text: &str, reason: &str) {
    let made = rewrite(path, text, Extent::Whole, recipe);
    assert!(made.as_ref().is_err_and(|own| own.contains(reason)), "{made:?}");
}

#[test]
fn an_interchange_moves_only_the_headers_and_their_remarks() {
    check(
        "a.c",
        &recipe(&[&[(2, "j"), (3, "i")]], &[swap()]),
        "
 void f(int n, double **a) {
-\tfor (int j=0;j<n;++j) // columns
-\t\tfor (int i = n; i > 0; i--) { // rows
+\tfor (int i = n; i > 0; i--) // rows
+\t\tfor (int j=0;j<n;++j) { // columns
 \t\t\ta[i][j] = 0; /* done */
 \t\t}
 }",
    );
    check(
        "a.f",
        &recipe(&[&[(3, "i"), (4, "j")]], &[swap()]),
        "
       SUBROUTINE F(N, A)
       REAL A(N,N)
-      DO 10 I = 1, N
-      DO 10 J = 1, I
+      DO 10 J = 1, N
+      DO 10 I = J, N
    10 A(I,J) = 0
       END",
    );
}

#[test]
fn no_new_bound_subtracts_from_a_limit_that_may_have_no_sign() {
    let jam = recipe(&[&[(2, "k"), (3, "j")]], &[Step::UnrollAndJam { factor: 4 }]);
    let fuse = recipe(&[&[(2, "k")], &[(4, "k")]], &[Step::Fuse { delays: vec![0, 0] }]);
    for (limit, may_wrap) in
        [("m->rows", true), ("count", true), ("ROWS", true), ("rows(m)", true), ("n", false)]
    {
        let function =
            |body: String| format!("void f(Matrix *m, unsigned count, int n, double *a) {{\n{body}}}\n");
        let nest = format!(
            "  for (int k = 0; k < {limit}; k++)\n    for (int j = 0; j < 9; j++)\n      a[j] += k;\n"
        );
        let made = rewrite("a.c", &function(nest), Extent::Whole, &jam).unwrap();
        let test = if may_wrap { format!("k + 3 < {limit};") } else { format!("k < {limit} - 3;") };
        assert!(made.contains(&test), "{made}");
        let pair = format!(
            "  for (int k = 0; k < {limit}; k++)\n    a[k] = 1;\n  for (int k = 0; k + 1 < {limit}; k++)\n    a[k] *= 2;\n"
        );
        let made = rewrite("a.c", &function(pair), Extent::Whole, &fuse).unwrap();
        assert_eq!(made.contains(&format!("k < {limit} - 1;")), !may_wrap, "{made}");
    }
}

#[test]
fn an_omitted_loop_keeps_its_header_its_directive_and_the_else_after_it() {
    let guarded = "void f(int n, int *a) {\n  if (n)\n#ifdef OPEN\n#pragma omp parallel for\n#endif\n  for (int i = 0; i < n; i++)\n    @a[i] = 0;\n  else\n    *a = 1;\n}\n";
    let cycle = "\n      if (.true.) cycle";
    for (path, line, text, inserted) in [
        ("a.c", 6, guarded, "if (1) {} else "),
        ("a.f90", 2, "subroutine f(n, a)\n  do i = 1, n ! all@\n    a(i) = 0\n  end do\nend\n", cycle),
        ("a.f90", 2, "subroutine f(n, a)\n  do i = 1, n@; a(i) = 0; end do\nend\n", cycle),
        ("a.f", 2, "      SUBROUTINE F(N, A)\n      DO 10 I = 1, N@\n   10 A(I) = 0\n      END\n", cycle),
        ("a.rs", 2, "fn f(a: &mut [u8]) {\n    for i in 0..9 {@ a[i] = 0; }\n}\n", " if true { continue; }"),
    ] {
        let made =
            rewrite(path, &text.replace('@', ""), Extent::Whole, &recipe(&[&[(line, "i")]], &[Step::Omit]));
        assert_eq!(made, Ok(text.replace('@', inserted)));
    }
}

#[test]
fn a_sum_becomes_an_array_and_its_last_use_a_loop() {
    check(
        "a.c",
        &recipe(&[&[(5, "j"), (8, "i")]], &[Step::Expand("s".into()), swap()]),
        "
 #include <stdio.h>
+#include <stdlib.h>
 void f(long n, double *x, double *out)
 {
-    double s, t = 2;
-    for (long j = 0; j < n; j++) {
-        s = 0;
-        // The whole column.
-        for (long i = 0; i < n; i++)
-            s += x[i * n + j];
-        out[j] = t * s; // Scaled.
-    }
+    double t = 2;
+    double *s_j = calloc(n > 0 ? n : 1, sizeof *s_j);
+    if (!s_j)
+        abort();
+    for (long i = 0; i < n; i++) {
+        // The whole column.
+        for (long j = 0; j < n; j++)
+            s_j[j] += x[i * n + j];
+    }
+    for (long j = 0; j < n; j++)
+        out[j] = t * s_j[j]; // Scaled.
+    free(s_j);
 }",
    );
}

#[test]
fn a_new_array_lies_in_the_new_order_of_its_loops() {
    let steps = [Step::Expand("s".into()), Step::Interchange { levels: vec![1, 2, 0] }];
    check(
        "a.f90",
        &recipe(&[&[(4, "i"), (5, "j"), (7, "k")]], &steps),
        "
 subroutine f(m, n, x, y)
   integer :: m, n, i, j, k
-  real(8) :: x(m, n + 3), y(m, n), s
+  real(8) :: x(m, n + 3), y(m, n)
-  do i = 1, m
-    do j = 1, n
-      s = 0
-      do k = 0, 3
-        s = s + x(i, j + k)
-      enddo
-      y(i, j) = s
-    enddo
-  enddo
+  real(8), allocatable :: s_ji(:, :)
+  allocate (s_ji(m, n))
+  s_ji = 0
+  do j = 1, n
+    do k = 0, 3
+      do i = 1, m
+        s_ji(i, j) = s_ji(i, j) + x(i, j + k)
+      enddo
+    enddo
+  enddo
+  do i = 1, m
+    do j = 1, n
+      y(i, j) = s_ji(i, j)
+    enddo
+  enddo
+  deallocate (s_ji)
 end",
    );
}

#[test]
fn a_value_that_is_used_after_the_nest_is_kept() {
    check(
        "a.f90",
        &recipe(&[&[(4, "i"), (6, "j")]], &[Step::Expand("s".into()), swap()]),
        "
 subroutine f(n, x, s)
   integer :: n, i, j
   real(8) :: x(n, n), s
-  do i = 2, n
-    s = x(i, 1)
-    do j = 1, n
-      s = max(s, x(i, j))
-    enddo
-  enddo
+  real(8), allocatable :: s_i(:)
+  allocate (s_i(2:n))
+  do i = 2, n
+    s_i(i) = x(i, 1)
+  enddo
+  do j = 1, n
+    do i = 2, n
+      s_i(i) = max(s_i(i), x(i, j))
+    enddo
+  enddo
+  do i = 2, n
+    s = s_i(i)
+  enddo
+  deallocate (s_i)
 end",
    );
}

#[test]
fn tiles_end_with_their_loops() {
    let tile = Step::Tile { lengths: vec![(0, 32), (1, 16)] };
    check(
        "a.rs",
        &recipe(&[&[(2, "y"), (3, "x")]], std::slice::from_ref(&tile)),
        "
 fn f(n: usize, a: &mut [f64]) {
-    for y in 0..n {
-        for x in 1..=y {
-            a[y * n + x] = a[x * n + y];
+    for yy in (0..n).step_by(32) {
+        for xx in (1..n).step_by(16) {
+            for y in yy..(yy + 32).min(n) {
+                for x in xx..(xx + 16).min(y + 1) {
+                    a[y * n + x] = a[x * n + y];
+                }
+            }
         }
     }
 }",
    );
    check(
        "a.f",
        &recipe(&[&[(3, "j"), (4, "i")]], &[tile]),
        "
       subroutine f(n, a, b)
       real a(n,n), b(n,n)
-      do 20 j = 1, n
-        do 10 i = 1, n
+      integer jj, ii
+      do jj = 1, n, 32
+        do ii = 1, n, 16
+          do j = jj, min(jj + 31, n)
+            do i = ii, min(ii + 15, n)
 c         Both halves.
-          a(i,j) = 0.25 * b(j,i) + 0.25 * b(i,j) + 0.125 * b(j,j) * 2.0
-     1      + b(i,i)
-   10   continue
-   20 continue
+              a(i,j) = 0.25 * b(j,i) + 0.25 * b(i,j)
+     &            + 0.125 * b(j,j) * 2.0
+     1          + b(i,i)
+            end do
+          end do
+        end do
+      end do
       end",
    );
}

#[test]
fn a_running_index_gets_a_formula() {
    check(
        "a.cpp",
        &recipe(&[&[(2, "j"), (3, "i")]], &[Step::Compute("k".into()), swap()]),
        "
 void f(long m, long n, long k, double *out) {
-  for (long j = 1; j < m; j++)
-    for (long i = 0; i < n; i++)
+  const auto k_start = k;
+  for (long i = 0; i < n; i++)
+    for (long j = 1; j < m; j++) {
+      k = k_start + (j - 1) * n + i;
       out[k++] = j;
+    }
 }",
    );
}

#[test]
fn a_row_is_found_inside_the_nest() {
    check(
        "a.c",
        &recipe(&[&[(2, "j"), (5, "i")]], &[Step::Compute("p".into()), swap()]),
        "
 void f(int n, float *a) {
-  for (int j = 0; j < n; j++) {
-    int at = 2 * j;
-    float *p = a + at;
-    for (int i = 0; i < n; i++) p[i * n] = 0;
+  for (int i = 0; i < n; i++) {
+    for (int j = 0; j < n; j++) {
+      int at = 2 * j;
+      float *p = a + at;
+      p[i * n] = 0;
+    }
   }
 }",
    );
}

#[test]
fn jammed_copies_are_followed_by_the_remainder() {
    check(
        "a.c",
        &recipe(&[&[(3, "k"), (4, "j")]], &[Step::UnrollAndJam { factor: 2 }]),
        "
 void f(unsigned n, double *y, double **a) {
   if (n > 9)
-    for (unsigned k = 1; k < n; k++)
-      for (int j = 0; j < 9; j++)
-        y[j] += a[k - 1][j] * AT(k) + k;
+    {
+      for (unsigned k = 1; k + 1 < n; k += 2)
+        for (int j = 0; j < 9; j++) {
+          y[j] += a[k - 1][j] * AT(k) + k;
+          y[j] += a[k][j] * AT((k + 1)) + (k + 1);
+        }
+      for (unsigned k = n - (n > 1 ? n - 1 : 0) % 2; k < n; k++)
+        for (int j = 0; j < 9; j++)
+          y[j] += a[k - 1][j] * AT(k) + k;
+    }
 }",
    );
}

#[test]
fn a_delayed_loop_starts_later_and_ends_later() {
    check(
        "a.f90",
        &recipe(&[&[(3, "i")], &[(7, "j")]], &[Step::Fuse { delays: vec![0, 1] }]),
        "
 subroutine f(n, x, y)
-  integer :: n, i, j
-  do i = 1, n
+  integer :: n, i
+  do i = 1, min(n, 1)
     x(i) = 0
   end do
-  ! Smooth.
-  do j = 1, n - 1
-    y(j) = x(j + 1) + x(j)
+  do i = 2, n
+    x(i) = 0
+    ! Smooth.
+    y(i - 1) = x(i) + x(i - 1)
   end do
 end",
    );
}

#[test]
fn each_part_of_a_loop_computes_its_own_scalars() {
    check(
        "a.c",
        &recipe(&[&[(3, "i")]], &[Step::Distribute { parts: vec![vec![5], vec![6]] }]),
        "
 void f(int n, float *x, float *y, float *w) {
-  for (int t = 0; t < n; t++)
+  for (int t = 0; t < n; t++) {
     for (int i = 0; i < n; i++) {
       float s = w[i]; // Weight.
       x[i] *= s;
+    }
+    for (int i = 0; i < n; i++) {
+      float s = w[i];
       y[i] *= s;
     }
+  }
 }",
    );
}

#[test]
fn the_directive_stays_outermost_only_where_all_iterations_are_independent() {
    let own = recipe(&[&[(4, "j"), (5, "i")]], &[swap()]);
    check(
        "a.c",
        &Recipe { is_parallel: true, ..own.clone() },
        "
 void f(int n, float **a) {
   int i, j;
-  #pragma omp parallel for private(i)
-  for (j = 0; j < n; j++)
-    for (i = 1; i < n; i++)
+  #pragma omp parallel for private(j, i)
+  for (i = 1; i < n; i++)
+    for (j = 0; j < n; j++)
       a[i][j] = 0;
 }",
    );
    check(
        "a.f90",
        &own,
        "
 subroutine f(n, a)
-  integer :: i, j
+  integer :: i, j, jj
   !$omp parallel do
-  do j = 1, n
+  do jj = 1, n, 64
     do i = 2, n
-      a(j, i) = a(j, i - 1)
+      do j = jj, min(jj + 63, n)
+        a(j, i) = a(j, i - 1)
+      end do
     end do
   end do
   !$omp end parallel do
 end",
    );
}

#[test]
fn a_directive_keeps_its_guard_and_the_comments_under_it() {
    let own = Recipe { is_parallel: true, ..recipe(&[&[(8, "j"), (9, "i")]], &[swap()]) };
    check(
        "a.c",
        &own,
        "
 void f(int n, float **a) {
   int i, j;
 #ifdef _OPENMP
-  #pragma omp parallel for private(i)
+  #pragma omp parallel for private(j, i)
 #endif
 
   /* Clears it. */
-  for (j = 0; j < n; j++)
-    for (i = 1; i < n; i++)
+  for (i = 1; i < n; i++)
+    for (j = 0; j < n; j++)
       a[i][j] = 0;
 }",
    );
    for middle in ["#else\n", "#endif\n#if B"] {
        let text = format!(
            "void f(int n, float **a) {{ int i, j;\n#if A\n#pragma omp for private(i)\n{middle}\n#pragma omp parallel for private(i)
#endif\nfor (j = 0; j < n; j++)\nfor (i = 1; i < n; i++) a[i][j] = 0;\n}}\n"
        );
        declines("a.c", &own, &text, "the preprocessor chooses");
    }
}

#[test]
fn a_header_that_needs_a_first_row_is_guarded() {
    check(
        "a.rs",
        &recipe(&[&[(2, "y"), (3, "x")]], &[swap()]),
        "
 fn f(a: &mut [Vec<f64>]) {
-    for y in 0..a.len() {
-        for x in 0..a[0].len() - 1 {
-            a[y][x] = 0.0;
+    if a.len() > 0 {
+        for x in 0..a[0].len().saturating_sub(1) {
+            for y in 0..a.len() {
+                a[y][x] = 0.0;
+            }
         }
     }
 }",
    );
}

#[test]
fn a_loop_beside_the_nest_may_have_the_same_variable() {
    check(
        "a.cpp",
        &recipe(&[&[(3, "j"), (5, "i")]], &[Step::Expand("mean".into()), swap()]),
        "
 #include <vector>
 template <class T> void f(size_t n, T **a) {
-  for (size_t j = 0; j < n; j++) {
-    T mean{};
-    for (size_t i = 0; i < n; i++) mean += a[i][j];
-    for (size_t i = 0; i < n; i++) a[i][j] -= mean;
+  std::vector<T> mean_j(n);
+  for (size_t i = 0; i < n; i++) {
+    for (size_t j = 0; j < n; j++)
+      mean_j[j] += a[i][j];
   }
+  for (size_t j = 0; j < n; j++)
+    for (size_t i = 0; i < n; i++) a[i][j] -= mean_j[j];
 }",
    );
}

#[test]
fn only_an_array_that_is_used_element_by_element_is_padded() {
    let own = recipe(&[&[(3, "i")]], &[Step::Pad { array: "a".into(), elements: 8 }]);
    check(
        "a.c",
        &own,
        "
-static double a[N][N], b[N][N];
+static double a[N][N + 8], b[N][N];
 void f(void) {
   for (int i = 0; i < N; i++) a[i][0] = b[0][i];
 }",
    );
    let with = |more: &str| {
        format!(
            "static double a[N][N];\nvoid f(void) {{\n  for (int i = 0; i < N; i++) a[i][0] = 1;\n{more}}}\n"
        )
    };
    ["g(a);", "g(a[1]);", "g(&a[0][0]);", "g(sizeof a);"]
        .iter()
        .for_each(|more| declines("a.c", &own, &with(more), "as a whole"));
}

#[test]
fn what_is_not_plain_is_declined_with_its_reason() {
    let own = recipe(&[&[(2, "j"), (3, "i")]], &[swap()]);
    for (inner, reason) in [
        ("FOR(i, n) a[i][j] = 0;", "no such loop"),
        ("if (j) for (int i = 0; i < n; i++) a[i][j] = 0;", "in a condition"),
        ("for (int i = 0; i < n; i++) { if (a[i][j]) goto out; }", "`goto`"),
        ("for (int i = 0; i < 2 * j; i++) a[i][j] = 0;", "add or subtract `j`"),
        ("for (int i = 0, k = 0; i < n; i++) a[i][k] = 0;", "more than"),
        ("int m = g(j); for (int i = 0; i < m; i++) a[i][j] = 0;", "uses `m`"),
        ("if (j > 5) continue; for (int i = 0; i < n; i++) a[i][j] = 0;", "skip"),
    ] {
        declines(
            "a.c",
            &own,
            &format!("void f() {{\nfor (int j = 0; j < n; j++) {{\n{inner}\n}}\n}}\n"),
            reason,
        );
    }
}

#[test]
fn a_division_is_not_made_for_an_empty_loop() {
    check(
        "a.c",
        &recipe(&[&[(2, "c"), (3, "t")]], &[swap()]),
        "
 void f(int all, int n, float *a) {
-  for (int c = 0; c < n; c++)
-    for (int t = 0; t < all / n; t++)
-      a[t * n + c] = 0;
+  if (n > 0)
+    for (int t = 0; t < all / n; t++)
+      for (int c = 0; c < n; c++)
+        a[t * n + c] = 0;
 }",
    );
}

#[test]
fn what_another_caller_or_build_would_break_is_declined() {
    let nest = |steps: &[Step]| recipe(&[&[(2, "j"), (3, "i")]], steps);
    let (swapped, tiled) = (nest(&[swap()]), nest(&[Step::Tile { lengths: vec![(0, 16), (1, 16)] }]));
    let file = |head: &str, kind: &str, start: &str, more: &str| {
        let outer = format!("{head}(int n, int k, float *a) {{\nfor ({kind} j = 3; j < n; j++)");
        format!("{outer}\nfor ({kind} i = {start}; i < n; i++) {{\na[i * n + j] = 0;\n{more}\n}}\n}}\n")
    };
    let shared = "int i, j; int last(void) { return j; } void f";
    for (recipe, text, reason) in [
        (&swapped, file("void f", "size_t", "j + k", ""), "`k` may be negative"),
        (&swapped, file("void f", "int", "0", "#ifdef A\na[i] += 1;\n#endif"), "line 6 stands under"),
        (&swapped, file(shared, "", "0", ""), "leave in `j`"),
        (&tiled, file("template <class I> void f", "I", "0", ""), "a wide integer"),
    ] {
        declines("a.cpp", recipe, &text, reason);
    }
    for text in [
        file("void f", "int", "j + k", "#ifdef A\nassert(i <= n);\n#endif"),
        file(shared, "int", "0", ""),
        file("int i, j; void g(int *a) { for (j = 0; j < 9; j++) a[j] = 0; } void f", "", "0", ""),
    ] {
        rewrite("a.cpp", &text, Extent::Whole, &swapped).unwrap();
    }
    let text =
        "subroutine f(n, a, x)\nreal :: a(n, n), x(n)\ng(y) = y * s\ndo j = 1, n\ns = x(j)\ndo i = 1, n
a(j, i) = g(a(j, i))\nend do\nend do\nend\n";
    let expanded = recipe(&[&[(4, "j"), (6, "i")]], &[Step::Expand("s".into()), swap()]);
    declines("a.f90", &expanded, text, "the statement function `g` may use `s`");
}

#[test]
fn a_declaration_goes_with_its_last_use_unless_a_directive_names_it() {
    let own = recipe(&[&[(4, "j"), (6, "i")]], &[Step::Expand("s".into()), swap()]);
    let made = |path: &str, text: &str| rewrite(path, text, Extent::Whole, &own).unwrap();
    let fortran =
        "subroutine f(n, a)\nreal :: a(n, n), s\n!$omp parallel do private(i, s)\ndo j = 1, n\ns = 0
do i = 1, n\ns = s + a(j, i)\nend do\na(j, 1) = s\nend do\nend\n";
    assert!(made("a.f90", fortran).contains("real :: a(n, n), s\n"));
    let c = "void f(int n, float **a) {\nint i, j; float s;\n\nfor (j = 0; j < n; j++) {\ns = 0;
for (i = 0; i < n; i++) s += a[i][j];\na[0][j] = s;\n}\n}\n";
    assert!(made("a.c", c).contains("\nint i, j;\n"));
}
