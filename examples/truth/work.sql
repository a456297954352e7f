-- SPDX-License-Identifier: GPL-2.0
-- Work for sqlite3: fill a table, index it, join and group.
CREATE TABLE item(id INTEGER PRIMARY KEY, kind INTEGER, name TEXT);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2000)
INSERT INTO item SELECT i, i * 7919 % 97, printf('item %d', i * 104729 % 1000) FROM n;
CREATE INDEX by_name ON item(name);
SELECT a.kind, count(*), max(b.name) FROM item a JOIN item b USING (name)
GROUP BY a.kind ORDER BY 2 DESC LIMIT 3;
UPDATE item SET name = upper(name) WHERE kind % 3 = 0;
SELECT name, sum(kind) OVER (PARTITION BY kind ORDER BY id) FROM item
WHERE name LIKE '%77%' ORDER BY 2 DESC LIMIT 3;
