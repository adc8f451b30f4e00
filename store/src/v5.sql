-- Format version 5: what system calls moved of an array, and whether a function's compiler vectorizes loops. A shape may
-- also hold its calls, and samples of its irregular addresses.

ALTER TABLE arrays ADD COLUMN transferred_bytes INTEGER;
ALTER TABLE functions ADD COLUMN vectorizes INTEGER NOT NULL DEFAULT 0;
