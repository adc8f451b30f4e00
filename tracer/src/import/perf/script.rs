//! The text of `perf script`.

use super::sample_line::{self, SampleLine};
use super::{Event, side_band};
use crate::import::context::Context;
use crate::import::lines::lines_of;
use crate::import::{Format, ImportError, Input, Lines};
use crate::store::Database;

pub(in crate::import) const FORMAT: Format = Format { name: "perf-script", score, read };

const SIDE_BAND: &str = "PERF_RECORD_";
/// perf prints one access that Arm's SPE sampled under each of these that applies.
const SPE_EVENTS: [&str; 9] = [
    "l1d-miss",
    "l1d-access",
    "llc-miss",
    "llc-access",
    "tlb-miss",
    "tlb-access",
    "remote-access",
    "memory",
    "instructions",
];

/// `5.000001: 250000 cycles:`, which a call chain follows.
fn is_bare_sample(line: &str) -> bool {
    line.ends_with(':') && sample_line::parse(&format!("{line} 0")).is_some()
}

fn score(head: &[u8]) -> usize {
    let is_perfs =
        |line: &str| line.contains(SIDE_BAND) || sample_line::parse(line).is_some() || is_bare_sample(line);
    lines_of(head).filter(|line| is_perfs(&String::from_utf8_lossy(line))).count()
}

/// Tells the first line of an SPE access from its repeats.
#[derive(Default)]
struct Repeats {
    access: (Option<u64>, Option<u32>, u64, u64),
    /// A bit for each event that it has been printed under.
    events: u16,
}

impl Repeats {
    fn is_repeat(&mut self, SampleLine { sample, event, .. }: &SampleLine) -> bool {
        let Some(index) = SPE_EVENTS.iter().position(|name| event.split(':').next() == Some(name)) else {
            return false;
        };
        let access = (sample.time, sample.tid, sample.instruction_address, sample.data_address);
        let is_repeat =
            std::mem::replace(&mut self.access, access) == access && self.events & 1 << index == 0;
        self.events = 1 << index | if is_repeat { self.events } else { 0 };
        is_repeat
    }
}

/// What the lines so far have had. One that has less was cut or wrapped, and would be misread.
#[derive(Default)]
struct Shapes {
    fewest_fields: Option<usize>,
    /// The last line's event, if that line had a data source.
    event_with_source: Option<String>,
}

impl Shapes {
    fn is_whole(&mut self, line: &SampleLine, may_be_cut: bool) -> bool {
        let (is_same_event, has_source) =
            (self.event_with_source.as_deref() == Some(line.event), line.sample.data_source != 0);
        if Some(line.whole_fields) < self.fewest_fields && (may_be_cut || is_same_event) {
            return false;
        }
        self.fewest_fields = Some(line.whole_fields.min(self.fewest_fields.unwrap_or(usize::MAX)));
        if !is_same_event {
            self.event_with_source = has_source.then(|| line.event.into());
        }
        true
    }
}

pub(crate) fn for_each_event(lines: &mut Lines, mut take: impl FnMut(Event)) -> Result<(), ImportError> {
    let (mut repeats, mut shapes) = (Repeats::default(), Shapes::default());
    while let Some(line) = lines.next()? {
        let mut text = String::from_utf8_lossy(line.text);
        // Text that was pasted from a web page or a mail has these for its padding.
        if !text.is_ascii() {
            text = text.replace('\u{a0}', " ").into();
        }
        if let Some(event) = text.split_once(SIDE_BAND).and_then(|(_, event)| side_band::event(event)) {
            take(event);
        } else if text.starts_with('#') || text.starts_with('\t') && sample_line::is_frame(&text) {
            // The header, and call chains.
        } else if let Some(parsed) = sample_line::parse(&text)
            && parsed.has_address
            && shapes.is_whole(&parsed, line.may_be_cut)
        {
            if !repeats.is_repeat(&parsed) {
                take(Event::Sample(parsed.sample));
            }
        } else {
            lines.skip();
        }
    }
    Ok(())
}

fn read(input: Input, database: Database, context: &mut Context) -> Result<(), ImportError> {
    super::store(input.name.clone(), database, context, |session, recorder, run| {
        let mut lines = input.into_lines();
        for_each_event(&mut lines, |event| session.take(event, recorder))?;
        lines.report_to(run);
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use crate::facts::ServedBy;
    use crate::import::testing::{accesses, check_format, data_source_of, imported};
    use crate::pass::sampled::Access;

    proptest! {
        #![proptest_config(crate::seeded(32))]

        #[test]
        fn listings_read_back_however_they_are_saved_or_damaged(mut accesses in accesses(), is_default: bool, seed: u64) {
            let line = |access: &mut Access| {
                access.size_bytes = None;
                let Access { instruction_address: ip, data_address, .. } = *access;
                let (tid, time, weight) = (access.thread.unwrap(), access.time.unwrap(), access.latency_cycles.unwrap());
                let fields = format!(
                    "cpu/mem-loads,ldlat=30/P: {data_address:16x}{:16x} |OP LOAD|LVL L1 hit|SNP None|TLB N/A|LCK No|BLK  N/A{weight:16}",
                    data_source_of(access)
                );
                match is_default {
                    true => format!("         my prog {tid:5} [001] 9.{:06}:  10009 {fields}{:16} {ip:16x} f+0x4 (/no/a)", time / 1000, 0),
                    false => format!("    7/{tid:<5} 9.{time:09}: {fields} {ip:16x}"),
                }
            };
            let lines: Vec<String> = accesses.iter_mut().map(line).collect();
            check_format("", &lines, "", &accesses, seed);
        }
    }

    fn line(time: &str, event: &str, address: u64, source: u64) -> String {
        format!(
            "7/7 {time}: {event}: {address:16x}{source:16x} |OP x|SNP N/A|LCK No{:16}{:17x}\n",
            9, 0x40_1000
        )
    }

    #[test]
    fn an_arm_access_is_one_row_however_many_lines_it_has() {
        let access = ["l1d-miss", "l1d-access", "tlb-access", "memory"]
            .map(|event| line("1.000001", event, 0x5000_0000, 0x8800_0182));
        let (_, rows) = imported(access.concat().repeat(2).as_bytes()).unwrap();
        assert_eq!(rows.iter().map(|row| row.served_by).collect::<Vec<_>>(), [Some(ServedBy::BeyondL1); 2]);
    }

    #[test]
    fn amd_operations_without_an_access_are_left_out_and_times_are_put_in_order() {
        let samples = [
            ("1.000005", 0x5000_0000, 0x4908_0142),
            ("1.000006", 0, 0x1e_0508_0021),
            ("1.000002", 0x6000_0000, 0x5108_0242),
        ];
        let text = samples.map(|(time, address, source)| line(time, "ibs_op//", address, source)).concat();
        let (run, rows) = imported(text.as_bytes()).unwrap();
        let rows: Vec<_> = rows.iter().map(|row| (row.time.unwrap(), row.served_by.unwrap())).collect();
        assert_eq!(rows, [(0, ServedBy::FillBuffer), (3000, ServedBy::L1)]);
        assert!(run.cache.is_none());
    }
}
