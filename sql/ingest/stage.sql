-- name: create
CREATE UNLOGGED TABLE {raw} ({definitions}, filter text, quarantine_id bigint)

-- name: drop
DROP TABLE IF EXISTS {raw}, {checked}, {changed}

-- name: empty
DROP TABLE {checked};
TRUNCATE {raw}

-- name: has_identities
SELECT EXISTS (SELECT FROM core.identities WHERE id_system = %(id_system)s)

-- name: layer
(SELECT {columns} FROM {rows} AS given
{joins}
)

-- name: prepare
-- Each row with its ids translated, its defaults filled in, and what the suite needs to know about it.
ANALYZE {raw} ({analysed});
CREATE UNLOGGED TABLE {checked} AS
SELECT fact.*, {extras}, given.raw_id, given.quarantine_id, NULL::text AS reason,
    coalesce(given.filter, {erasure_filter}, CASE WHEN {is_expired} THEN 'past its retention period' END) AS filter
FROM {given} AS given
CROSS JOIN (
    SELECT %(latest_date)s AS latest_date, %(levels)s AS levels, %(pass_mark)s::float8 AS pass_mark,
        %(mark_lag_days)s AS mark_lag_days, %(result_lag_days)s AS result_lag_days,
        %(lowest_passing_score)s::float8 AS lowest_passing_score,
        (SELECT first_date FROM core.expiries WHERE dataset = %(dataset)s) AS first_kept_date
) AS setting
{joins}
CROSS JOIN LATERAL (SELECT {facts}) AS fact;

-- name: join_identity
-- An event belongs to whoever held the id that day; an undated row, to its newest holder.
LEFT JOIN (
    SELECT external_id, student_id, valid_from, lead(valid_from) OVER id IS NULL AS is_newest,
        least(valid_until, lead(valid_from) OVER id - 1, 'infinity') AS valid_until
    FROM core.identities
    WHERE id_system = %(id_system)s
    WINDOW id AS (PARTITION BY external_id ORDER BY valid_from)
) AS identity ON identity.external_id = given.student_id
    AND coalesce({date} BETWEEN identity.valid_from AND identity.valid_until, identity.is_newest)

-- name: join_former_student_id
LEFT JOIN (SELECT former_id, student_id AS name FROM core.former_ids) AS renamed ON former_id = given.student_id

-- name: join_former_term_code
LEFT JOIN (SELECT former_code, new_code AS name FROM core.former_terms) AS renamed ON former_code = given.term_code

-- name: join_former_course_code
LEFT JOIN core.former_courses AS once ON (once.former_code, once.in_term) = (given.course_code, given.term_code)
LEFT JOIN core.former_courses AS always ON (always.former_code, always.in_term) = (given.course_code, '')
CROSS JOIN LATERAL (SELECT coalesce(once.new_code, always.new_code) AS name) AS renamed

-- name: drop_former
UPDATE {checked} AS checked SET filter = 'also given under its new name'
WHERE is_former AND filter IS NULL
    AND EXISTS (SELECT FROM {checked} WHERE NOT is_former AND filter IS NULL AND ({key}) = ({checked_key}))

-- name: passed
SELECT {columns} FROM {checked} WHERE filter IS NULL AND reason IS NULL

-- name: join_student
LEFT JOIN core.students AS student ON student.student_id = given.student_id AND given.is_matched

-- name: join_term
LEFT JOIN core.terms AS term ON term.term_code = given.term_code

-- name: join_offering
LEFT JOIN core.offerings AS offering
    ON (offering.term_code, offering.course_code) = (given.term_code, given.course_code)

-- name: join_assessment
LEFT JOIN core.assessments AS assessment
    ON (assessment.term_code, assessment.course_code, assessment.assessment_id)
        = (given.term_code, given.course_code, given.assessment_id)
    AND assessment.known_until = 'infinity'

-- name: join_submission
-- Looked up for undated rows alone. A plain join would read all of history for a night's few marks.
LEFT JOIN LATERAL (
    SELECT * FROM core.submissions AS held
    WHERE given.known_date IS NULL AND held.known_until = 'infinity'
        AND (held.term_code, held.course_code, held.student_id, held.assessment_id)
            = (given.term_code, given.course_code, student.student_id, given.assessment_id)
    LIMIT 1
) AS submission ON true

-- name: join_graded
-- A grade code settles the outcome; then the pass mark; then the grade that the score earns.
LEFT JOIN unnest(%(spellings)s::text[], %(codes)s::text[], %(outcomes)s::text[], %(scores)s::float8[])
    AS coded (spelling, code, outcome, score)
    ON coded.spelling = regexp_replace(upper(given.grade), %(trailing_zeros)s, '\1')
CROSS JOIN LATERAL (
    SELECT coalesce(
        given.outcome,
        coded.outcome,
        CASE given.score >= coalesce(offering.pass_mark, setting.pass_mark)
            WHEN true THEN 'passed' WHEN false THEN 'failed'
        END
    ) AS outcome
) AS settled
LEFT JOIN LATERAL (
    SELECT code, outcome
    FROM unnest(%(codes)s::text[], %(outcomes)s::text[], %(min_scores)s::float8[]) AS band (code, outcome, min_score)
    WHERE given.grade IS NULL AND band.min_score <= given.score
        AND band.outcome = coalesce(settled.outcome, band.outcome)
    ORDER BY band.min_score DESC
    LIMIT 1
) AS earned ON true
CROSS JOIN LATERAL (
    SELECT coalesce(coded.code, earned.code) AS grade, coded.score,
        coalesce(settled.outcome, earned.outcome, CASE WHEN given.grade IS NULL THEN 'pending' END) AS outcome
) AS graded

-- name: erased
-- Someone erased is no longer a known student, so the digests are worked out only for unknown ids.
CASE WHEN {is_unknown} AND (
    core.digest_id('', given.student_id) IN (SELECT id_digest FROM core.erasures)
    OR core.digest_id(%(id_system)s, {own_id}) IN (SELECT id_digest FROM core.erasures)
) THEN 'erased on request' END

-- name: erase_identities
-- A card issued to someone after their erasure is theirs too.
INSERT INTO core.erasures (id_digest)
SELECT DISTINCT core.digest_id(id_system, external_id) FROM {checked}
WHERE filter = 'erased on request' AND id_system IS NOT NULL AND external_id IS NOT NULL
ON CONFLICT DO NOTHING

-- name: is_unique
SELECT count(*) = count(DISTINCT hash_record_extended(ROW({identity}), 0)) FROM {checked}
WHERE filter IS NULL AND reason IS NULL

-- name: mark_repeats
-- Of rows with one key, the first stands. If they disagree and nothing chooses between them, none does.
WITH repeated AS MATERIALIZED (
    SELECT {key} FROM {checked} WHERE filter IS NULL AND reason IS NULL GROUP BY {identity} HAVING count(*) > 1
), ranked AS (
    SELECT row_id, row_number() OVER same AS place, max(variant) OVER (PARTITION BY {identity}) > 1 AS is_disputed
    FROM (
        SELECT ctid AS row_id, *, dense_rank() OVER (PARTITION BY {identity} ORDER BY {values}) AS variant
        FROM {checked}
        WHERE filter IS NULL AND reason IS NULL AND ({key}) IN (SELECT {key} FROM repeated)
    ) AS candidate
    WINDOW same AS (PARTITION BY {identity} ORDER BY {preference})
), marked AS (
    UPDATE {checked} AS checked
    SET reason = CASE WHEN is_disputed AND %(is_strict)s THEN %(reason)s END,
        filter = CASE WHEN NOT (is_disputed AND %(is_strict)s) THEN 'repeated' END
    FROM ranked
    WHERE checked.ctid = ranked.row_id AND (place > 1 OR is_disputed AND %(is_strict)s)
    RETURNING checked.reason
)
SELECT count(reason) AS disputed, count(*) - count(reason) AS repeated FROM marked

-- name: observe
SELECT filter, quarantine_id IS NOT NULL AS is_retaken, {observed}, sum({weight})::bigint AS row_count
FROM {checked}
GROUP BY {positions}

-- name: mark_failures
UPDATE {checked} SET reason = CASE {verdicts} END WHERE filter IS NULL AND CASE {verdicts} END IS NOT NULL

-- name: clear_quarantine
-- A snapshot brings its bad rows again. Events are read once, so theirs stay until they are taken in.
DELETE FROM quarantine.rows
WHERE source = %(source)s AND dataset = %(dataset)s AND (is_sample OR %(is_snapshot)s)
    AND quarantine_id NOT IN (SELECT unnest(%(still_bad_ids)s::bigint[]));
UPDATE quarantine.rows SET as_of = %(as_of)s WHERE quarantine_id = ANY (%(still_bad_ids)s::bigint[])

-- name: quarantine
INSERT INTO quarantine.rows (source, dataset, as_of, reason, student_id, id_system, row_values)
SELECT %(source)s, %(dataset)s, %(as_of)s, checked.reason, to_jsonb(raw) ->> 'student_id', %(id_system)s,
    to_jsonb(raw) - '{quarantine_id,filter,event_number,event_moment}'::text[]
FROM {checked} AS checked JOIN {raw} AS raw ON raw.ctid = checked.raw_id
WHERE checked.reason IS NOT NULL AND checked.quarantine_id IS NULL

-- name: retake
INSERT INTO {raw}
SELECT raw.*
FROM quarantine.rows AS held,
    jsonb_populate_record(NULL::{raw}, held.row_values || jsonb_build_object('quarantine_id', held.quarantine_id)) AS raw
WHERE held.source = %(source)s AND held.dataset = %(dataset)s AND NOT held.is_sample

-- name: sample
SELECT dataset, reason, student_id, row_values::text FROM quarantine.rows
WHERE source = %(source)s AND dataset = %(dataset)s
ORDER BY quarantine_id DESC
LIMIT 1000

-- name: keep_sample
DELETE FROM quarantine.rows WHERE source = %(source)s AND is_sample;
INSERT INTO quarantine.rows (source, dataset, as_of, reason, student_id, id_system, row_values, is_sample)
SELECT %(source)s, dataset, %(as_of)s, reason, student_id, %(source)s, row_values::jsonb, true
FROM unnest(%(datasets)s::text[], %(reasons)s::text[], %(student_ids)s::text[], %(rows)s::text[])
    AS sample (dataset, reason, student_id, row_values)
