-- name: newest_date
SELECT greatest(max(as_of), %(as_of)s) FROM core.loads WHERE source = %(source)s AND status = 'loaded'

-- name: first_date
SELECT as_of FROM core.loads
WHERE source = %(source)s AND dataset = %(dataset)s AND status = 'loaded' AND rows_merged > 0
ORDER BY load_id LIMIT 1

-- name: last_good_date
SELECT max(as_of) FROM core.loads WHERE source = %(source)s AND dataset = %(dataset)s AND status = 'loaded'

-- name: unsound
-- Of each source's newest load, leaving aside one that is under way. Both steps are look-ups in an index.
SELECT dataset, source
FROM unnest(%(sources)s::text[]) AS listed (source)
CROSS JOIN LATERAL (
    SELECT started_at FROM core.loads
    WHERE source = listed.source AND NOT is_import AND (status <> 'running' OR NOT core.is_running('ingest ' || source))
    ORDER BY started_at DESC
    LIMIT 1
) AS newest
JOIN core.loads USING (source, started_at)
WHERE status <> 'loaded'
ORDER BY dataset, source

-- name: start
INSERT INTO core.loads (source, dataset, is_import, as_of, status)
SELECT %(source)s, dataset, %(is_import)s, %(as_of)s, 'running' FROM unnest(%(datasets)s::text[]) AS dataset
RETURNING dataset, load_id

-- name: end
UPDATE core.loads
SET status = %(status)s, message = %(message)s, rows_read = %(rows_read)s, rows_merged = %(rows_merged)s,
    rows_quarantined = %(rows_quarantined)s, rows_filtered = %(rows_filtered)s,
    checks = %(checks)s, filters = %(filters)s
WHERE load_id = %(load_id)s

-- name: hold_erasures
-- An erasure waits for this load, or else the load could write back the rows that it deletes.
-- Loads share this mode with each other, and an erasure takes EXCLUSIVE.
LOCK core.erasures IN ROW EXCLUSIVE MODE

-- name: hold_imports
-- One import at a time. The lock ends with the transaction, which a dry run rolls back.
SELECT pg_advisory_xact_lock(core.lock_key('import'))

-- name: hold_loads
-- Waits for the loads under way, and keeps others out until the commit.
LOCK core.erasures IN EXCLUSIVE MODE

-- name: last_datasets
SELECT dataset FROM core.loads
WHERE source = %(source)s AND NOT is_import
    AND started_at = (SELECT max(started_at) FROM core.loads WHERE source = %(source)s)

-- name: fallbacks
SELECT source FROM core.sources WHERE is_fallback

-- name: source
SELECT * FROM core.sources WHERE source = %(source)s

-- name: record_source
DELETE FROM core.sources WHERE source = %(source)s;
INSERT INTO core.sources VALUES (
    %(source)s, %(is_fallback)s, %(has_lifelong_ids)s, %(time_zone)s, %(is_live)s, %(present_date)s, %(change_date)s
)

-- name: first_term_date
SELECT min(start_date) FROM core.terms
