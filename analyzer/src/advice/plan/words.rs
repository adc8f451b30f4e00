//! Says a plan in the user's own names.

use std::collections::BTreeSet;

use stridescope_store::facts::file_name;

use super::{Height, Nest, Part, Plan, Side, Split, Step};
use crate::advice::edit::{Edit, Kind};
use crate::advice::occurrence::{Occurrence, Program};
use crate::place::short_name;

const MAX_LISTED_FIELDS: usize = 6;

/// The kernels that a plan is about, and their nest before it.
#[derive(Clone, Copy)]
pub(crate) struct Wording<'a> {
    pub(crate) kernels: &'a [&'a Occurrence<'a>],
    pub(crate) nest: &'a Nest,
}

pub(crate) fn listed(fields: &[String]) -> String {
    let more = fields.len().saturating_sub(MAX_LISTED_FIELDS);
    fields[..fields.len() - more].join(", ")
        + &if more > 0 { format!(" and {more} more") } else { String::new() }
}

/// `line 12`, or `lines 3 to 5, 9`.
fn line_ranges(lines: &[u32]) -> String {
    let range = |run: &[u32]| {
        if let [first, .., last] = run { format!("{first} to {last}") } else { run[0].to_string() }
    };
    let ranges: Vec<String> = lines.chunk_by(|a, b| a + 1 == *b).map(range).collect();
    format!("line{} {}", if lines.len() > 1 { "s" } else { "" }, ranges.join(", "))
}

fn iterations(count: i64) -> String {
    format!("{count} iteration{}", if count == 1 { "" } else { "s" })
}

impl Wording<'_> {
    fn own(&self) -> &Occurrence<'_> {
        self.kernels[0]
    }

    fn loops(&self, heights: impl IntoIterator<Item = Height>) -> String {
        heights
            .into_iter()
            .map(|height| self.own().name(height).to_string())
            .collect::<Vec<_>>()
            .join(" and ")
    }

    fn short(&self, heights: impl IntoIterator<Item = Height>) -> Vec<String> {
        heights.into_iter().map(|height| self.own().name(height).short()).collect()
    }

    /// `heat.c:14` for the outermost loop of a kernel that a plan edits, with its call where that tells it from the others.
    pub(crate) fn loop_place(&self, kernel: usize, height: Height) -> String {
        let (name, call) = (self.kernels[kernel].name(height), self.kernels[kernel].call(height));
        let Some((file, place)) = name.file.as_deref().zip(name.file_and_line()) else {
            return format!("{:#x}", name.header_address);
        };
        let call = call.filter(|_| self.spans_calls(height)).and_then(|at| at.file.as_deref().zip(at.line));
        let via = call.map(|(caller, line)| match caller == file {
            true => format!(" via line {line}"),
            false => format!(" via {}:{line}", file_name(caller)),
        });
        place + &via.unwrap_or_default()
    }

    /// Those that hold the kernels' loops, in the order of their first use.
    pub(crate) fn functions(&self, height: Height) -> Vec<&str> {
        let mut names: Vec<&str> = Vec::new();
        for name in self.kernels.iter().filter_map(|own| own.name(height).function.as_deref()) {
            let name = name.trim_end_matches("::{{closure}}");
            names.extend((!names.contains(&name)).then_some(name));
        }
        names
    }

    fn spans_calls(&self, height: Height) -> bool {
        self.kernels.iter().any(|own| own.call(height) != self.own().call(height))
    }

    /// The stores of a part, by their sites.
    pub(super) fn stores<'p>(&'p self, part: &'p Part) -> impl Iterator<Item = usize> + 'p {
        let stores =
            self.nest.body().references.iter().filter(|own| own.writes && part.sites.contains(&own.site));
        stores.map(|own| own.site)
    }

    fn place(&self, site: usize) -> String {
        let (facts, own) = (self.own().program.facts, &self.own().program.facts.sites[site]);
        short_name(facts, own.location, own.instruction_address)
    }

    /// What to do, in a few words.
    pub(crate) fn headline(&self, plan: &Plan) -> String {
        match plan.main_step() {
            Step::Interchange { .. } if plan.split_sites().is_some() => {
                format!("split the body, and make {} the innermost loop of one part", self.loops([1]))
            }
            Step::Interchange { order } if order.contains(&0) => {
                format!("make {} the innermost loop", self.loops(order.last().copied()))
            }
            Step::Interchange { order } => {
                format!("move {} outside {}", self.loops([order[0]]), self.loops(order.iter().max().copied()))
            }
            Step::MoveInward { height, .. } => {
                format!("make {} the innermost loop of all that it holds", self.loops([*height]))
            }
            Step::Tile { lengths } => {
                format!("tile {} by {}", self.loops(lengths.iter().map(|own| own.0)), sizes(lengths))
            }
            Step::Distribute { parts } => format!("split {} into {} loops", self.loops([0]), parts.len()),
            Step::Fuse { starts } => format!("merge these {} loops into one", starts.len()),
            Step::Pad(all) => format!(
                "lengthen each row of {} by {} bytes",
                self.own().program.facts.arrays[all[0].array].name,
                all[0].added_bytes
            ),
            Step::SplitRecord(Split { record: Some((name, hot)), .. }) => {
                format!("move {} out of `{name}`, into arrays of their own", listed(hot))
            }
            Step::SplitRecord(Split { is_hot, .. }) => {
                format!(
                    "keep the {} bytes used of each {} in an array of their own",
                    is_hot.iter().filter(|own| **own).count(),
                    is_hot.len()
                )
            }
            Step::Transpose(table) => {
                format!("store {} the other way round", self.own().program.facts.arrays[table.array].name)
            }
            Step::Hoist { sites, .. } => {
                let Program { facts, source, .. } = self.own().program;
                let array = source.variable_of(facts, &facts.sites[sites[0]]);
                let value = array.map_or("this value".into(), |name| format!("the element of `{name}`"));
                format!("keep {value} in a local variable during {}", self.loops([0]))
            }
            Step::Unswitch { .. } => format!("test this condition once, outside {}", self.loops([0])),
            Step::Unroll { .. } => {
                let (code, leaf) = (self.own().code, self.own().loop_at(self.own().level(0)));
                let is_packed = |at: usize| {
                    code.instructions[at].arithmetic().is_some_and(|own| own.vector_bytes.is_some())
                };
                format!(
                    "unroll {}{}",
                    if code.executed_in(leaf).any(is_packed) { "" } else { "or vectorize " },
                    self.loops([0])
                )
            }
            other => self.sentence(plan, other),
        }
    }

    /// For the list of alternatives.
    pub(crate) fn label(&self, plan: &Plan) -> String {
        match plan.main_step() {
            Step::Interchange { .. } if plan.split_sites().is_some() => "split, and turn one part".into(),
            Step::Interchange { order } => format!("order {}", self.order(plan, order)[1]),
            Step::MoveInward { height, .. } => format!("{} innermost throughout", self.short([*height])[0]),
            Step::Tile { lengths } => format!("tile {}", sizes(lengths)),
            Step::Distribute { parts } => format!("split into {} loops", parts.len()),
            Step::Pad(all) => format!("pad rows by {} bytes", all[0].added_bytes),
            Step::SplitRecord(_) => "split the record".into(),
            _ => self.headline(plan),
        }
    }

    /// The old and the new order, of all the loops that do more than repeat.
    pub(crate) fn order(&self, plan: &Plan, order: &[Height]) -> [String; 2] {
        let old = (0..=plan.outermost().max(self.own().kernel.innermost() - self.own().kernel.top())).rev();
        let mut moved = order.iter().copied();
        let new = old
            .clone()
            .filter_map(|height| if order.contains(&height) { moved.next() } else { Some(height) });
        [self.short(old.clone()).join(", "), self.short(new).join(", ")]
    }

    fn outermost_loop(&self, plan: &Plan) -> String {
        let own = self.own().name(plan.outermost());
        own.line.map_or_else(|| own.to_string(), |line| format!("the loop of line {line}"))
    }

    /// What to mind when loops change places.
    fn cautions(&self, plan: &Plan) -> String {
        let (outer, top) = (plan.outermost(), self.own().level(plan.outermost()));
        let bounds = (!self.nest.body().is_rectangular_from(top)).then(|| {
            let last = self.own().written(top).map_or(", and each variable ends as it does now", |_| "");
            format!("; rewrite their bounds so that the same iterations run{last}")
        });
        let has_directive = |height: &Height| {
            self.own().name(*height).source.as_ref().is_some_and(|own| own.own().has_directive)
        };
        let directive = (0..=outer).rfind(has_directive).map(|height| {
            let is_parallel =
                self.is_parallel(outer) && !plan.steps.iter().any(|step| step.kind() == Kind::ExpandScalar);
            match is_parallel {
                true => "; keep the OpenMP directive on the outermost loop, with every index private".into(),
                false => format!(
                    "; each OpenMP thread must keep its own range of {}, and make the change within that",
                    self.loops([height])
                ),
            }
        });
        bounds.into_iter().chain(directive).collect::<Vec<String>>().concat()
    }

    fn sentence(&self, plan: &Plan, step: &Step) -> String {
        let word = |side: &Side| if *side == Side::Before { "before" } else { "after" };
        // The loops around that one stay around the new one too.
        let beside = |side: &Side| format!("directly {} {}", word(side), self.outermost_loop(plan));
        match step {
            Step::ComputeIndex { variable: Some(name) } => {
                format!("compute `{name}` from the loop variables wherever it is used")
            }
            Step::ComputeIndex { variable: None } => {
                "compute any running index, pointer or counter from the loop variables, wherever it is used"
                    .into()
            }
            Step::Sink { variable: Some(name), .. } => format!("compute `{name}` inside the innermost loop"),
            Step::Sink { variable: None, .. } => {
                "read inside the innermost loop any element that is read just before it".into()
            }
            Step::ExpandScalar { variable: Some(name), over } => {
                let fastest = over.last().filter(|_| over.len() > 1).map(|own| self.loops([*own]));
                let fastest = fastest.map_or(String::new(), |own| format!(", with {own} as its fastest index"));
                format!("make `{name}` an array over {}{fastest}", self.loops(over.iter().copied()))
            }
            Step::ExpandScalar { variable: None, over } => {
                format!(
                    "make any scalar or small array that passes from one side of the inner loop into it or past it, or out of it, an array over {} that has its value for each iteration",
                    self.short(over.iter().copied()).join(" and ")
                )
            }
            Step::ExpandArray { variable, site, over } => {
                let name = variable.as_ref().map(|name| format!("`{name}`"));
                let name = name.or_else(|| Some(format!("each small array that {} reads", self.place((*site)?)))).unwrap_or_default();
                format!("save a copy of {name} for each iteration of {}, just before its inner loop, and read that copy from there on", self.loops([*over]))
            }
            Step::ExpandBuffer { name, over, block, .. } => {
                let within = block.map(|count| format!(" within a block of {count}")).unwrap_or_default();
                format!("give {name} a further index, its fastest, for the iteration of {}{within}; each copy starts as the array does now", self.loops([*over]))
            }
            Step::MoveInward { height, block } => {
                let own = self.loops([*height]);
                let outside = match block {
                    Some(count) => format!("let {own} step over blocks of {count} iterations"),
                    None => format!("take {own} away"),
                };
                format!(
                    "{outside}, and put a loop over {} around each run of statements that it holds, inside all other loops; a scalar that passes from one such loop to another, or through an inner loop, becomes an array over them{}",
                    if block.is_some() { "the block" } else { "its iterations" },
                    self.cautions(plan)
                )
            }
            Step::Separate { band: None, lines, .. } if lines.is_empty() => {
                "give each loop its own copy of any local or global scalar, with the value that it has there, and move anything else between the loops ahead of the first, or after the last if it uses their results"
                    .into()
            }
            Step::Separate { band: None, lines, .. } => {
                format!("move {} ahead of the first loop", line_ranges(lines))
            }
            Step::Separate { side, lines, .. } if lines.is_empty() => {
                format!(
                    "move any statement {} an inner loop into a loop of its own, {}",
                    word(side),
                    beside(side)
                )
            }
            Step::Separate { side, lines, .. } => {
                let whose = if lines.len() > 1 { "their" } else { "its" };
                format!("move {} into a loop of {whose} own, {}", line_ranges(lines), beside(side))
            }
            Step::KeepOnDiagonal { side, lines } => {
                let (end, which) = if *side == Side::Before { ("start", "first") } else { ("end", "last") };
                format!(
                    "keep {} in the new outer loop: for each {outer}, run that at the {end} of the iteration of {inner} that is its {which}, or {} if it has none",
                    line_ranges(lines),
                    beside(if *side == Side::Before { &Side::After } else { &Side::Before }),
                    outer = self.loops([1]),
                    inner = self.loops([0])
                )
            }
            Step::SplitOff { side, lines, .. } => format!(
                "move {} into a copy of {}, in their present order, {}",
                line_ranges(lines),
                self.loops([1, 0]),
                beside(side)
            ),
            Step::Interchange { order } if order.len() == 2 => {
                format!("interchange {}{}", self.loops([order[1], order[0]]), self.cautions(plan))
            }
            Step::Interchange { order } => {
                let [old, new] = self.order(plan, order);
                format!("reorder the loops from {old} to {new}{}", self.cautions(plan))
            }
            Step::Tile { lengths } => {
                let inside = self.short(lengths.iter().map(|own| own.0)).join(", ");
                format!(
                    "step over tiles of {} iterations outside, and run {inside} within each tile{}",
                    sizes(lengths),
                    self.cautions(plan)
                )
            }
            Step::UnrollAndJam { factor } => {
                format!("unroll {} by {factor} and jam the copies into {}", self.loops([1]), self.loops([0]))
            }
            Step::Distribute { parts } => {
                let describe = |part: &Part| {
                    let mut places: Vec<String> = self.stores(part).map(|site| self.place(site)).collect();
                    places.dedup();
                    format!("one for the stores at {}", places.join(", "))
                };
                format!(
                    "{}, in this order: {}",
                    self.headline(plan),
                    parts.iter().map(describe).collect::<Vec<_>>().join("; ")
                )
            }
            Step::Shift { kernel, iterations: count, by_first } => {
                let own = self.loop_place(*kernel, plan.outermost());
                match (by_first, count) {
                    (true, 0) => format!(
                        "start the loop at {own} with the first loop, whatever their indices, and let both cover elements at one pace"
                    ),
                    (true, _) => format!(
                        "start the loop at {own} {} after the first loop, whatever their indices, and let both cover elements at one pace",
                        iterations(*count)
                    ),
                    (false, _) => format!("delay the loop at {own} by {}", iterations(*count)),
                }
            }
            Step::Fuse { starts } => {
                let places: Vec<String> =
                    (0..starts.len()).map(|kernel| self.loop_place(kernel, plan.outermost())).collect();
                format!(
                    "merge the loops at {}, in this order, each body within its own bounds{}",
                    places.join(", "),
                    if plan.outermost() > 0 { "; and the loops inside them too" } else { "" }
                )
            }
            Step::Pad(all) => {
                let arrays: Vec<&str> =
                    all.iter().map(|own| &*self.own().program.facts.arrays[own.array].name).collect();
                format!(
                    "lengthen each row of {} by {} bytes, in the allocation and in every index, with a flat one split into its row and column",
                    arrays.join(" and "),
                    all[0].added_bytes
                )
            }
            Step::SplitRecord(_) => {
                self.headline(plan) + ", also where whole records are set, copied, sorted or saved"
            }
            Step::Transpose(table) => format!(
                "{}, as {} rows of {} elements: swap its two indices wherever it is used",
                self.headline(plan),
                table.columns,
                table.rows
            ),
            Step::Hoist { sites, .. } => {
                let places = BTreeSet::from_iter(sites.iter().map(|site| self.place(*site)));
                let (what, how) = if places.len() > 1 { ("access at fixed addresses", "local variables") } else { ("accesses at a fixed address", "a local variable") };
                format!("keep what {} {what} in {how} during {}", listed(&Vec::from_iter(places)), self.loops([0]))
            }
            Step::Unswitch { branches } => {
                format!(
                    "test the condition at {} once, and write a copy of {} for each outcome",
                    self.own().code.place(branches[0]),
                    self.loops([0])
                )
            }
            Step::Unroll { .. } => self.headline(plan),
            Step::Contract { array, variable, iterations: count, has_rows } => {
                let own = &self.own().program.facts.arrays[*array].name;
                let (name, unit) = (variable.as_ref().map_or(own.clone(), |name| format!("`{name}`")), if *has_rows { "row" } else { "element" });
                match count {
                    1 => format!("shrink {name} to the one {unit} that is being written"),
                    _ => format!("shrink {name} to its latest {count} {unit}s, and take each {unit}'s number modulo {count}"),
                }
            }
            Step::Remedy(remedy) => remedy.edit().change,
        }
    }

    /// Loops can change places, or be merged, only within one function.
    pub(crate) fn inlining(&self, plan: &Plan) -> Option<String> {
        if let Step::Fuse { .. } = plan.main_step() {
            let names =
                Vec::from_iter(self.functions(plan.outermost()).iter().map(|name| format!("`{name}`")));
            return (names.len() > 1 || !names.is_empty() && self.spans_calls(plan.outermost()))
                .then(|| format!("make one function of these calls of {}, and ", names.join(" and ")));
        }
        let (own, band) = (self.own(), plan.band()?);
        let frame =
            |height: Height| own.code.header(own.loop_at(own.level(height))).map(|at| own.code.frame(at));
        let is_apart = |height: &Height| match own
            .name(*height)
            .source
            .as_ref()
            .zip(own.name(height + 1).source.as_ref())
        {
            Some((inner, outer)) => !inner.is_in_function_of(outer),
            None => frame(*height) != frame(height + 1),
        };
        let name = |height: Height| {
            own.name(height).function.as_ref().map_or("the callee".into(), |name| format!("`{name}`"))
        };
        let callees: Vec<String> = (band.inner..band.outer).rev().filter(is_apart).map(name).collect();
        (!callees.is_empty())
            .then(|| format!("write out {} in place of its call, and ", callees.join(" and ")))
    }

    pub(crate) fn edits(&self, plan: &Plan) -> Vec<Edit> {
        let facts = self.own().program.facts;
        let edit = |step: &Step| {
            let mut edit = Edit::new(step.kind(), self.sentence(plan, step));
            match step {
                Step::ComputeIndex { variable } | Step::Sink { variable, .. } => {
                    edit.variable.clone_from(variable)
                }
                Step::ExpandScalar { variable, over } => {
                    (edit.variable, edit.loops) = (variable.clone(), self.short(over.iter().copied()))
                }
                Step::MoveInward { height, block } => {
                    (edit.loops, edit.amounts) = (self.short([*height]), Vec::from_iter(*block))
                }
                Step::ExpandArray { variable, over, .. } | Step::ExpandBuffer { variable, over, .. } => {
                    (edit.variable, edit.loops) = (variable.clone(), self.short([*over]))
                }
                Step::Separate { side, lines, .. } | Step::SplitOff { side, lines, .. } => {
                    if let Step::SplitOff { .. } = step {
                        edit.loops = self.short([1, 0]);
                    }
                    (edit.lines, edit.amounts) =
                        (lines.clone(), vec![if *side == Side::Before { -1 } else { 1 }]);
                }
                Step::KeepOnDiagonal { side, lines } => {
                    (edit.loops, edit.lines) = (self.short([1, 0]), lines.clone());
                    edit.amounts = vec![if *side == Side::Before { -1 } else { 1 }];
                }
                Step::Interchange { order } => edit.loops = self.short(order.iter().copied()),
                Step::Tile { lengths } => {
                    (edit.loops, edit.amounts) = (
                        self.short(lengths.iter().map(|own| own.0)),
                        lengths.iter().map(|own| own.1).collect(),
                    )
                }
                Step::UnrollAndJam { factor } => {
                    (edit.loops, edit.amounts) = (self.short([1, 0]), vec![*factor])
                }
                Step::Unroll { factor } => (edit.loops, edit.amounts) = (self.short([0]), vec![*factor]),
                Step::Distribute { parts } => {
                    let line = |site: usize| facts.location_of(&facts.sites[site])?.line;
                    let stores = parts.iter().zip(0..).flat_map(|(part, number)| {
                        self.stores(part).filter_map(line).map(move |line| (line, number))
                    });
                    (edit.lines, edit.amounts) = stores.unzip();
                }
                Step::Shift { kernel, iterations, .. } => {
                    (edit.lines, edit.amounts) = (
                        Vec::from_iter(self.kernels[*kernel].name(plan.outermost()).line),
                        vec![*iterations],
                    );
                }
                Step::Fuse { .. } => {
                    edit.loops = self.short((0..=plan.outermost()).rev());
                    edit.lines =
                        self.kernels.iter().filter_map(|own| own.name(plan.outermost()).line).collect();
                }
                Step::Pad(all) => edit.amounts = vec![all[0].added_bytes],
                Step::Contract { variable, iterations, .. } => {
                    (edit.variable, edit.amounts) = (variable.clone(), vec![*iterations])
                }
                Step::Remedy(remedy) => edit = remedy.edit(),
                Step::SplitRecord(_) | Step::Transpose(_) | Step::Hoist { .. } | Step::Unswitch { .. } => {}
            }
            edit
        };
        let mut edits: Vec<Edit> = plan.steps.iter().map(edit).collect();
        edits[0].change.insert_str(0, &self.inlining(plan).unwrap_or_default());
        edits
    }
}

fn sizes(lengths: &[(Height, i64)]) -> String {
    lengths.iter().map(|(_, length)| length.to_string()).collect::<Vec<_>>().join(" x ")
}
