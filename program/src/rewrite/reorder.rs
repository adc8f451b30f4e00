//! Takes the steps that change the order of one nest's iterations.

use super::band::Band;
use super::bounds::{constraints, is_rectangular, pruned};
use super::control::Control;
use super::expand::{Storage, expand, save};
use super::jam::jam;
use super::openmp::Directive;
use super::order::{Order, strips};
use super::recipe::{Recipe, Step};
use super::region::Region;
use super::scope::Scope;
use super::sink::{compute, declare_where_used};
use super::source::{Declined, edited};
use super::tokens::is_directive;
use super::tree::{Head, Item, jumps};

/// The iterations of a parallel loop that a thread takes at once. Short enough to leave work for many threads, and
/// long enough to use whole lines.
const STRIP_LENGTH: i64 = 64;

/// The steps that gain. A level is a loop's place in the band, from the outside.
struct Main {
    levels: Vec<usize>,
    tiles: Vec<(usize, i64)>,
    factor: Option<i64>,
}

impl Main {
    fn of(recipe: &Recipe, count: usize) -> Self {
        let mut own = Self { levels: (0..count).collect(), tiles: Vec::new(), factor: None };
        for step in &recipe.steps {
            match step {
                Step::Interchange { levels } => own.levels.clone_from(levels),
                Step::Tile { lengths } => own.tiles.clone_from(lengths),
                Step::UnrollAndJam { factor } => own.factor = Some(*factor),
                _ => {}
            }
        }
        own
    }
}

fn check(band: &Band) -> Result<(), Declined> {
    let between = band.items().filter(|(section, _)| *section != band.innermost());
    if let Some((_, own)) = between.clone().find(|(_, own)| jumps(std::slice::from_ref(own), band.dialect)) {
        return Err(format!("line {} can skip the rest of its iteration", own.first_line()));
    }
    for (level, control) in band.controls.iter().enumerate() {
        // A loop beside it may have the same variable.
        let is_apart = |section: usize, name: &String| {
            band.depth_of(section) < level && control.bound_names.contains(name)
        };
        let uses = band.items().flat_map(|(section, own)| {
            own.uses().iter().filter(move |each| each.is_scalar() && !is_apart(section, &each.name))
        });
        if let Some(each) =
            { uses }.find(|each| each.writes() && band.dialect.mentions(&control.text, &each.name))
        {
            return Err(format!(
                "the header at line {} uses `{}`, which the nest changes",
                control.line, each.name
            ));
        }
    }
    Ok(())
}

/// Whether the directive holds for the new outermost loop, which is then the only one.
fn can_stay(directive: &Directive, band: &Band, main: &Main, is_parallel: bool) -> bool {
    let shared = if main.tiles.is_empty() { band.controls.len() } else { main.tiles.len() };
    let is_same = main.levels[0] == 0 && directive.depth() == 1;
    let is_box = is_rectangular(&band.controls);
    let has_plain_headers = band.controls.iter().all(|own| own.bounds.is_some() && (is_box || own.is_signed));
    band.is_perfect()
        && main.factor.is_none()
        && has_plain_headers
        && (is_same || is_parallel && (directive.depth() == 1 || is_box && directive.depth() <= shared))
}

/// Limits the outermost loop to one strip, and gives the loop over the strips.
fn strip_mine(scope: &mut Scope, band: &mut Band) -> Result<Control, Declined> {
    let own = &band.controls[0];
    let (outer, inside) = strips(scope, own, own.counted()?.clone(), STRIP_LENGTH)?;
    let all = [inside.into(), constraints(own)].concat();
    band.controls[0] = own.over(pruned(own, all, &constraints(&outer), own.counted()?.step));
    Ok(outer)
}

fn prepare(scope: &mut Scope, band: &mut Band, recipe: &Recipe, main: &Main) -> Result<Storage, Declined> {
    let computed = recipe
        .steps
        .iter()
        .filter_map(|own| if let Step::Compute(name) = own { Some(&**name) } else { None });
    let mut storage =
        Storage { setup: compute(scope, band, &Vec::from_iter(computed))?, ..Storage::default() };
    for step in &recipe.steps {
        match step {
            Step::Expand(name) => expand(scope, band, name, &main.levels, &mut storage)?,
            Step::Save(name) => save(scope, band, name, &mut storage)?,
            _ => {}
        }
    }
    declare_where_used(band).map(|()| storage)
}

fn in_order(band: &Band, order: &Order) -> Vec<Item> {
    let (outer, inner) = order.loops.split_at(order.tiles_at);
    let around = outer.iter().map(|(own, _)| own).chain(&order.tiles).rev();
    let items =
        around.fold(band.rebuilt(inner, band.body().into()), |body, own| vec![Item::in_loop(own, body)]);
    match &order.conditions[..] {
        [] => items,
        all => vec![Item::around(Head::If(band.controls[0].all_of(all)), items)],
    }
}

/// Gives the whole file.
pub(super) fn reorder(scope: &mut Scope, mut region: Region, recipe: &Recipe) -> Result<String, Declined> {
    let (source, mut top) = (scope.source, region.nests().remove(0));
    // What was said above the nest stays above all that it becomes.
    let above = top.take_comments();
    let mut band = Band::of(top)?;
    let mut main = Main::of(recipe, band.controls.len());
    check(&band)?;
    let is_split = recipe.steps.iter().any(|own| matches!(own, Step::SplitOff { .. }));
    let mut directive = region.directive.clone();
    let strip =
        match directive.as_ref().filter(|own| is_split || !can_stay(own, &band, &main, recipe.is_parallel)) {
            Some(own) if own.depth() > 1 => {
                return Err("its OpenMP directive collapses loops that could not stay so".into());
            }
            Some(_) => Some(strip_mine(scope, &mut band)?),
            None => None,
        };
    // A strip is a tile already, and the iterations of a parallel loop may run in any order.
    main.tiles.retain(|(level, _)| *level > 0 || strip.is_none());
    let is_plain = band.is_perfect() && matches!(recipe.steps[..], [Step::Interchange { .. }]);
    let Storage { declarations, setup, cleanup } = prepare(scope, &mut band, recipe, &main)?;
    let mut apart = [Vec::new(), Vec::new()];
    for step in &recipe.steps {
        if let Step::SplitOff { lines, is_after } = step {
            apart[usize::from(*is_after)] = band.split_off(lines)?;
        }
    }
    let order = Order::of(scope, &band.controls, &main.levels, &main.tiles)?;
    if is_plain && directive.is_none() && order.conditions.is_empty() && band.can_swap_remarks() {
        return Ok(edited(source.text, band.swapped(&order.loops)));
    }
    let nest = main.factor.map_or_else(|| Ok(in_order(&band, &order)), |factor| jam(scope, &band, factor))?;
    let [ahead, behind] = apart;
    let nest = [ahead, nest, behind].concat();
    let mut items =
        [setup, Vec::from_iter(band.beside(false)), nest, Vec::from_iter(band.beside(true)), cleanup]
            .concat();
    if !declarations.is_empty() && source.of(scope.function).lines().any(is_directive) {
        let local = declarations.iter().map(|(kind, name)| Item::line(format!("{kind} :: {name}")));
        items = vec![Item::around(Head::Block, local.chain(items).collect())];
    } else {
        declarations.iter().for_each(|(kind, name)| scope.declare(kind, name));
    }
    if let Some(directive) = &mut directive {
        let outer = match strip {
            Some(own) => Item::in_loop(&own, items),
            None if items.len() == 1 && order.conditions.is_empty() => items.remove(0),
            None => return Err("its OpenMP directive would have to cover more than a loop".into()),
        };
        let shared = band.controls[..directive.depth()].iter().filter(|own| own.declared.is_none());
        shared
            .filter(|own| own.dialect.is_c_family())
            .for_each(|own| directive.make_private(source, &own.variable));
        let gone = scope.needs.unused.iter().filter(|name| !outer.mentions(band.dialect, name));
        gone.for_each(|name| directive.forget(source, name));
        items = directive.on(outer);
    }
    Ok(region.replaced(source, above.into_iter().chain(items).collect()))
}
