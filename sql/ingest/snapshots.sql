-- name: changed
-- What a row becomes also depends on its term's dates and its offering's pass mark.
WITH now AS (
    SELECT part.term_code, part.course_code,
        md5(concat(part.fingerprint, term.start_date, term.end_date, offering.pass_mark, %(salt)s)) AS fingerprint
    FROM unnest(%(terms)s::text[], %(courses)s::text[], %(fingerprints)s::text[]) AS part (term_code, course_code, fingerprint)
    LEFT JOIN core.terms AS term ON term.term_code = part.term_code AND %(dataset)s <> 'terms'
    LEFT JOIN core.offerings AS offering
        ON (offering.term_code, offering.course_code) = (part.term_code, part.course_code) AND %(dataset)s = 'results'
), outdated AS (
    DELETE FROM core.fingerprints AS held
    WHERE source = %(source)s AND dataset = %(dataset)s AND {scope}
        AND ((term_code, course_code, fingerprint) IN (TABLE now)) IS NOT TRUE
)
SELECT term_code, course_code, now.fingerprint,
    CASE WHEN held.fingerprint = now.fingerprint THEN row_count END AS unchanged_rows, bad_count
FROM now
FULL JOIN (SELECT * FROM core.fingerprints AS held WHERE source = %(source)s AND dataset = %(dataset)s AND {scope}) AS held
    USING (term_code, course_code)

-- name: has_fingerprints
SELECT EXISTS (SELECT FROM core.fingerprints WHERE source = %(source)s AND dataset = %(dataset)s AND fingerprint <> '')

-- name: count_rows
SELECT coalesce(sum(row_count), 0)::bigint FROM core.fingerprints WHERE source = %(source)s AND dataset = %(dataset)s

-- name: in_sample
({held_key}) IN (SELECT {key} FROM {checked} WHERE filter IS NULL)

-- name: raw_rows
SELECT {columns} FROM {raw}

-- name: scope
-- The first two conditions are for the key's index.
{term_code} = ANY (%(distinct_terms)s::text[]) AND {course_code} = ANY (%(distinct_courses)s::text[])
AND ({term_code}, {course_code}) IN (SELECT * FROM unnest(%(terms)s::text[], %(courses)s::text[]))

-- name: still_bad
-- Only a rule can be put right elsewhere, as when a missing student arrives.
SELECT coalesce({term_code}, '') AS term_code, coalesce({course_code}, '') AS course_code, quarantine_id, held.reason
FROM {checked} AS checked JOIN (SELECT quarantine_id, reason FROM quarantine.rows) AS held USING (quarantine_id)
WHERE checked.filter IS NULL AND NOT ({is_mended})

-- name: record
INSERT INTO core.fingerprints (source, dataset, term_code, course_code, fingerprint, row_count, bad_count)
SELECT %(source)s, %(dataset)s, term_code, course_code, fingerprint, coalesce(row_count, 0), coalesce(bad_count, 0)
FROM unnest(%(terms)s::text[], %(courses)s::text[], %(fingerprints)s::text[]) AS part (term_code, course_code, fingerprint)
LEFT JOIN (
    SELECT coalesce({term_code}, '') AS term_code, coalesce({course_code}, '') AS course_code,
        count(*) AS row_count, count(reason) AS bad_count
    FROM {checked}
    GROUP BY 1, 2
) AS staged USING (term_code, course_code)
ON CONFLICT (source, dataset, term_code, course_code) DO UPDATE
SET (fingerprint, row_count, bad_count) = (excluded.fingerprint, excluded.row_count, excluded.bad_count)

-- name: forget
UPDATE core.fingerprints SET fingerprint = '' WHERE source = %(source)s

-- name: forget_all
UPDATE core.fingerprints SET fingerprint = '' WHERE fingerprint <> ''

-- name: forget_others
-- Another source may have a row for a key that this one has given up.
UPDATE core.fingerprints SET fingerprint = '' WHERE dataset = %(dataset)s AND source <> %(source)s

-- name: note_changed_identities
-- Rows that were filed under an id whose holder or dates have since changed are read again. Outside the
-- scope, an id that is not listed tonight has not gone.
WITH staged AS (
    SELECT * FROM {checked} WHERE filter IS NULL AND reason IS NULL
), changed AS (
    SELECT id_system, min(CASE
        WHEN held.student_id = staged.student_id THEN least(held.valid_until, staged.valid_until) + 1 ELSE valid_from
    END) AS first_date
    FROM (SELECT * FROM core.identities WHERE source = %(source)s) AS held
    FULL JOIN staged USING (id_system, external_id, valid_from)
    WHERE (held.student_id, held.valid_until) IS DISTINCT FROM (staged.student_id, staged.valid_until)
        AND (staged.student_id IS NOT NULL OR {scope})
        AND (staged.student_id IS NULL OR NOT EXISTS (
            SELECT FROM core.identities AS same
            WHERE (same.id_system, same.external_id, same.valid_from, same.student_id)
                = (staged.id_system, staged.external_id, staged.valid_from, staged.student_id)
                AND same.source <> %(source)s
        ))
        AND (id_system, external_id) IN (
            SELECT id_system, external_id FROM core.identities WHERE source = ANY (%(fallbacks)s) OR NOT %(is_fallback)s
        )
    GROUP BY id_system
), events AS (
    UPDATE core.event_watermarks SET reread_date = least(reread_date, greatest(first_date, '1971-01-01'))
    FROM changed WHERE source = id_system
)
UPDATE core.fingerprints SET fingerprint = '' WHERE source IN (SELECT id_system FROM changed) AND dataset <> 'identities'
