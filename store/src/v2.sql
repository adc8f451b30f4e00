-- Format version 2, the first. docs/formats.md describes its tables.

CREATE TABLE run (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE processes (
    id INTEGER PRIMARY KEY,
    pid INTEGER,
    parent INTEGER,
    program TEXT NOT NULL,
    accesses INTEGER NOT NULL,
    threads INTEGER NOT NULL,
    instructions INTEGER
);

CREATE TABLE modules (id INTEGER PRIMARY KEY, path TEXT NOT NULL, is_loader INTEGER NOT NULL);

CREATE TABLE locations (
    id INTEGER PRIMARY KEY,
    function TEXT,
    file TEXT,
    line INTEGER,
    column INTEGER,
    inlined_at INTEGER
);

CREATE TABLE sites (
    id INTEGER PRIMARY KEY,
    process INTEGER NOT NULL,
    instruction_address INTEGER,
    access_type TEXT NOT NULL,
    size INTEGER,
    module INTEGER,
    location INTEGER,
    innermost_location INTEGER,
    accesses INTEGER NOT NULL,
    tlb_misses INTEGER NOT NULL,
    stride INTEGER,
    rows INTEGER,
    curve TEXT
);

CREATE TABLE site_misses (
    site INTEGER NOT NULL,
    level INTEGER NOT NULL,
    misses INTEGER NOT NULL,
    PRIMARY KEY (site, level)
) WITHOUT ROWID;

CREATE TABLE arrays (
    id INTEGER PRIMARY KEY,
    process INTEGER NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    location INTEGER,
    first_address INTEGER NOT NULL,
    last_address INTEGER NOT NULL,
    blocks INTEGER NOT NULL,
    bytes INTEGER NOT NULL
);

CREATE TABLE site_arrays (
    site INTEGER NOT NULL,
    array INTEGER NOT NULL,
    accesses INTEGER NOT NULL,
    PRIMARY KEY (site, array)
) WITHOUT ROWID;

CREATE TABLE functions (
    id INTEGER PRIMARY KEY,
    process INTEGER NOT NULL,
    loops TEXT NOT NULL,
    shapes TEXT NOT NULL,
    records TEXT NOT NULL
);

CREATE TABLE instructions (
    function INTEGER NOT NULL,
    address INTEGER NOT NULL,
    bytes BLOB NOT NULL,
    text TEXT NOT NULL,
    location INTEGER,
    in_loop INTEGER,
    executions INTEGER NOT NULL,
    callee TEXT,
    PRIMARY KEY (function, address)
) WITHOUT ROWID;

CREATE TABLE source_lines (
    file TEXT NOT NULL,
    line INTEGER NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (file, line)
) WITHOUT ROWID;

CREATE TABLE samples (
    time INTEGER NOT NULL,
    data_address INTEGER NOT NULL,
    site INTEGER NOT NULL,
    array INTEGER,
    thread INTEGER,
    missed_levels INTEGER,
    latency_cycles INTEGER,
    served_by TEXT
);

CREATE VIEW accesses AS
SELECT time, instruction_address, data_address, nullif(access_type, 'unknown') AS access_type, size, thread,
       process, site, array, missed_levels, latency_cycles, served_by
FROM samples LEFT JOIN sites ON sites.id = samples.site;

-- What hardware samples add.

CREATE TABLE site_latencies (site INTEGER PRIMARY KEY, samples INTEGER NOT NULL, cycles INTEGER NOT NULL);

CREATE TABLE site_levels (
    site INTEGER NOT NULL,
    served_by TEXT NOT NULL,
    samples INTEGER NOT NULL,
    PRIMARY KEY (site, served_by)
) WITHOUT ROWID;

-- What timer samples add.

CREATE TABLE code_times (
    process INTEGER NOT NULL,
    thread INTEGER NOT NULL,
    instruction_address INTEGER NOT NULL,
    module INTEGER,
    location INTEGER,
    samples INTEGER NOT NULL,
    nanoseconds INTEGER NOT NULL
);
CREATE INDEX code_times_of_process ON code_times (process);

CREATE TABLE steps (
    process INTEGER NOT NULL,
    instruction_address INTEGER NOT NULL,
    level INTEGER NOT NULL,
    bytes INTEGER,
    PRIMARY KEY (process, instruction_address, level)
) WITHOUT ROWID;

CREATE TABLE loop_lengths (
    process INTEGER NOT NULL,
    header_address INTEGER NOT NULL,
    iterations INTEGER NOT NULL,
    PRIMARY KEY (process, header_address)
) WITHOUT ROWID;

-- What `study` measured. docs/study.md describes each table.

CREATE TABLE study (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE study_sections (name TEXT PRIMARY KEY, status TEXT NOT NULL, reason TEXT, data TEXT NOT NULL);

CREATE TABLE study_commands (
    id INTEGER PRIMARY KEY,
    section TEXT NOT NULL,
    purpose TEXT NOT NULL,
    point TEXT NOT NULL,
    command TEXT NOT NULL,
    failure TEXT,
    seconds REAL NOT NULL,
    cpu_seconds REAL NOT NULL,
    stdout TEXT NOT NULL,
    stderr TEXT NOT NULL
);

-- Ranks and their MPI calls. docs/mpi.md describes each table.

CREATE TABLE process_ranks (process INTEGER PRIMARY KEY, rank INTEGER NOT NULL);

CREATE TABLE mpi_ranks (
    rank INTEGER PRIMARY KEY,
    size INTEGER NOT NULL,
    host TEXT NOT NULL,
    nanoseconds INTEGER,
    is_finalized INTEGER NOT NULL
);

CREATE TABLE mpi_calls (
    rank INTEGER NOT NULL,
    call_site INTEGER NOT NULL,
    function TEXT NOT NULL,
    caller TEXT,
    file TEXT,
    line INTEGER,
    intervals INTEGER NOT NULL,
    calls INTEGER NOT NULL,
    sent_bytes INTEGER NOT NULL,
    received_bytes INTEGER NOT NULL,
    nanoseconds INTEGER,
    polling_nanoseconds INTEGER,
    unlogged_nanoseconds INTEGER,
    overlap_nanoseconds INTEGER,
    PRIMARY KEY (rank, call_site)
) WITHOUT ROWID;

CREATE TABLE mpi_intervals (
    rank INTEGER NOT NULL,
    bit INTEGER NOT NULL,
    number INTEGER NOT NULL,
    call_site INTEGER NOT NULL,
    entries INTEGER NOT NULL,
    nanoseconds INTEGER,
    PRIMARY KEY (rank, bit)
) WITHOUT ROWID;

CREATE TABLE mpi_events (
    rank INTEGER NOT NULL,
    call_site INTEGER NOT NULL,
    role TEXT NOT NULL,
    channel INTEGER NOT NULL,
    posted INTEGER NOT NULL,
    entered INTEGER NOT NULL,
    returned INTEGER NOT NULL
);

-- What the whole stream shows about a process with several threads.

CREATE TABLE threads (
    process INTEGER NOT NULL,
    thread INTEGER NOT NULL,
    accesses INTEGER NOT NULL,
    instructions INTEGER NOT NULL,
    misses TEXT NOT NULL,
    tlb_misses INTEGER NOT NULL,
    PRIMARY KEY (process, thread)
) WITHOUT ROWID;

CREATE TABLE parallel_loops (
    process INTEGER NOT NULL,
    address INTEGER NOT NULL,
    location INTEGER,
    is_openmp INTEGER NOT NULL,
    is_dynamic INTEGER NOT NULL,
    runs INTEGER NOT NULL,
    occupied INTEGER NOT NULL,
    instructions TEXT NOT NULL
);

CREATE TABLE shared_writes (
    process INTEGER NOT NULL,
    address INTEGER NOT NULL,
    array INTEGER,
    offset INTEGER NOT NULL,
    field TEXT,
    site INTEGER NOT NULL,
    thread INTEGER NOT NULL,
    bytes INTEGER NOT NULL,
    repeats INTEGER NOT NULL,
    is_atomic INTEGER NOT NULL,
    overlaps INTEGER NOT NULL
);

CREATE TABLE meetings (
    process INTEGER NOT NULL,
    address INTEGER NOT NULL,
    array INTEGER,
    offset INTEGER NOT NULL,
    field TEXT,
    region_address INTEGER NOT NULL,
    write_site INTEGER NOT NULL,
    read_site INTEGER NOT NULL,
    writer INTEGER NOT NULL,
    reader INTEGER NOT NULL
);
