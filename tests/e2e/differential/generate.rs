//! Makes kernels from a seed.

use super::features::{Feature, NEIGHBOURS, NESTS};
use super::tree::{Formula, Kernel, Statement, counted, line};

/// One kernel in so many has neighbouring loops.
const NEIGHBOURS_ONE_IN: usize = 5;

/// SplitMix64.
struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ mixed >> 31) as usize % bound
    }

    fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive(";;;").map(|own| own.strip_suffix(";;").unwrap_or(own)).filter(|own| !own.is_empty())
}

fn head(random: &mut Random, kind: &str, may_alias: bool, arrays: &[&str]) -> String {
    let attribute = if random.one_in(6) { "INLINE" } else { "APART" };
    let qualifier = if may_alias || random.one_in(2) { "" } else { "restrict " };
    let parameters: Vec<String> = arrays.iter().map(|name| format!("{kind} *{qualifier}{name}")).collect();
    format!("static {attribute} void NAME(long n, {}) {{\ntypedef {kind} T;\n", parameters.join(", "))
}

fn nest(random: &mut Random, first: &'static Feature, kind: &str) -> Kernel {
    let mut features = vec![first];
    // Two features that count tickets would count each other's.
    let mut others = NESTS.iter().filter(|own| own.is_legal && !own.text.contains("ticket")).cycle();
    features.extend(random.one_in(2).then(|| others.nth(random.below(NESTS.len())).unwrap()));
    let needs_box = features.iter().any(|own| own.formula.contains("RANK"));
    let (low, high) = [("1", "n - 1"), ("j", "n - 1"), ("1", "j + 1")][if needs_box
        || !first.name.starts_with("solve") && !random.one_in(5)
    {
        0
    } else {
        1 + random.below(2)
    }];
    let alias = first.is_legal.then(|| random.below(12)).filter(|alias| *alias < 3);
    let mut kernel = Kernel {
        features: features
            .iter()
            .map(|own| own.name)
            .chain((low, high).ne(&("1", "n - 1")).then_some("triangle"))
            .collect(),
        is_legal: first.is_legal && alias.is_none(),
        head: head(random, kind, alias.is_some(), &["b", "c", "a0", "a1", "v0", "v1", "r0", "r1"]),
        ..Kernel::default()
    };
    let mut parts: [Vec<Statement>; 3] =
        [Vec::new(), vec![line("c[i * n + j] = b[i * n + j] + 1;")], Vec::new()];
    for (number, feature) in features.iter().enumerate() {
        let own = |text: &str| {
            let text = text
                .replace('$', &number.to_string())
                .replace("RANK", "((j - 1) * (n - 2) + i - 1)")
                .replace("FIRST", low);
            text.replace('B', "b[i * n + j]")
        };
        let text = own(feature.text);
        let [declared, before, body, after, last] = text.split('|').collect::<Vec<_>>()[..] else {
            panic!("{text}")
        };
        for (part, text) in parts.iter_mut().zip([before, body, after]) {
            part.extend(lines(text).map(|text| {
                text.strip_prefix("each ")
                    .map_or_else(|| line(text), |text| counted("i", low, high, vec![line(text)]))
            }));
        }
        (kernel.head, kernel.tail) = (kernel.head + declared + "\n", kernel.tail + last + "\n");
        kernel.shared.extend(own(feature.shared).split_whitespace().map(String::from));
        kernel.formulas.extend(own(feature.formula).split_once(" = ").map(|(variable, value)| Formula {
            variable: variable.into(),
            value: value.into(),
            reads_memory: value.contains('['),
        }));
    }
    let [before, body, after] = parts;
    kernel.body =
        vec![counted("j", "1", "n - 1", [before, vec![counted("i", low, high, body)], after].concat())];
    let data = |row: usize, offset: &str| format!("{kind}_data[{row}] + {offset}");
    let rest =
        [data(2, "0"), data(3, "0"), data(4, "0"), data(4, "999"), data(5, "0"), data(5, "9")].join(", ");
    let call = |size: &str, out: String| format!("{size}, {}, {out}, {rest}", data(0, "200"));
    kernel.calls = vec![call("size + 4", data(1, "0")), call("size + 8", data(1, "0"))];
    // The output is the input, a row lower and a column to the left.
    let in_place = |size: &str| call(size, data(0, &format!("199 + {size}")));
    kernel.calls.extend(
        alias.map(|alias| [in_place("size"), in_place("small"), call("size", data(0, "200"))][alias].clone()),
    );
    kernel.features.extend(alias.map(|alias| ["overlap", "small overlap", "in place"][alias]));
    kernel
}

fn neighbours(
    random: &mut Random,
    &(name, is_legal, text): &(&'static str, bool, &str),
    kind: &str,
) -> Kernel {
    let statements = |(place, part): (usize, &str)| match part.splitn(3, ' ').collect::<Vec<_>>()[..] {
        [first, short, body] if place != 1 => {
            vec![counted("i", first, &format!("m - {short}"), lines(body).map(line).collect())]
        }
        _ => lines(part).map(line).collect(),
    };
    let overlaps = is_legal && random.one_in(8);
    let call = |size: &str, y: &str| format!("{size}, {kind}_data[0] + 9, {kind}_data{y}, {kind}_data[5]");
    let mut calls = vec![call("size + 14", "[1]"); 3];
    calls.extend(overlaps.then(|| call("small", "[0] + 8")));
    Kernel {
        features: [name].into_iter().chain(overlaps.then_some("small overlap")).collect(),
        is_legal: is_legal && !overlaps,
        head: head(random, kind, overlaps, &["x", "y", "r"]) + "long m = n * n;\nT s = 0, t = 0;\n",
        tail: "r[0] = s;\nr[1] = t;\n".into(),
        body: text.split('|').enumerate().flat_map(statements).collect(),
        calls,
        ..Kernel::default()
    }
}

/// Successive numbers go through all the features.
pub fn kernel(number: usize) -> Kernel {
    let mut random = Random(number as u64);
    let (kind, earlier) = (["wide", "narrow", "real"][random.below(3)], number / NEIGHBOURS_ONE_IN);
    let kernel = match number % NEIGHBOURS_ONE_IN {
        0 => neighbours(&mut random, &NEIGHBOURS[earlier % NEIGHBOURS.len()], kind),
        _ => nest(&mut random, &NESTS[(number - earlier - 1) % NESTS.len()], kind),
    };
    Kernel { name: format!("k{number}"), tail: kernel.tail + "}\n", ..kernel }
}
