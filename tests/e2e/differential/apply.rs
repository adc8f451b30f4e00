//! Follows a finding's steps to the letter, on the generator's own tree.

use serde_json::Value;

use super::tree::{Kernel, Loop, Statement, counted, line};

fn list<T>(step: &Value, key: &str, read: impl Fn(&Value) -> Option<T>) -> Vec<T> {
    step[key].as_array().unwrap().iter().map(|value| read(value).unwrap()).collect()
}

/// Without debug information, loops go by their depth.
fn loops(step: &Value) -> Vec<String> {
    list(step, "loops", |name| Some(name.as_str()?.replace("#1", "j").replace("#2", "i")))
}

/// The statements around the hot inner loop, as the steps leave them.
struct Nest {
    outer: Loop,
    inner: Loop,
    /// Those that still stand before and after the inner loop, and those that were moved out.
    beside: [Vec<Statement>; 2],
    moved: [Vec<Statement>; 2],
    /// Those that stay in the new outer loop.
    on_diagonal: [Vec<Statement>; 2],
    expanded: Vec<String>,
    computed: Vec<String>,
    /// The loops that replace the two, outermost first, each with an empty body.
    order: Vec<Loop>,
}

impl Nest {
    /// `hot_line` lies in the inner loop to take, if it is known. Else `is_last` says that it is the last.
    fn of(kernel: &Kernel, hot_line: Option<u64>, is_last: bool) -> Option<Self> {
        let [Statement::Loop(outer)] = &kernel.body[..] else { return None };
        let is_hot = |own: &Statement| match (own, hot_line) {
            (Statement::Loop(inner), Some(line)) => inner.line == line || own.lines().contains(&line),
            (Statement::Loop(inner), None) => inner.body.len() > 1,
            _ => false,
        };
        let place = outer.body.iter().position(is_hot).or(outer
            .body
            .iter()
            .rposition(|own| matches!(own, Statement::Loop(inner) if inner.body.len() > 1)));
        let last = outer.body.iter().rposition(|own| matches!(own, Statement::Loop(_)));
        let place = last.filter(|_| is_last && hot_line.is_none()).or(place);
        let place = place.or(outer.body.iter().position(|own| matches!(own, Statement::Loop(_))))?;
        let Statement::Loop(inner) = outer.body[place].clone() else { return None };
        let whole =
            |own: &Loop| Loop { first: "1".into(), end: "n - 1".into(), body: Vec::new(), ..own.clone() };
        Some(Self {
            beside: [outer.body[..place].into(), outer.body[place + 1..].into()],
            order: vec![whole(outer), whole(&inner)],
            outer: outer.clone(),
            inner,
            moved: Default::default(),
            on_diagonal: Default::default(),
            expanded: Vec::new(),
            computed: Vec::new(),
        })
    }

    fn compute(&mut self, kernel: &Kernel, step: &Value) {
        let is_meant = |variable: &str, reads_memory: bool| match step["variable"].as_str() {
            Some(name) => name == variable,
            None => reads_memory == step["change"].as_str().unwrap().starts_with("read "),
        };
        for formula in kernel.formulas.iter().filter(|own| is_meant(&own.variable, own.reads_memory)) {
            let assignment = format!("{} = ", formula.variable);
            self.beside[0]
                .retain(|own| !matches!(own, Statement::Line(own) if own.text.starts_with(&assignment)));
            self.inner.body.insert(0, line(format!("{assignment}{};", formula.value)));
            self.computed.push(formula.variable.clone());
        }
    }

    fn take(&mut self, kernel: &Kernel, step: &Value) -> Option<()> {
        let (lines, amounts, names) =
            (list(step, "lines", Value::as_u64), list(step, "amounts", Value::as_i64), loops(step));
        let named = |name: &String| self.order.iter().find(|own| own.variable == *name).cloned();
        match step["kind"].as_str()? {
            "compute-index" => self.compute(kernel, step),
            "expand-scalar" => {
                let all = step["variable"].as_str().map_or(kernel.shared.clone(), |name| vec![name.into()]);
                self.expanded.extend(all.into_iter().filter(|name| !self.computed.contains(name)));
            }
            "distribute" if !names.is_empty() => {
                let is_named = |own: &mut Statement| own.lines().iter().all(|line| lines.contains(line));
                let body = self.inner.body.extract_if(.., is_named).collect();
                let place = if amounts[0] > 0 { 0 } else { self.moved[0].len() };
                self.moved[usize::from(amounts[0] > 0)]
                    .insert(place, Statement::Loop(Loop { body, ..self.inner.clone() }));
            }
            "distribute" if amounts.len() == 1 => {
                let side = usize::from(amounts[0] > 0);
                let is_named = |own: &mut Statement| {
                    lines.is_empty() || own.lines().iter().all(|line| lines.contains(line))
                };
                self.moved[side].extend(self.beside[side].extract_if(.., is_named));
            }
            "shift" => {
                let side = usize::from(amounts[0] > 0);
                let is_named = |own: &mut Statement| own.lines().iter().all(|line| lines.contains(line));
                self.on_diagonal[side].extend(self.beside[side].extract_if(.., is_named));
            }
            "interchange" if names.len() > 1 => {
                self.order = names.iter().map(named).collect::<Option<_>>()?
            }
            "tile" | "unroll" => {
                let (mut tiles, mut points) = (Vec::new(), Vec::new());
                for (own, length) in names.iter().map(named).zip(amounts.into_iter().map(Some).chain([None]))
                {
                    let (own, corner) = (own.clone()?, format!("{}0", own?.variable));
                    let end = length.map_or(own.end.clone(), |length| format!("{corner} + {length}"));
                    tiles.extend(length.map(|step| Loop { variable: corner.clone(), step, ..own.clone() }));
                    points.push(if length.is_some() { Loop { first: corner, end, ..own } } else { own });
                }
                points.rotate_left(usize::from(step["kind"] == "unroll"));
                self.order = [tiles, points].concat();
            }
            _ => return None,
        }
        Some(())
    }

    /// An expanded scalar is fetched from its array before some statements, and put back after them.
    fn with_arrays(&self, statements: &[Statement], fetches: bool) -> Vec<Statement> {
        let copy = |(number, name): (usize, &String), out: bool| {
            let (to, from) = if out {
                (format!("&spilled[{number}][j]"), format!("&{name}"))
            } else {
                (format!("&{name}"), format!("&spilled[{number}][j]"))
            };
            line(format!("memcpy({to}, {from}, sizeof {name});"))
        };
        let all = || self.expanded.iter().enumerate();
        all()
            .filter(|_| fetches)
            .map(|own| copy(own, false))
            .chain(statements.iter().cloned())
            .chain(all().map(|own| copy(own, true)))
            .collect()
    }

    fn finish(self) -> Option<Vec<Statement>> {
        self.beside.iter().all(Vec::is_empty).then_some(())?;
        let Loop { first, end, .. } = &self.inner;
        let guarded = [
            vec![line(format!("if (j < n - 1 && i >= {first} && i < {end}) {{"))],
            self.with_arrays(&self.inner.body, true),
            vec![line("}")],
        ];
        let mut nest = self
            .order
            .iter()
            .rev()
            .fold(guarded.concat(), |body, own| vec![Statement::Loop(Loop { body, ..own.clone() })]);
        if let [Statement::Loop(outer)] = &mut nest[..] {
            let [ahead, behind] = [(0, first.clone()), (1, format!("{end} - 1"))].map(|(side, index)| {
                let own = self.with_arrays(&self.on_diagonal[side], side == 1);
                let body = [vec![line(format!("if (i == {index}) {{"))], own, vec![line("}")]].concat();
                Vec::from_iter(
                    (!self.on_diagonal[side].is_empty())
                        .then(|| Statement::Loop(Loop { body, ..self.outer.clone() })),
                )
            });
            outer.body = [ahead, std::mem::take(&mut outer.body), behind].concat();
        }
        let [before, after] = [0, 1].map(|side| {
            Statement::Loop(Loop {
                body: self.with_arrays(&self.moved[side], side == 1),
                ..self.outer.clone()
            })
        });
        Some([vec![before], nest, vec![after]].concat())
    }
}

fn fused(body: &[Statement], steps: &[Value]) -> Option<Vec<Statement>> {
    if let [Statement::Loop(outer)] = body {
        return Some(vec![Statement::Loop(Loop { body: fused(&outer.body, steps)?, ..outer.clone() })]);
    }
    let named = list(steps.iter().find(|step| step["kind"] == "fuse")?, "lines", Value::as_u64);
    let is_named = |own: &Statement| matches!(own, Statement::Loop(own) if named.is_empty() || named.contains(&own.line));
    let (start, end) = (body.iter().position(is_named)?, body.iter().rposition(is_named)?);
    let (loops, mut between): (Vec<Statement>, Vec<Statement>) =
        body[start..=end].iter().cloned().partition(is_named);
    let loops = Vec::from_iter(
        loops.iter().filter_map(|own| if let Statement::Loop(own) = own { Some(own) } else { None }),
    );
    let (first, mut ahead, mut delays) = (loops[0], Vec::new(), vec!["0".to_owned(); loops.len()]);
    for step in steps {
        let (lines, amounts) = (list(step, "lines", Value::as_u64), list(step, "amounts", Value::as_i64));
        let late = loops.iter().position(|own| lines.contains(&own.line)).unwrap_or(loops.len() - 1);
        match step["kind"].as_str()? {
            "distribute" => ahead
                .extend(between.extract_if(.., |own| lines.is_empty() || lines.contains(&own.lines()[0]))),
            "shift" if step["change"].as_str()?.contains("whatever their indices") => {
                delays[late] = format!("{} + {} - {}", amounts[0], first.first, loops[late].first)
            }
            "shift" => delays[late] = amounts[0].to_string(),
            _ => {}
        }
    }
    let guarded = |own: &Loop, delay: &str| {
        [
            vec![line(format!("{{ long i = at - ({delay}); if (i >= {} && i < {}) {{", own.first, own.end))],
            own.body.clone(),
            vec![line("} }")],
        ]
        .concat()
    };
    // Without lines, the step also gives the first loop its own copy of a scalar.
    let (mut earlier, is_general) =
        (guarded(first, "0"), steps[0]["kind"] == "distribute" && steps[0]["lines"] == serde_json::json!([]));
    // It also puts what uses that loop's results after the last.
    let is_set = |name: &str| {
        first
            .body
            .iter()
            .any(|own| matches!(own, Statement::Line(own) if own.text.starts_with(&format!("{name} "))))
    };
    let uses_result = |own: &mut Statement| {
        let Statement::Line(own) = own else { return false };
        own.text.split_once(" = ").is_some_and(|(_, value)| is_set(value.trim_end_matches(';')))
    };
    let behind = Vec::from_iter(ahead.extract_if(.., |own| is_general && uses_result(own)));
    if is_general
        && ahead.iter().any(|own| matches!(own, Statement::Line(own) if own.text.starts_with("s = ")))
    {
        ahead.insert(0, line("T own_s = s;"));
        earlier = [vec![line("{ T s = own_s;")], earlier, vec![line("own_s = s; }")]].concat();
    }
    earlier.extend(loops.iter().zip(&delays).skip(1).flat_map(|(own, delay)| guarded(own, delay)));
    ahead.push(counted("at", "-9", "n * n + 19", earlier));
    between.is_empty().then(|| [&body[..start], &ahead, &behind, &body[end + 1..]].concat())
}

/// The statements of the inner loop go to the loops that the step gives their stores, or else to the first.
fn distributed(kernel: &Kernel, nest: Nest, step: &Value) -> Vec<Statement> {
    let parts: Vec<(u64, i64)> =
        list(step, "lines", Value::as_u64).into_iter().zip(list(step, "amounts", Value::as_i64)).collect();
    let part_of =
        |own: &Statement| parts.iter().find(|(line, _)| own.lines().contains(line)).map(|(_, part)| *part);
    let own_loop = |part: i64| {
        let body = nest
            .inner
            .body
            .iter()
            .filter(|own| part_of(own).is_none_or(|own| own == part))
            .cloned()
            .collect();
        Statement::Loop(Loop { body, ..nest.inner.clone() })
    };
    let loops = (0..=parts.iter().map(|(_, part)| *part).max().unwrap_or(0)).map(own_loop).collect();
    let Statement::Loop(outer) = &kernel.body[0] else { unreachable!() };
    vec![Statement::Loop(Loop {
        body: [nest.beside[0].clone(), loops, nest.beside[1].clone()].concat(),
        ..outer.clone()
    })]
}

/// Whether a finding's change can alter the order of anything.
pub fn reorders(finding: &Value) -> bool {
    let last = &finding["steps"][finding["steps"].as_array().unwrap().len() - 1];
    ["interchange", "tile", "fuse", "distribute"].iter().any(|kind| finding["kind"] == *kind)
        || finding["kind"] == "unroll" && loops(last).len() == 2
}

/// `None` if the steps do not lead to a program, as when they leave a statement between loops that change places.
/// `all` are the kernel's findings, whose addresses tell sibling loops apart where there are no lines.
pub fn applied(kernel: &Kernel, finding: &Value, all: &[&Value]) -> Option<Kernel> {
    let steps = finding["steps"].as_array()?;
    let body = if finding["kind"] == "fuse" {
        fused(&kernel.body, steps)?
    } else {
        let is_earlier = |own: &&Value| {
            own["kind"] == finding["kind"]
                && own["instruction_address"].as_str() < finding["instruction_address"].as_str()
        };
        let mut nest = Nest::of(kernel, finding["line"].as_u64(), all.iter().any(is_earlier))?;
        let (last, earlier) = steps.split_last()?;
        if finding["kind"] == "distribute" {
            earlier.iter().for_each(|step| nest.compute(kernel, step));
            distributed(kernel, nest, last)
        } else {
            steps.iter().try_for_each(|step| nest.take(kernel, step))?;
            nest.finish()?
        }
    };
    Some(Kernel { body, ..kernel.clone() })
}
