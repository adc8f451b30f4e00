//! What this machine can do at best: memory bandwidth, latency and arithmetic.

use std::hint::black_box;
use std::sync::Barrier;
use std::time::Instant;

use procfs::{Current, Meminfo};
use serde::{Deserialize, Serialize};
use stridescope_cache::CacheSpec;
use stridescope_store::facts::Machine;

/// The best of these counts, as in STREAM.
const TRIALS: usize = 4;
/// STREAM's rule is that each array has four times the last cache's size.
const CACHE_MULTIPLE: u64 = 4;
const ARRAY_BYTES: std::ops::RangeInclusive<u64> = 32 << 20..=512 << 20;
/// Many short trials, so that some escape the machine's other work.
const CHASE_STEPS: usize = 1 << 13;
const CHASE_TRIALS: usize = 128;
const ARITHMETIC_ROUNDS: usize = 1 << 22;
/// Independent sums: enough to fill two pipelines of five stages, and few enough for 16 registers.
const CHAINS: usize = 12;
/// A multiplication and an exclusive or, on every x86-64 core of the last fifteen years.
const CHAIN_CYCLES: usize = 4;
const SCALAR: f64 = 3.0;
/// A trial of a small working set goes over it until it has read this much.
const TRIAL_BYTES: usize = 1 << 27;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Microbenchmarks {
    /// Of each of STREAM's three arrays.
    pub array_bytes: u64,
    /// With one thread, and then with all.
    pub bandwidth: Vec<Bandwidth>,
    pub latency: Vec<Latency>,
    pub arithmetic: Vec<Peak>,
}

/// In bytes a second.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Bandwidth {
    pub threads: u32,
    pub copy: f64,
    pub scale: f64,
    pub add: f64,
    pub triad: f64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Latency {
    pub bytes: u64,
    pub nanoseconds: f64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Peak {
    pub threads: u32,
    pub instructions: String,
    /// Double-precision operations a second.
    pub flops: f64,
}

fn cache_bytes() -> Vec<u64> {
    CacheSpec::of_host().iter().flat_map(CacheSpec::levels).map(|level| level.size_bytes).collect()
}

fn array_bytes() -> u64 {
    let available = Meminfo::current().ok().and_then(|memory| memory.mem_available);
    let wanted = CACHE_MULTIPLE * cache_bytes().last().unwrap_or(&0);
    wanted.clamp(*ARRAY_BYTES.start(), *ARRAY_BYTES.end()).min(available.map_or(u64::MAX, |free| free / 8))
}

/// What a trace stores: the figures that its verdicts and gains need.
pub(crate) fn limits() -> Machine {
    let (sizes, threads) = (cache_bytes(), crate::runner::processors());
    // Well beyond the level before, and well within a share of this one.
    let in_level = |[before, own]: &[u64; 2]| triad(1, (own / 2).min(8 * before));
    // The three arrays together are as large as each of STREAM's.
    let (memory_bytes, [seconds]) =
        (array_bytes().max(3 * ARRAY_BYTES.start()), best_seconds(1, || (), [count_cycles]));
    let cycles_per_second = (CHAIN_CYCLES * ARITHMETIC_ROUNDS) as f64 / seconds;
    Machine {
        cycles_per_second,
        flops: peak(1).flops,
        cache_bandwidths: sizes.array_windows().map(in_level).collect(),
        memory_bandwidth: triad(1, memory_bytes),
        shared_memory_bandwidth: triad(threads, memory_bytes),
        threads,
        prices: sizes
            .get(1)
            .and_then(|second| super::prices::measure(cycles_per_second, *second, memory_bytes)),
    }
}

pub(crate) fn measure() -> Microbenchmarks {
    let array_bytes = array_bytes();
    let mut counts = vec![1, crate::runner::processors()];
    counts.dedup();
    let sizes = (12..).map(|power| 1u64 << power).take_while(|bytes| *bytes <= array_bytes);
    Microbenchmarks {
        array_bytes,
        bandwidth: counts.iter().map(|threads| bandwidth(*threads, array_bytes as usize / 8)).collect(),
        latency: sizes.map(|bytes| Latency { bytes, nanoseconds: latency(bytes as usize) }).collect(),
        arithmetic: counts.iter().map(|threads| peak(*threads)).collect(),
    }
}

/// The shortest time of each step, when all threads do it together on the state that each has made.
fn best_seconds<S, const N: usize>(
    threads: u32,
    make: impl Fn() -> S + Sync,
    steps: [fn(&mut S); N],
) -> [f64; N] {
    let barrier = Barrier::new(threads as usize);
    let work = || {
        let mut state = make();
        let mut timed = |step: fn(&mut S)| {
            barrier.wait();
            let started = Instant::now();
            step(black_box(&mut state));
            (started, Instant::now())
        };
        [(); TRIALS].map(|()| steps.map(&mut timed))
    };
    let spans: Vec<_> = std::thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| worker.join()).collect()
    });
    std::array::from_fn(|step| {
        let seconds = |trial: usize| {
            let (starts, ends) =
                (spans.iter().map(|all| all[trial][step].0), spans.iter().map(|all| all[trial][step].1));
            Some((ends.max()? - starts.min()?).as_secs_f64())
        };
        (0..TRIALS).filter_map(seconds).fold(f64::MAX, f64::min)
    })
}

/// STREAM's four kernels, counted as it counts them: 16 or 24 bytes an element.
fn bandwidth(threads: u32, elements: usize) -> Bandwidth {
    let each = elements / threads as usize;
    let kernels: [fn(&mut [Vec<f64>; 3]); 4] = [
        // Adding zero keeps the compiler from calling memcpy, whose stores bypass the cache.
        |[a, _, c]| c.iter_mut().zip(&*a).for_each(|(c, a)| *c = a + 0.0),
        |[_, b, c]| b.iter_mut().zip(&*c).for_each(|(b, c)| *b = SCALAR * c),
        |[a, b, c]| c.iter_mut().zip(a.iter().zip(&*b)).for_each(|(c, (a, b))| *c = a + b),
        triad_pass,
    ];
    let [copy, scale, add, triad] =
        best_seconds(threads, || [1.0, 2.0, 0.5].map(|value| vec![value; each]), kernels)
            .map(|seconds| (each * threads as usize) as f64 / seconds);
    Bandwidth { threads, copy: 16.0 * copy, scale: 16.0 * scale, add: 24.0 * add, triad: 24.0 * triad }
}

fn triad_pass([a, b, c]: &mut [Vec<f64>; 3]) {
    a.iter_mut().zip(b.iter().zip(&*c)).for_each(|(a, (b, c))| *a = b + SCALAR * c)
}

/// In bytes a second, where the three arrays of all the threads have `bytes` together.
fn triad(threads: u32, bytes: u64) -> f64 {
    let each = (bytes as usize / 24 / threads as usize).max(1);
    let passes = TRIAL_BYTES.div_ceil(24 * each * threads as usize);
    let make = || (passes, [1.0, 2.0, 0.5].map(|value| vec![value; each]));
    let [seconds] =
        best_seconds(threads, make, [|(passes, all)| (0..*passes).for_each(|_| triad_pass(black_box(all)))]);
    (24 * each * threads as usize * passes) as f64 / seconds
}

/// One chain of results, which takes `CHAIN_CYCLES` for each round.
fn count_cycles((): &mut ()) {
    let [factor, mask] = black_box([3u64, 5]);
    black_box((0..ARITHMETIC_ROUNDS).fold(factor, |value, _| value.wrapping_mul(factor) ^ mask));
}

/// Follows one random cycle through the cache lines of `bytes`, so that no load can start early.
fn latency(bytes: usize) -> f64 {
    #[repr(align(64))]
    struct Line(usize);
    let mut lines: Vec<Line> = (0..bytes / size_of::<Line>()).map(Line).collect();
    // Sattolo's shuffle, which leaves a single cycle.
    let mut random = 1u64;
    for index in (1..lines.len()).rev() {
        random = random.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        lines.swap(index, (random >> 33) as usize % index);
    }
    let mut at = 0;
    let trial = |_| {
        let started = Instant::now();
        at = black_box((0..CHASE_STEPS).fold(at, |at, _| lines[at].0));
        started.elapsed().as_secs_f64() * 1e9 / CHASE_STEPS as f64
    };
    (0..CHASE_TRIALS).map(trial).fold(f64::MAX, f64::min)
}

/// `CHAINS` sums that do not wait for one another.
macro_rules! multiply_adds {
    ($splat:expr, $multiply_add:expr) => {{
        let (factor, term) = ($splat(black_box(0.999)), $splat(black_box(0.001)));
        let mut sums = black_box([$splat(1.5); CHAINS]);
        for _ in 0..ARITHMETIC_ROUNDS {
            for sum in &mut sums {
                *sum = $multiply_add(*sum, factor, term);
            }
        }
        // A copy, so that the loop's own sums need no place in memory.
        black_box({ sums });
    }};
}

/// The name of the instructions, their lanes, and a loop of them.
type Arithmetic = (&'static str, usize, fn(&mut ()));

#[cfg(target_arch = "x86_64")]
fn widest_arithmetic() -> Arithmetic {
    use std::arch::x86_64::*;
    macro_rules! kernel {
        ($name:ident, $feature:literal, $splat:ident, $multiply_add:expr) => {
            #[target_feature(enable = $feature)]
            fn $name() {
                multiply_adds!($splat, $multiply_add)
            }
        };
    }
    kernel!(avx512, "avx512f", _mm512_set1_pd, _mm512_fmadd_pd);
    kernel!(avx, "fma", _mm256_set1_pd, _mm256_fmadd_pd);
    kernel!(sse, "sse2", _mm_set1_pd, |sum, factor, term| _mm_add_pd(_mm_mul_pd(sum, factor), term));
    // SAFETY: each kernel is chosen only where the processor has its instructions; all have SSE2.
    match () {
        () if is_x86_feature_detected!("avx512f") => ("AVX-512", 8, |()| unsafe { avx512() }),
        () if is_x86_feature_detected!("fma") => ("AVX with FMA", 4, |()| unsafe { avx() }),
        () => ("SSE2", 2, |()| unsafe { sse() }),
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn widest_arithmetic() -> Arithmetic {
    fn multiply_add(sum: [f64; 2], factor: [f64; 2], term: [f64; 2]) -> [f64; 2] {
        [0, 1].map(|lane| sum[lane].mul_add(factor[lane], term[lane]))
    }
    ("128-bit FMA", 2, |()| multiply_adds!(|value: f64| [value; 2], multiply_add))
}

fn peak(threads: u32) -> Peak {
    let (instructions, lanes, kernel) = widest_arithmetic();
    let [seconds] = best_seconds(threads, || (), [kernel]);
    let operations = (2 * lanes * CHAINS * ARITHMETIC_ROUNDS) as f64 * f64::from(threads);
    Peak { threads, instructions: instructions.into(), flops: operations / seconds }
}
