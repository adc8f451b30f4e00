//! Skips iterations of a loop.
//!
//! A variable is affine if three iterations in a row add the same to it, by linear operations only. A leap moves those
//! on, and loses the others. It ends before any comparison of affine values could come out otherwise, so it misses neither
//! the loop's exit nor a special case.

use super::{Machine, Note, Place, Value};

/// A crossing that is further off is none.
const MAX_ITERATIONS: u64 = 1 << 36;
/// A variable with a longer step wraps around, so no comparison of it can be foreseen.
const MAX_STEP: u64 = 1 << 47;

/// The variables as an iteration ends, and its comparisons. Both are sorted, and `None` where they are not linear.
struct State {
    variables: Vec<(Place, Option<u64>)>,
    comparisons: Vec<(usize, Option<[i64; 2]>)>,
}

/// Follows one run of a loop.
pub struct Watch {
    /// Where the machine's notes of the last two iterations start. A loop that is tested at the top ends with one that
    /// does nothing else.
    notes: [usize; 2],
    /// When the present iteration began.
    pub began_at: u32,
    states: Vec<State>,
}

pub struct Leap {
    /// `None` for a variable that is lost.
    pub(super) steps: Vec<(Place, Option<u64>)>,
    /// The next iterations that all decide as the last did. `None` if no comparison is heading for a change.
    pub room: Option<u64>,
}

fn found<K: Ord, V: Copy>(all: &[(K, Option<V>)], key: &K) -> Option<V> {
    all[all.binary_search_by(|(own, _)| own.cmp(key)).ok()?].1
}

fn step([first, second, third]: [u64; 3]) -> Option<u64> {
    Some(third.wrapping_sub(second)).filter(|step| *step == second.wrapping_sub(first))
}

/// How many more of a sequence have the sign of its last.
fn until_crossing(values: [i64; 3]) -> Option<u64> {
    let (last, step) = (values[2], step(values.map(i64::cast_unsigned))?.cast_signed());
    (step != 0 && last.signum() != step.signum())
        .then(|| last.unsigned_abs().div_ceil(step.unsigned_abs()).saturating_sub(1))
        .filter(|count| *count < MAX_ITERATIONS)
}

/// Sorted, with the last of each key.
fn latest<K: Ord, V>(mut all: Vec<(K, V)>) -> Vec<(K, V)> {
    all.reverse();
    all.sort_by(|a, b| a.0.cmp(&b.0));
    all.dedup_by(|a, b| a.0 == b.0);
    all
}

impl Watch {
    pub fn new(machine: &Machine) -> Self {
        Self { notes: [machine.notes.len(); 2], began_at: machine.clock, states: Vec::new() }
    }

    fn state(&self, machine: &mut Machine) -> State {
        let linear = |value: Value| value.bits().filter(|_| !value.is_bent_since(self.began_at));
        let (mut places, mut comparisons) = (Vec::from_iter((0..16).map(Place::Register)), Vec::new());
        for note in &machine.notes[self.notes[1]..] {
            match *note {
                Note::Stored(place) => places.push(place),
                Note::Compared(number, operands) => {
                    let [left, right] = operands.map(|own| linear(own).map(u64::cast_signed));
                    comparisons.push((number, left.zip(right).map(<[i64; 2]>::from)))
                }
            }
        }
        places.sort_unstable();
        places.dedup();
        let variables = places.into_iter().map(|place| (place, linear(machine.get(place)))).collect();
        State { variables, comparisons: latest(comparisons) }
    }

    /// Control is back at the header. If `observes` three times in a row, there is a leap.
    pub fn pass(&mut self, machine: &mut Machine, observes: bool) -> Option<Leap> {
        match observes {
            true => self.states.push(self.state(machine)),
            false => self.states.clear(),
        }
        machine.notes.drain(self.notes[0]..self.notes[1]);
        machine.clock += 1;
        (self.notes[1], self.began_at) = (machine.notes.len(), machine.clock);
        let states = self.states.last_chunk::<3>()?.each_ref();
        let all = states.iter().flat_map(|own| &own.variables).map(|(place, _)| {
            let [first, second, third] = states.map(|own| found(&own.variables, place));
            (
                *place,
                (|| step([first?, second?, third?]))()
                    .filter(|own| own.cast_signed().unsigned_abs() < MAX_STEP),
            )
        });
        let crossing = |(number, _): &(usize, _)| {
            let [first, second, third] = states.map(|own| found(&own.comparisons, number));
            let operands = [first?, second?, third?];
            let distances = operands.map(|[left, right]| left.wrapping_sub(right));
            [distances, operands.map(|[left, _]| left)].into_iter().filter_map(until_crossing).min()
        };
        let leap = Leap {
            steps: latest(all.collect()),
            room: states[2].comparisons.iter().filter_map(crossing).min(),
        };
        self.states.drain(..self.states.len() - 2);
        Some(leap)
    }

    /// After a leap, what was observed is no longer in a row.
    pub fn restart(&mut self) {
        self.states.clear();
    }
}

impl Leap {
    /// At the header. `depth` marks the values that are lost.
    pub fn take(&self, machine: &mut Machine, iterations: u64, depth: usize) {
        // Variables may overlap, so all are read first.
        let moved = |&(place, step): &(Place, Option<u64>)| {
            let now = machine.get(place);
            let value = step.map(|step| now.map(|raw| raw.wrapping_add(step.wrapping_mul(iterations))));
            (place, value.unwrap_or(now.bent_from(Value::lost_at(depth).bent_at)))
        };
        let all = Vec::from_iter(self.steps.iter().filter(|(_, step)| *step != Some(0)).map(moved));
        all.into_iter().for_each(|(place, value)| machine.set(place, value));
    }
}
