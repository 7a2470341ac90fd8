-- name: feeds
-- The newest load of each dataset. Every night tries every source, so one missing from the last two nights
-- has been removed from the settings.
SELECT
    source, dataset, is_import, as_of, status, message, last_good_date, rows_read, checks,
    (SELECT count(*) FROM quarantine.rows AS held WHERE (held.source, held.dataset) = (newest.source, newest.dataset))
        AS rows_in_quarantine,
    status = 'running' AND NOT core.is_running('ingest ' || source) AS is_abandoned
FROM (
    SELECT DISTINCT ON (source, dataset) *,
        max(as_of) FILTER (WHERE status = 'loaded') OVER (PARTITION BY source, dataset) AS last_good_date
    FROM core.loads
    ORDER BY source, dataset, load_id DESC
) AS newest
WHERE is_import OR as_of IN (SELECT DISTINCT as_of FROM core.loads WHERE NOT is_import ORDER BY as_of DESC LIMIT 2)
ORDER BY is_import, source, load_id

-- name: models
SELECT
    family, serving.version_id, serving.method, serving.as_of, serving.reason,
    encode(sha256(payload), 'hex') <> payload_sha256 AS is_damaged,
    (SELECT max(as_of) FROM model.score_runs AS run WHERE run.family = listed.family AND is_published)
        AS published_date,
    attempt.status = 'failed' OR attempt.status = 'started' AND NOT core.is_running('train ' || family) AS has_failed,
    attempt.reason AS attempt_reason
FROM unnest(%(families)s::text[]) WITH ORDINALITY AS listed (family, position)
LEFT JOIN model.serving USING (family)
LEFT JOIN model.versions USING (family, version_id)
LEFT JOIN LATERAL (
    SELECT status, reason FROM model.attempts WHERE family = listed.family ORDER BY attempt_id DESC LIMIT 1
) AS attempt ON true
ORDER BY position

-- name: count_missed_nights
-- Nights between terms publish nothing, so they do not count.
SELECT count(*)
FROM generate_series(%(after)s::date + 1, %(yesterday)s::date, '1 day') AS night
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
