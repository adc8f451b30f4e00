-- Format version 6: where each module was loaded, so that a second run's times can be joined; and from timer samples, the
-- data that an instruction ranges over and the time of a loop's iteration. A site has the name of its data.

CREATE TABLE load_biases (
    process INTEGER NOT NULL,
    module INTEGER NOT NULL,
    bias INTEGER NOT NULL,
    PRIMARY KEY (process, module)
) WITHOUT ROWID;

CREATE TABLE footprints (
    process INTEGER NOT NULL,
    instruction_address INTEGER NOT NULL,
    bytes INTEGER NOT NULL,
    PRIMARY KEY (process, instruction_address)
) WITHOUT ROWID;

ALTER TABLE loop_lengths ADD COLUMN picoseconds INTEGER;
ALTER TABLE sites ADD COLUMN variable TEXT;
