//! What the generated loops are made of.
//!
//! In the texts, `$` stands for a number that keeps the features of one kernel apart. `a$` is a matrix of the
//! feature's own, `v$` a vector, and `r$` room for results. `b` is only read, and `B` is its present element.

/// For a nest of `j` and `i` that walks down columns.
pub struct Feature {
    pub name: &'static str,
    pub is_legal: bool,
    /// Declarations, then `|`, the lines before the inner loop, `|`, its body, `|`, the lines after it, `|`, and what
    /// follows the nest. `;;` parts lines. A line that starts with `each` lies in a loop of its own over `i`.
    pub text: &'static str,
    /// `variable = value` for the steps that compute it.
    pub formula: &'static str,
    /// The scalars to expand if no step names them.
    pub shared: &'static str,
}

const fn legal(name: &'static str, text: &'static str) -> Feature {
    Feature { name, is_legal: true, text, formula: "", shared: "" }
}

const fn trap(name: &'static str, text: &'static str) -> Feature {
    Feature { is_legal: false, ..legal(name, text) }
}

impl Feature {
    const fn computing(self, formula: &'static str) -> Self {
        Self { formula, ..self }
    }

    const fn sharing(self, shared: &'static str) -> Self {
        Self { shared, ..self }
    }
}

pub const NESTS: &[Feature] = &[
    legal("wavefront", "||a$[AT(i, j)] = (a$[AT(i - 1, j)] + a$[AT(i, j - 1)]) / 2 + 1;||"),
    trap("slant", "||a$[i * n + j] = (a$[(i - 1) * n + j + 1] + B) / 2;||"),
    legal("column sum in memory", "||v$[j] += B;||"),
    trap("prefix sum", "T s$ = 0;||s$ += B;;;a$[i * n + j] = s$;||"),
    legal("counter", "long k$ = 0;||a$[i * n + j] = k$++;||").computing("k$ = RANK"),
    trap("last match", "long k$ = 0;||if (B == 7) k$ = i * n + j;||r$[0] = k$;"),
    legal("column sum", "T s$;|s$ = 0;|s$ += B;|v$[j] = s$;|").sharing("s$"),
    trap("break", "||if (B == 5 && i > n / 2) break;||"),
    legal("sum", "T s$ = 0;||s$ += B;||r$[0] = s$;"),
    trap("conditional cursor", "long k$ = 0;||if (B > 3) a$[k$++] = B;||"),
    legal("cursor", "T *p$ = a$;||*p$++ = B;||").computing("p$ = a$ + RANK"),
    trap("Horner", "unsigned long k$ = 0;||k$ = 2 * k$ + (long)B;||r$[0] = k$ % 1000003;"),
    legal("maximum", "T s$ = 0;||if (B > s$) s$ = B;||r$[0] = s$;"),
    trap(
        "position of the maximum",
        "T s$ = 0; long k$ = 0;||if (B > s$) { s$ = B; k$ = i * n + j; }||r$[0] = k$;",
    ),
    legal("factor read before", "T s$;|s$ = v$[j];|a$[i * n + j] = s$ + B;||")
        .computing("s$ = v$[j]")
        .sharing("s$"),
    trap("scratch row", "||v$[i] = (v$[i - 1] + B) / 2;;;a$[i * n + j] = v$[i];||"),
    legal("pure call", "||a$[i * n + j] = scramble(B);||"),
    trap("call with state", "||a$[i * n + j] = take_ticket();||"),
    legal("column recurrence", "T s$;|s$ = j;|s$ = (s$ + B) / 2;;;a$[i * n + j] = s$;||").sharing("s$"),
    trap("budget", "long k$ = 0;||a$[i * n + j] = B;;;if (++k$ == 17 * n + 5) return;||"),
    legal("first row", "T s$;|s$ = a$[n + j];|a$[i * n + j] = (a$[i * n + j] + s$) / 2 + 1;||")
        .computing("s$ = a$[n + j]")
        .sharing("s$"),
    trap("previous column", "T s$;|s$ = a$[(n - 2) * n + j - 1];|a$[i * n + j] = (s$ + B) / 2;||")
        .computing("s$ = a$[(n - 2) * n + j - 1]")
        .sharing("s$"),
    legal("diagonal", "||a$[i * n + j] = (a$[(i - 1) * n + j - 1] + B) / 2;||"),
    trap("other slant", "||a$[i * n + j] = (a$[(i + 1) * n + j - 1] + B) / 2;||"),
    legal("row sum in memory", "||v$[i] = (v$[i] + B) / 2;||"),
    trap("transposed", "||a$[i * n + j] = (a$[j * n + i] + B) / 2;||"),
    legal("temporary", "T s$;||s$ = B + twice(j);;;a$[i * n + j] = s$ + s$;||"),
    trap("previous value", "T s$ = 0;||a$[i * n + j] = s$;;;s$ = B;||"),
    legal("conditional temporary", "T s$;||if (B > 40) { s$ = B + 1; a$[i * n + j] = s$; }||"),
    trap("sticky flag", "long k$ = 0;||if (B == 11 && i > 9) k$ = 1;;;a$[i * n + j] = k$;||"),
    legal("conditional sum", "T s$ = 0;||if (B > 40) s$ += B;||r$[0] = s$;"),
    trap("running offset", "long k$ = 0;||k$ += i;;;a$[i * n + j] = k$;||"),
    legal("count", "long k$ = 0;||k$ += B > 40;||r$[0] = k$;"),
    trap("generator", "unsigned k$ = 1;||k$ = k$ * 69069 + 1;;;a$[i * n + j] = k$ >> 24;||"),
    legal("flag", "long k$ = 0;||if (B == 11) k$ = 1;||r$[0] = k$;"),
    trap("toggle", "long k$ = 0;||k$ = 1 - k$;;;if (k$) a$[i * n + j] = 0;||"),
    legal("minimum", "T s$ = 99;||s$ = B < s$ ? B : s$;||r$[0] = s$;"),
    trap("run length", "long k$ = 0;||if (B < 9) k$ = 0; else a$[i * n + j] = ++k$;||"),
    legal("sum through a pointer", "||r$[0] += B;||"),
    trap("counter through a pointer", "r$[0] = 0;||if (B > 3) a$[i * n + j] = r$[0]++;||"),
    legal("row pointer", "T *p$;|p$ = a$ + FIRST * n + j;|*p$ += B;;;p$ += n;||")
        .computing("p$ = a$ + i * n + j"),
    trap("scratch between loops", "|each v$[i] = B;|a$[i * n + j] = v$[i] + 1;||"),
    legal("neighbouring loop", "||a$[i * n + j] = B;|each a$[i * n + j] += v$[i];|"),
    trap(
        "boundary after",
        "||a$[i * n + j] = (a$[(i - 1) * n + j] + B) / 2;|a$[j + 1] = a$[(n - 2) * n + j];|",
    ),
    legal("recurrence after", "T s$, t$ = 0;|s$ = 0;|s$ += B;|t$ = (t$ + s$) / 2;|r$[0] = t$;").sharing("s$"),
    trap("feedback", "T s$, t$ = 0;|s$ = 0;|s$ += B;;;a$[i * n + j] = t$;|t$ = s$;|").sharing("s$ t$"),
    legal("recurrence before", "T s$ = 1;|s$ = (s$ + v$[j]) / 2;|a$[i * n + j] = s$;||").sharing("s$"),
    trap("skipped column", "|if (v$[j] < 20) continue;|||"),
    legal("check that fails", "||if (B == -12345) abort();||"),
    trap("search", "||if (B == 96 && i > 3) { r$[0] = i * n + j; return; }||"),
    legal("boundary before", "|a$[j] = j;|a$[i * n + j] = (a$[(i - 1) * n + j] + B) / 2;||"),
    trap("clamp", "T s$ = 50;||if (B > s$ + 20) s$ = B; if (B + 30 < s$) s$ = B;||r$[0] = s$;"),
    legal("sum in an element", "|r$[1] = 0;|r$[1] += B;|v$[j] = r$[1];|").sharing("r$[1]"),
    trap("partial sum", "T s$ = 0, t$ = 0;||s$ += B;;;if (B == 7) t$ = s$;||r$[0] = t$;"),
    legal("counter in a macro", "long k$ = 0;||a$[NEXT(k$)] = B;||").computing("k$ = RANK"),
    trap("scatter", "||v$[(long)B % 64] = i;||"),
    legal("counter in a function", "ticket = 0;||a$[i * n + j] = next_ticket();||")
        .computing("ticket = RANK"),
    trap("skew sum", "||v$[i + j] = (v$[i + j] + B) / 2;||"),
    legal("condition on indices", "||if ((i + j) % 3) a$[i * n + j] = B;||"),
    trap("counter on indices", "long k$ = 0;||if ((i + j) % 3) a$[i * n + j] = k$++;||"),
    legal("square root", "||a$[i * n + j] = sqrt(B);||"),
    legal("walk along rows", "||a$[j * n + i] = a$[j * n + i] / 2 + 1;||"),
    trap("rows under another name", "T *p$ = c;||a$[j * n + i] = p$[j * n + i] + 1;||"),
    trap("slant along rows", "||a$[j * n + i] = (a$[(j - 1) * n + i + 1] + a$[j * n + i]) / 2 + 1;||"),
    legal("sum along rows", "T s$;|s$ = 0;|s$ += a$[j * n + i];|v$[j] = s$;|").sharing("s$"),
    trap(
        "sum along rows for the next column",
        "T s$, t$ = 0;|s$ = 0;|s$ += a$[j * n + i];;;c[i * n + j] += t$;|t$ = s$;|",
    )
    .sharing("s$ t$"),
    trap(
        "sum along rows that the columns read",
        "T s$;|s$ = 0;|s$ += a$[j * n + i];;;c[i * n + j] += v$[i];|v$[j] = s$;|",
    )
    .sharing("s$"),
    trap("solve with the result after", "T s$;|s$ = v$[j];|s$ += v$[i] / 8 + B;|v$[j + 1] = s$ / 64;|")
        .sharing("s$"),
    trap("solve with the result too soon", "T s$;|s$ = v$[j];|s$ += v$[i] / 8 + B;|v$[j] = s$ / 64;|")
        .sharing("s$"),
    trap("solve with the result too late", "|v$[j] = v$[j] / 2 + 1;|v$[i] = (v$[i] + v$[j] + B) / 3;||"),
    trap(
        "solve with the result before",
        "|v$[j - 1] = v$[j - 1] / 2 + 1;|v$[i] = (v$[i] + v$[j - 1] + B) / 3;||",
    ),
    trap("ragged", "||if (i > v$[j]) break;||"),
];

/// For loops over `i` that follow each other and share `x` and `y`: the first, `|`, what stands between, `|`, and the
/// second. A loop's text starts with its first index and its distance from the end.
pub const NEIGHBOURS: &[(&str, bool, &str)] = &[
    ("same element", true, "0 0 x[i] = x[i] / 2 + y[i];||0 0 y[i] += x[i];"),
    ("last element", false, "0 0 x[i] = x[i] / 2 + y[i];|s = x[m - 1];|0 0 y[i] += x[i] + s;"),
    ("element ahead", true, "1 1 x[i] += y[i] + y[i - 1];||1 1 y[i] += x[i + 1] + x[i];"),
    ("total", false, "0 0 x[i] = x[i] / 2 + y[i];;;s += y[i];||0 0 y[i] = x[i] + s;"),
    ("shifted bounds", true, "1 0 x[i] = x[i] / 2 + y[i];||0 1 y[i] += x[i + 1];"),
    ("boundary", false, "1 1 x[i] = x[i] / 2 + y[i];|x[0] = x[m - 2];|1 1 y[i] += x[i - 1];"),
    ("element behind", true, "1 1 x[i] = (x[i - 1] + y[i]) / 2;||1 1 y[i] += x[i - 1];"),
    ("reversed", false, "0 0 x[i] = x[i] / 2 + y[i];||0 0 y[i] += x[m - 1 - i];"),
    ("constant between", true, "0 0 x[i] = x[i] / 2 + y[i];|s = n % 5;|0 0 y[i] += x[i] + s;"),
    ("changed factor", false, "0 0 x[i] += y[i] + s;|s = n % 5 + 1;|0 0 y[i] += x[i] + s;"),
    ("two sums", true, "0 0 s += x[i] + y[i];||0 0 t += x[i];;;y[i] += 1;"),
    ("last element inside", false, "0 0 x[i] = x[i] / 2 + y[i];||0 0 y[i] += x[i] + x[m - 1];"),
    ("read before it is written", true, "2 2 y[i] = x[i - 2] + x[i + 2];||2 2 x[i] = x[i] / 2 + y[i];"),
    ("first element inside", false, "0 0 y[i] += x[i] + x[0];||0 0 x[i] = x[i] / 2 + y[i] + 1;"),
    ("maximum", false, "0 0 if (x[i] + y[i] > s) s = x[i] + y[i];||0 0 y[i] += s + x[i];"),
    ("call between", false, "0 0 x[i] += y[i] + ticket;|take_ticket();|0 0 y[i] += x[i] + ticket;"),
];
