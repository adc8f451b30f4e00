//! Each case is a file, its nest, and the file in which that is written out and changed.

use super::*;
use crate::rewrite::Step;
use crate::rewrite::tests::sides;

/// The lines of the calls that lead to a loop and then its own, and its variable: `?` for none, and nothing if it is implied.
type At<'a> = (&'a [u32], &'a str);

fn made(path: &str, text: &str, nests: &[&[At]], steps: &[Step]) -> Result<String, Declined> {
    let level = |(lines, name): &At| Level {
        frames: lines.iter().map(|line| Frame { file: path.into(), line: *line }).collect(),
        is_written: !name.is_empty(),
        variable: Some((*name).into()).filter(|_| !["", "?"].contains(name)),
    };
    let lowering = Lowering {
        nests: nests.iter().map(|own| own.iter().map(level).collect()).collect(),
        depth: nests[0].len(),
    };
    let files = Files { traced: [(path.into(), text.into())].into(), ..Files::default() };
    let plan = |_, _: &[Vec<usize>]| Ok(Recipe { steps: steps.into(), ..Recipe::default() });
    rewrite_lowered(path, text, Extent::Whole, &lowering, &files, &plan)
}

fn swap() -> Step {
    Step::Interchange { levels: vec![1, 0] }
}

#[track_caller]
fn check(path: &str, nests: &[&[At]], steps: &[Step], both: &str) {
    let [old, new] = sides(both);
    let made = made(path, &old, nests, steps).unwrap();
    assert!(made == new, "it made:\n{made}");
}

#[test]
fn a_callee_s_loop_comes_to_its_call_and_the_unused_callee_goes() {
    check(
        "a.c",
        &[&[(&[8], "i"), (&[9, 3], "i")]],
        &[swap()],
        "
-static void scale(double *a, int n, int column, double factor)
-{
-    for (int i = 0; i < n; i++)
-        a[i * n + column] *= factor;
-}
-
 void f(double *a, int n, double by) {
-    for (int i = 0; i < n; i++)
-        scale(a, n, i, by);
+    for (int j = 0; j < n; j++) {
+        for (int i = 0; i < n; i++)
+            a[j * n + i] *= by;
+    }
 }",
    );
}

#[test]
fn a_callee_that_would_mean_something_else_there_is_declined() {
    for (start, around, reason) in [
        ("if (n < 3) return;", "", "it can return early"),
        ("static int calls; calls++;", "", "it has a static variable"),
        ("a[0] = shift;", "int shift = 1;", "`shift` means something else there"),
        ("a[0] = 1;", "", ""),
    ] {
        let text = format!(
            "int shift;\nvoid g(double *a, int n, int j) {{\n  {start}\n  for (int i = 0; i < n; i++)\n    a[i * n + j] = 0;\n}}\n\
             void f(double *a, int n) {{\n  {around}\n  for (int j = 0; j < n; j++)\n    g(a, n, j);\n}}\n"
        );
        let made = made("a.c", &text, &[&[(&[9], "j"), (&[10, 4], "i")]], &[swap()]);
        assert!(
            made.as_ref()
                .map_or_else(|own| !reason.is_empty() && own.contains(reason), |_| reason.is_empty()),
            "{made:?}"
        );
    }
}

#[test]
fn range_loops_get_an_index_to_be_merged() {
    check(
        "a.cpp",
        &[&[(&[3], "?")], &[(&[5], "?")]],
        &[Step::Fuse { delays: vec![0, 0] }],
        "
 double f(std::vector<double> &v) {
     double sum = 0;
-    for (double &x : v)
-        x *= 2;
-    for (double y : v)
+    for (size_t i = 0; i < v.size(); i++) {
+        v[i] *= 2;
+        double y = v[i];
         sum += y * y;
+    }
     return sum;
 }",
    );
}

#[test]
fn an_array_statement_becomes_a_loop() {
    check(
        "a.f90",
        &[&[(&[5], "i"), (&[6], "")]],
        &[swap()],
        "
 subroutine f(a, w, n)
   integer :: n
   real :: a(n, n), w(n)
-  integer :: i
+  integer :: i, j
-  do i = 1, n
-    a(i, :) = a(i, :) * w(i)
+  do j = 1, n
+    do i = 1, n
+      a(i, j) = a(i, j) * w(i)
+    end do
   end do
 end subroutine",
    );
}

#[test]
fn an_enumerated_slice_is_indexed() {
    check(
        "a.rs",
        &[&[(&[2], "y"), (&[3], "x")]],
        &[swap()],
        "
 fn f(a: &mut [f64], n: usize) {
-    for (y, row) in a.chunks_exact_mut(n).enumerate() {
-        for (x, out) in row.iter_mut().enumerate() {
-            *out = g(x, y);
+    for x in 0..n {
+        for y in 0..a.len() / n {
+            a[y * n + x] = g(x, y);
         }
     }
 }",
    );
}
