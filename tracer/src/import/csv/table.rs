//! A CSV file's header, and its rows as accesses.

use super::cells::{self, COLUMNS, Cells, Column, MAIN_COLUMNS, is_same_name};
use crate::import::words::hex;
use crate::pass::sampled::Access;

const DELIMITERS: &[u8] = b",;\t|";

#[derive(Default)]
pub(super) struct Table {
    pub(super) delimiter: u8,
    /// What each position holds.
    columns: Vec<Option<Column>>,
    main_columns: usize,
    repeated: Option<Column>,
    /// The first name in the header that means nothing here.
    unknown: Option<String>,
    /// Whether addresses without `0x` are hexadecimal.
    pub(super) is_bare_hex: bool,
}

#[derive(Default)]
pub(super) struct Row {
    pub(super) access: Access,
    pub(super) is_in_nanoseconds: bool,
    /// How many cells it has, up to the last that is not empty.
    pub(super) extent: usize,
}

pub(super) enum Rejected {
    Blank,
    /// A title, a total, or a program's output.
    Foreign,
    /// Meant as a row; the sentence has the cause and the cure.
    Invalid(String),
}

fn shown(cell: &[u8]) -> String {
    String::from_utf8_lossy(cell).chars().filter(|c| !c.is_control()).take(40).collect()
}

impl Table {
    /// Two known names make a line the header, if they are the data address and any other, or main ones.
    pub(super) fn with_header(line: &[u8]) -> Option<Self> {
        let tables = DELIMITERS.iter().map(|delimiter| Self::with_delimiter(line, *delimiter));
        tables
            .filter(|table| {
                table.main_columns >= 2
                    || table.has(Column::DataAddress) && table.columns.iter().flatten().count() >= 2
            })
            .min_by_key(|table| table.missing().count())
    }

    fn with_delimiter(line: &[u8], delimiter: u8) -> Self {
        let mut header = Cells::new(delimiter);
        let cells: Vec<&[u8]> = header.split(line).iter().collect();
        let mut table = Self { delimiter, columns: vec![None; cells.len()], ..Self::default() };
        for (column, names) in COLUMNS.iter().filter(|_| cells.len() > 1) {
            let positions =
                |name| (0..cells.len()).filter(|at| is_same_name(cells[*at], name)).collect::<Vec<_>>();
            if let Some(found) = names.iter().copied().map(positions).find(|found| !found.is_empty()) {
                table.columns[found[0]] = Some(*column);
                table.repeated = (found.len() > 1).then_some(*column).or(table.repeated);
            }
        }
        let mut unknown =
            cells.iter().zip(&table.columns).filter(|(cell, column)| !cell.is_empty() && column.is_none());
        table.main_columns = MAIN_COLUMNS - table.missing().count();
        table.unknown = unknown.next().map(|(cell, _)| shown(cell));
        table
    }

    pub(super) fn has(&self, column: Column) -> bool {
        self.columns.contains(&Some(column))
    }

    pub(super) fn missing(&self) -> impl Iterator<Item = Column> {
        COLUMNS[..MAIN_COLUMNS].iter().map(|(column, _)| *column).filter(|column| !self.has(*column))
    }

    /// What is wrong with the header.
    pub(super) fn problem(&self) -> Option<String> {
        if let Some(column) = self.repeated {
            return Some(format!("two columns are called {}; rename one", column.name()));
        }
        (!self.has(Column::DataAddress))
            .then(|| "the header lacks data_address; give one column that name".into())
    }

    /// An ignored column may be a missing one under another name.
    pub(super) fn warning(&self) -> Option<String> {
        let missing: Vec<&str> = self.missing().map(Column::name).collect();
        let unknown = self.unknown.as_ref().filter(|_| !missing.is_empty())?;
        Some(format!(
            "the column `{unknown}` is ignored; if it holds the {}, give it that name",
            missing.join(" or ")
        ))
    }

    pub(super) fn shows_bare_hex(&self, line: &Cells) -> bool {
        let is_address = |column| matches!(column, Some(Column::InstructionAddress | Column::DataAddress));
        let cells = || line.iter().zip(self.columns.iter().copied());
        let fits = |(cell, column): (&[u8], _)| match column {
            Some(Column::Time) => cells::whole::<i64>(cell).is_some(),
            Some(Column::DataAddress) => hex(cell).is_some(),
            _ => true,
        };
        cells().any(|(_, column)| column == Some(Column::DataAddress))
            && cells().all(fits)
            && cells().any(|(cell, column)| is_address(column) && cells::is_bare_hex(cell))
    }

    fn read_cell(&self, column: Column, cell: &[u8], row: &mut Row) -> Option<()> {
        let access = &mut row.access;
        match column {
            Column::Time => access.time = Some(cells::whole::<i64>(cell)?.try_into().ok()?),
            Column::InstructionAddress => {
                access.instruction_address = cells::address(cell, self.is_bare_hex)?
            }
            Column::DataAddress => access.data_address = cells::address(cell, self.is_bare_hex)?,
            Column::AccessType => access.access_type = Some(cells::access_type(cell)?),
            Column::Size => access.size_bytes = Some(cells::whole(cell)?),
            Column::Thread => access.thread = Some(cells::whole(cell)?),
            Column::Process => access.pid = cells::whole(cell)?,
            Column::Latency => access.latency_cycles = Some(cells::whole(cell)?).filter(|cycles| *cycles > 0),
            Column::ServedBy => access.served_by = Some(cells::served_by(cell)?),
            Column::TimeUnit => {
                row.is_in_nanoseconds = is_same_name(cell, "nanoseconds") || is_same_name(cell, "ns");
                (row.is_in_nanoseconds || is_same_name(cell, "accesses")).then_some(())?;
            }
        }
        Some(())
    }

    fn complaint(&self, column: Column, cell: &[u8]) -> String {
        let is_address = matches!(column, Column::InstructionAddress | Column::DataAddress);
        let cause = match column {
            _ if cells::is_scientific(cell) && column != Column::AccessType => {
                "has lost digits to scientific notation; export it again without a spreadsheet, or with the column as text"
            }
            _ if is_address && !self.is_bare_hex && cells::is_bare_hex(cell) => {
                "is hexadecimal, but earlier addresses were read as decimal; write 0x before each"
            }
            _ if is_address => "is not an address; write it like 0x7ffc1000, or as a plain decimal number",
            Column::AccessType => "is not an access type; write load, store or modify (or R, W, L, S or M)",
            Column::ServedBy => "is not a level; write L1, LFB, L2, L3 or RAM, or leave it empty",
            Column::TimeUnit => "is not a unit; write accesses or nanoseconds",
            _ => "is not a whole number from 0 up; write plain digits",
        };
        format!("the {} `{}` {cause}", column.name(), shown(cell))
    }

    /// Whether a row's only fault could be that its last cell was cut short.
    pub(super) fn fails_only_at_end(&self, line: &Cells) -> bool {
        let cells: Vec<&[u8]> = line.iter().collect();
        let Some((last, earlier)) = cells.split_last() else { return false };
        let is_sound = |(cell, column): (&&[u8], &Option<Column>)| {
            cells::is_blank(cell)
                || column.is_none_or(|column| self.read_cell(column, cell, &mut Row::default()).is_some())
        };
        cells.len() <= self.columns.len()
            && !cells::is_scientific(last)
            && earlier.iter().zip(&self.columns).all(is_sound)
    }

    pub(super) fn row(&self, line: &Cells) -> Result<Row, Rejected> {
        let mut row = Row { access: Access { pid: 1, ..Access::default() }, ..Row::default() };
        let (mut main, mut valid, mut problem) = (0, 0, None);
        for (position, cell) in line.iter().enumerate() {
            if !cell.is_empty() {
                row.extent = position + 1;
            }
            let Some(column) = self.columns.get(position) else {
                if !cell.is_empty() {
                    problem.get_or_insert_with(|| {
                        "it has more cells than the header; quote those that hold the separator".into()
                    });
                }
                continue;
            };
            let Some(column) = *column else { continue };
            let is_main = usize::from((column as usize) < MAIN_COLUMNS);
            main += is_main;
            if self.read_cell(column, cell, &mut row).is_some() {
                valid += is_main;
            } else if !cells::is_blank(cell) || matches!(column, Column::Time | Column::DataAddress) {
                problem.get_or_insert_with(|| self.complaint(column, cell));
            }
        }
        let looks_like_a_row = valid >= self.main_columns.min(2) || row.access.access_type.is_some();
        match problem {
            _ if row.extent == 0 => Err(Rejected::Blank),
            _ if main < self.main_columns || !looks_like_a_row => Err(Rejected::Foreign),
            Some(problem) => Err(Rejected::Invalid(problem)),
            None => Ok(row),
        }
    }
}
