-- name: sources
-- Each source's newest load. Every night tries every source, so one that is neither in the settings nor in the
-- last two nights has been removed.
WITH known AS (
    SELECT source, max(load_id) AS load_id, max(as_of) AS last_date,
        max(as_of) FILTER (WHERE status = 'loaded') AS last_good_date
    FROM core.loads GROUP BY source
)
SELECT
    source, last_good_date, newest.is_import, newest.as_of, newest.message,
    CASE WHEN newest.status = 'running' AND NOT core.is_running('ingest ' || source) THEN 'killed' ELSE newest.status END
        AS status,
    run.rows_read, run.datasets
FROM known
JOIN core.loads AS newest USING (source, load_id)
CROSS JOIN LATERAL (
    SELECT sum(rows_read)::bigint AS rows_read, array_agg(dataset ORDER BY load_id) AS datasets
    FROM core.loads WHERE (source, started_at) = (newest.source, newest.started_at)
) AS run
WHERE newest.is_import OR source = ANY (%(configured)s::text[])
    OR last_date IN (SELECT DISTINCT as_of FROM core.loads WHERE NOT is_import ORDER BY as_of DESC LIMIT 2)
ORDER BY newest.is_import, source

-- name: quarantine
-- Whichever night they came on. A load that was held back keeps a sample only, and will read its rows again.
SELECT source, dataset, reason, count(*) AS row_count
FROM quarantine.rows WHERE NOT is_sample
GROUP BY source, dataset, reason
ORDER BY row_count DESC, dataset, reason

-- name: models
SELECT
    family, listed.title, serving.version_id, serving.method, serving.as_of, serving.reason,
    card_html IS NOT NULL AS has_card,
    encode(sha256(payload), 'hex') <> payload_sha256 AS is_damaged,
    families.published_date,
    attempt.status = 'failed' OR attempt.status = 'started' AND NOT core.is_running('train ' || family) AS has_failed,
    attempt.reason AS attempt_reason
FROM unnest(%(families)s::text[], %(titles)s::text[]) WITH ORDINALITY AS listed (family, title, position)
LEFT JOIN publishing.families USING (family)
LEFT JOIN model.serving USING (family)
LEFT JOIN model.versions USING (family, version_id)
LEFT JOIN LATERAL (
    SELECT status, reason FROM model.attempts WHERE family = listed.family ORDER BY attempt_id DESC LIMIT 1
) AS attempt ON true
ORDER BY position

-- name: card
SELECT card_html, EXISTS (SELECT FROM model.serving WHERE version_id = %(version_id)s) AS is_serving
FROM model.versions WHERE version_id = %(version_id)s

-- name: count_teaching_nights
-- Nights between terms publish nothing, so they do not count.
SELECT count(*)
FROM generate_series(%(first)s::date, %(last)s::date, '1 day') AS night
WHERE EXISTS (
    SELECT FROM core.offerings AS offering
    WHERE night::date BETWEEN start_date AND end_date AND EXISTS (
        SELECT FROM core.enrolments WHERE (term_code, course_code) = (offering.term_code, offering.course_code)
    )
)

-- name: drift
SELECT as_of, quantity, stability_index, is_drifting
FROM model.drift
WHERE as_of = (SELECT max(as_of) FROM model.drift)
ORDER BY stability_index DESC, quantity

-- name: steps
-- The last try of each step on each of the last nights, on the night that ran last, and on its own newest night.
WITH tries AS (
    SELECT DISTINCT ON (step, subject, as_of) *, as_of = max(as_of) OVER (PARTITION BY step, subject) AS is_newest
    FROM core.steps
    ORDER BY step, subject, as_of, step_id DESC
)
SELECT
    as_of, step, subject, is_newest, started_at, ended_at, message,
    extract(epoch FROM ended_at - started_at)::float8 AS seconds,
    CASE WHEN status = 'running' AND NOT core.is_running('step ' || step_id) THEN 'killed' ELSE status END AS status
FROM tries
WHERE is_newest OR as_of > (SELECT max(as_of) FROM tries) - %(night_count)s
    OR as_of = (SELECT as_of FROM tries ORDER BY step_id DESC LIMIT 1)
ORDER BY step_id

-- name: rows_by_night
-- Of each night's first good load: a rerun finds little that is new, and a reconciliation reads everything.
SELECT DISTINCT ON (source, as_of) source, as_of, status, sum(rows_read)::bigint AS rows_read
FROM core.loads
WHERE NOT is_import AND as_of > (SELECT max(as_of) FROM core.loads WHERE NOT is_import) - %(night_count)s
GROUP BY source, as_of, started_at, status
ORDER BY source, as_of, status <> 'loaded', started_at
