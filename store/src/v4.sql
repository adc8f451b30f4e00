-- Format version 4: an array's variable, which older files have only as part of its name, and its bytes that were mapped
-- again.

ALTER TABLE arrays ADD COLUMN variable TEXT;
UPDATE arrays SET variable = name WHERE kind = 'global' AND name NOT GLOB 'data of *';
UPDATE arrays SET variable = substr(name, 1, instr(name, ' (') - 1)
WHERE kind IN ('heap', 'mapping') AND location IS NOT NULL AND name GLOB '* (*' AND instr(name, ' (') = instr(name, ' ');
ALTER TABLE arrays ADD COLUMN remapped_bytes INTEGER NOT NULL DEFAULT 0;
