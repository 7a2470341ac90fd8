-- name: open_run
WITH run AS (
    INSERT INTO core.journal_runs (source, as_of, is_import, is_first, first_load_id)
    SELECT %(source)s, %(as_of)s, %(is_import)s,
        NOT EXISTS (SELECT FROM core.loads WHERE source = %(source)s AND status = 'loaded'), %(first_load_id)s
    RETURNING run_id, is_first
)
SELECT run_id, is_first, set_config('studpred.run_id', run_id::text, true) FROM run

-- name: close_run
-- A row that was removed and put back is no change. A join would loop, since this run is in no statistics yet.
DELETE FROM core.journal WHERE ctid = ANY (ARRAY(
    SELECT unnest(array_agg(ctid)) FROM core.journal WHERE run_id = %(run_id)s
    GROUP BY table_name, row_values HAVING sum(change) = 0
));

UPDATE core.journal_runs SET is_accepted = %(is_accepted)s WHERE run_id = %(run_id)s;

-- Importing a file again leaves nothing more to undo.
DELETE FROM core.journal_runs
WHERE run_id = %(run_id)s AND is_import AND NOT is_first AND NOT EXISTS (SELECT FROM core.journal WHERE run_id = %(run_id)s);

WITH old AS (
    DELETE FROM core.journal_runs WHERE source = %(source)s AND NOT is_import AND as_of < %(oldest_date)s RETURNING run_id
)
DELETE FROM core.journal WHERE run_id = ANY (ARRAY(TABLE old))

-- name: note_foundations
-- An import writes only what differs, so it relies on the earlier imports that had the same keys.
UPDATE core.journal_runs SET builds_on = builds_on || ARRAY(
    SELECT DISTINCT held.source FROM {core} AS held JOIN {checked} AS checked USING ({key})
    WHERE held.source <> %(source)s AND checked.filter IS NULL AND checked.reason IS NULL
)
WHERE run_id = %(run_id)s AND EXISTS (
    SELECT FROM core.loads WHERE is_import AND status = 'loaded' AND dataset = %(dataset)s AND source <> %(source)s
)

-- name: current_run
SELECT current_setting('studpred.run_id', true)

-- name: switch
SELECT set_config('studpred.run_id', %(run_id)s, true)

-- name: runs
SELECT run_id, as_of, is_first, is_accepted FROM core.journal_runs WHERE source = %(source)s ORDER BY run_id

-- name: owners
SELECT table_name, owner FROM core.journaled

-- name: touched
SELECT DISTINCT table_name FROM core.journal WHERE run_id = ANY (%(run_ids)s::bigint[])

-- name: remove_added
DELETE FROM {table} AS held
USING core.journal AS entry, jsonb_populate_record(NULL::{table}, entry.row_values) AS image
WHERE entry.run_id = ANY (%(run_ids)s::bigint[]) AND entry.table_name = %(table_name)s AND entry.change > 0
    AND ({held_owned}) = ({image_owned})

-- name: reopen
-- For what the journal does not reach back to: a version that one of the source's had ended lasts as long as that did.
UPDATE {table} AS held SET known_until = (
    SELECT coalesce(min(known_from), 'infinity') FROM {table} AS later
    WHERE ({later_fact}) = ({held_fact}) AND later.known_from > held.known_from AND later.source <> %(source)s
)
FROM {table} AS image
WHERE image.source = %(source)s AND held.source <> %(source)s
    AND ({image_fact}, image.known_from) = ({held_fact}, held.known_until)

-- name: remove_own
DELETE FROM {table} WHERE {owner} = %(source)s

-- name: restore_removed
-- Of each key, the row that the earliest of the runs found.
INSERT INTO {table}
SELECT (image).*
FROM (
    SELECT image, entry.change, entry.row_values ->> 'source' AS owner,
        rank() OVER (PARTITION BY {image_key} ORDER BY entry.run_id) AS age
    FROM core.journal AS entry, jsonb_populate_record(NULL::{table}, entry.row_values) AS image
    WHERE entry.run_id = ANY (%(run_ids)s::bigint[]) AND entry.table_name = %(table_name)s
) AS found
WHERE age = 1 AND change < 0 AND (NOT %(is_whole)s OR owner <> %(source)s)
ON CONFLICT DO NOTHING

-- name: end_overlaps
-- Another source may have written a later version meanwhile.
UPDATE {table} AS held SET known_until = (
    SELECT min(known_from) FROM {table} AS later WHERE ({later_fact}) = ({held_fact}) AND later.known_from > held.known_from
)
FROM core.journal AS entry, jsonb_populate_record(NULL::{table}, entry.row_values) AS image
WHERE entry.run_id = ANY (%(run_ids)s::bigint[]) AND entry.table_name = %(table_name)s AND entry.change < 0
    AND ({held_fact}) = ({image_fact}) AND EXISTS (
        SELECT FROM {table} AS later
        WHERE ({later_fact}) = ({held_fact}) AND later.known_from > held.known_from AND later.known_from < held.known_until
    )

-- name: drop_runs
DELETE FROM core.journal WHERE run_id = ANY (%(run_ids)s::bigint[]);
DELETE FROM core.journal_runs WHERE run_id = ANY (%(run_ids)s::bigint[])

-- name: forget_source
-- Taking back another source's load must not bring this one's rows back.
DELETE FROM core.journal WHERE row_values ->> 'source' = %(source)s;
DELETE FROM quarantine.rows WHERE source = %(source)s;
DELETE FROM core.fingerprints WHERE source = %(source)s;
DELETE FROM core.event_watermarks WHERE source = %(source)s;
DELETE FROM core.event_ledger WHERE source = %(source)s;
DELETE FROM core.event_totals WHERE source = %(source)s;
UPDATE core.loads SET status = 'failed', message = 'Taken back by `studpred repair`.'
WHERE source = %(source)s AND status = 'loaded' AND NOT is_import

-- name: uncover
-- A day stays covered while it lies within what some source has brought.
DELETE FROM core.coverage
WHERE dataset = %(dataset)s AND NOT EXISTS (
    SELECT FROM (
        SELECT min(event_date) AS first_date, max(event_date) AS last_date FROM {core} GROUP BY source
        UNION ALL
        SELECT min(event_date), 'infinity' FROM core.event_totals WHERE dataset = %(dataset)s GROUP BY source
    ) AS span
    WHERE covered_date BETWEEN first_date AND last_date
)

-- name: imports
SELECT run_id, source, as_of, is_first, first_load_id, builds_on, ARRAY(
    SELECT dataset FROM core.loads
    WHERE source = run.source AND started_at = (SELECT started_at FROM core.loads WHERE load_id = run.first_load_id)
    ORDER BY load_id
) AS datasets
FROM core.journal_runs AS run
WHERE is_import
ORDER BY run_id DESC

-- name: save_register
CREATE TEMPORARY TABLE saved_students AS TABLE core.students;
CREATE TEMPORARY TABLE saved_offerings AS TABLE core.offerings;
CREATE TEMPORARY TABLE saved_terms AS TABLE core.terms

-- name: finish_undo
-- The students, offerings and terms that other sources' rows refer to stay.
INSERT INTO core.students SELECT * FROM saved_students WHERE student_id IN (SELECT student_id FROM core.enrolments)
ON CONFLICT DO NOTHING;
INSERT INTO core.offerings SELECT * FROM saved_offerings
WHERE (term_code, course_code) IN (SELECT term_code, course_code FROM core.enrolments)
ON CONFLICT DO NOTHING;
INSERT INTO core.terms SELECT * FROM saved_terms WHERE term_code IN (SELECT term_code FROM core.offerings)
ON CONFLICT DO NOTHING;
DROP TABLE saved_students, saved_offerings, saved_terms;

DELETE FROM quarantine.rows WHERE source = %(source)s AND dataset = ANY (%(datasets)s::text[]);
DELETE FROM core.loads WHERE source = %(source)s AND load_id >= %(first_load_id)s
