-- name: former_terms
SELECT former_code, new_code FROM core.former_terms

-- name: former_courses
SELECT in_term, former_code, new_code FROM core.former_courses

-- name: has_ids
SELECT EXISTS (SELECT FROM core.former_ids)

-- name: record_ids
DELETE FROM core.former_ids WHERE former_id = ANY (%(news)s);
INSERT INTO core.former_ids SELECT *, %(is_stated)s FROM unnest(%(olds)s, %(news)s)
ON CONFLICT (former_id) DO UPDATE SET student_id = excluded.student_id, is_stated = excluded.is_stated

-- name: record_term
DELETE FROM core.former_terms WHERE former_code IN (%(old)s, %(new)s);
UPDATE core.former_terms SET new_code = %(new)s WHERE new_code = %(old)s;
INSERT INTO core.former_terms VALUES (%(old)s, %(new)s, %(is_stated)s);
UPDATE core.former_courses AS held SET in_term = %(new)s
WHERE in_term = %(old)s
    AND NOT EXISTS (SELECT FROM core.former_courses WHERE (former_code, in_term) = (held.former_code, %(new)s));
UPDATE model.versions SET trained_terms = array_replace(trained_terms, %(old)s, %(new)s) WHERE %(old)s = ANY (trained_terms)

-- name: record_course
DELETE FROM core.former_courses WHERE former_code IN (%(old)s, %(new)s) AND %(term)s IN (in_term, '');
UPDATE core.former_courses SET new_code = %(new)s WHERE new_code = %(old)s AND %(term)s IN (in_term, '');
INSERT INTO core.former_courses VALUES (%(old)s, %(term)s, %(new)s, %(is_stated)s)

-- name: add_term
SELECT publishing.add_term(%(term_code)s)

-- name: keep_flags
-- A student who has been published under both ids has been flagged since the earlier date.
UPDATE publishing.flags AS held
SET flagged_since = least(held.flagged_since, earlier.flagged_since),
    listed_since = CASE WHEN held.listed_since IS NOT NULL THEN least(held.listed_since, earlier.listed_since) END
FROM unnest(%(olds)s, %(news)s) AS move (old_id, new_id) JOIN publishing.flags AS earlier ON earlier.student_id = old_id
WHERE held.student_id = new_id

-- name: begin_move
CREATE TEMPORARY TABLE move AS SELECT * FROM json_to_recordset(%(rows)s) AS given ({definitions});
ANALYZE move

-- name: drop_doubles
DELETE FROM {table} AS held USING move, {table} AS other
WHERE ({held_moved}) = ({olds}) AND ({other_moved}) = ({news}) AND {is_same}

-- name: part_versions
-- Where both names have versions of one fact, the old name's hold before `turn_date`, and the new one's from then on.
CREATE TEMPORARY TABLE clash AS
SELECT {olds}, {news}, {rest}, CASE
    WHEN old.last_until < 'infinity' THEN old.last_until
    WHEN new.last_until < 'infinity' THEN 'infinity'
    ELSE new.first_from
END AS turn_date
FROM (
    SELECT {olds}, {news}, {rest}, max(known_until) AS last_until
    FROM {table} AS held JOIN move ON ({held_moved}) = ({olds}) GROUP BY {olds}, {news}, {rest}
) AS old
JOIN (
    SELECT {news}, {rest}, min(known_from) AS first_from, max(known_until) AS last_until
    FROM {table} AS held JOIN move ON ({held_moved}) = ({news}) GROUP BY {news}, {rest}
) AS new USING ({news}, {rest});
ANALYZE clash;

DELETE FROM {table} AS held USING clash
WHERE ({held_moved}, {held_rest}) = ({olds}, {clash_rest}) AND known_from >= turn_date;
UPDATE {table} AS held SET known_until = turn_date FROM clash
WHERE ({held_moved}, {held_rest}) = ({olds}, {clash_rest}) AND known_until > turn_date;
DELETE FROM {table} AS held USING clash
WHERE ({held_moved}, {held_rest}) = ({news}, {clash_rest}) AND known_until <= turn_date;
UPDATE {table} AS held SET known_from = turn_date FROM clash
WHERE ({held_moved}, {held_rest}) = ({news}, {clash_rest}) AND known_from < turn_date

-- name: move
UPDATE {table} AS held SET ({moved}) = ROW({news}) FROM move WHERE ({held_moved}) = ({olds})

-- name: join_versions
-- A change of name alone is no new version.
WITH same AS (
    DELETE FROM {table} AS held USING clash, {table} AS other
    WHERE ({held_moved}, {held_rest}, held.known_from) = ({news}, {clash_rest}, turn_date)
        AND ({other_fact}, other.known_until) = ({held_fact}, turn_date)
        AND to_jsonb(held) - 'known_from' - 'known_until' = to_jsonb(other) - 'known_from' - 'known_until'
    RETURNING held.*
)
UPDATE {table} AS held SET known_until = other.known_until FROM same AS other
WHERE ({held_fact}, held.known_until) = ({other_fact}, other.known_from);
DROP TABLE clash

-- name: reread
UPDATE core.fingerprints AS held SET fingerprint = '' FROM move WHERE ({held_moved}) = ({news})

-- name: end_move
UPDATE core.journal SET row_values = row_values || jsonb_build_object({changes}) FROM move WHERE ({journalled}) = ({olds});
DROP TABLE move

-- name: revive_students
DELETE FROM core.former_ids WHERE NOT is_stated AND former_id IN (SELECT btrim(student_id) FROM {raw})

-- name: revive_terms
DELETE FROM core.former_terms WHERE NOT is_stated AND former_code IN (SELECT btrim(term_code) FROM {raw})

-- name: revive_offerings
DELETE FROM core.former_courses
WHERE NOT is_stated AND (in_term, former_code) IN (SELECT btrim(term_code), btrim(course_code) FROM {raw})

-- name: find_terms
-- One term has gone, one has come, and they cover the same days.
WITH pair AS (
    SELECT held.term_code AS old_code, come.term_code AS new_code
    FROM core.terms AS held, {checked} AS come
    WHERE held.source = %(source)s AND {scope} AND held.term_code NOT IN (SELECT coalesce(term_code, '') FROM {checked})
        AND come.filter IS NULL AND come.reason IS NULL AND come.term_code NOT IN (SELECT term_code FROM core.terms)
        AND least(held.end_date, come.end_date) - greatest(held.start_date, come.start_date)
            >= %(share)s * greatest(held.end_date - held.start_date, come.end_date - come.start_date)
)
SELECT old_code, new_code FROM (
    SELECT *, count(*) OVER (PARTITION BY old_code) + count(*) OVER (PARTITION BY new_code) AS claims FROM pair
) AS counted
WHERE claims = 2

-- name: find_courses
-- One offering has gone and one has come, in one term, with the same students enrolled on the same days.
-- A cohort takes several courses together, and then the title decides.
WITH gone AS (
    SELECT term_code, course_code, student_id, coalesce(enrolled_date, 'infinity') AS enrolled_date,
        count(*) OVER (PARTITION BY term_code, course_code) AS size
    FROM core.enrolments AS held
    WHERE source = %(source)s AND known_until = 'infinity' AND {scope}
        AND NOT EXISTS (SELECT FROM core.offerings WHERE (term_code, course_code) = (held.term_code, held.course_code))
), come AS (
    SELECT *, count(*) OVER (PARTITION BY term_code, course_code) AS size
    FROM (
        SELECT DISTINCT term_code, course_code, student_id, coalesce(enrolled_date, 'infinity') AS enrolled_date
        FROM {checked} AS checked
        WHERE EXISTS (SELECT FROM gone) AND filter IS NULL AND reason IS NULL AND NOT EXISTS (
            SELECT FROM core.enrolments
            WHERE (term_code, course_code) = (checked.term_code, checked.course_code) AND known_until = 'infinity'
        )
    ) AS enrolment
), pair AS (
    SELECT term_code, gone.course_code AS old_code, come.course_code AS new_code,
        count(*)::float8 / greatest(gone.size, come.size) AS likeness
    FROM gone JOIN come USING (term_code, student_id, enrolled_date)
    GROUP BY 1, 2, 3, gone.size, come.size
), titled AS (
    SELECT pair.*, (pair.term_code, old_code, coalesce(title, '')) IN (
        SELECT row_values ->> 'term_code', row_values ->> 'course_code', coalesce(row_values ->> 'title', '')
        FROM core.journal WHERE table_name = 'offerings'
    ) AS is_same_title
    FROM pair JOIN core.offerings AS offering ON (offering.term_code, course_code) = (pair.term_code, new_code)
    WHERE likeness >= %(share)s
)
SELECT term_code, old_code, new_code FROM (
    SELECT *, count(*) OVER (PARTITION BY term_code, old_code ORDER BY is_same_title DESC, likeness DESC)
        + count(*) OVER (PARTITION BY term_code, new_code ORDER BY is_same_title DESC, likeness DESC) AS claims
    FROM titled
) AS counted
WHERE claims = 2

-- name: find_students
-- A new id has arrived of late, and two things or more show whose it is. One is never enough: a card may be passed
-- on, and two students may share a name.
WITH run AS MATERIALIZED (
    SELECT run_id FROM core.journal_runs WHERE NOT is_import AND as_of >= %(first_date)s
), entry AS MATERIALIZED (
    SELECT * FROM core.journal WHERE run_id = ANY (ARRAY(TABLE run)) AND table_name IN ('students', 'identities')
), arrival AS (
    SELECT student_id FROM entry WHERE table_name = 'students' GROUP BY student_id, run_id HAVING min(change) > 0
), token AS (
    SELECT change, student_id, kind, token
    FROM entry LEFT JOIN core.sources ON source = row_values ->> 'id_system', LATERAL (VALUES
        (
            CASE WHEN has_lifelong_ids THEN 'account' ELSE 'card' END,
            CASE table_name WHEN 'identities' THEN (row_values - '{student_id,valid_until,source}'::text[])::text END
        ),
        ('name', row_values ->> 'full_name'),
        ('name', row_values ->> 'email')
    ) AS shown (kind, token)
    WHERE token IS NOT NULL
), pair AS MATERIALIZED (
    SELECT old.student_id AS old_id, new.student_id AS new_id, array_agg(DISTINCT kind) AS kinds,
        NOT EXISTS (SELECT FROM core.students WHERE student_id = old.student_id) AS is_gone
    FROM token AS old JOIN token AS new USING (kind, token)
    WHERE old.change < 0 AND new.change > 0 AND old.student_id <> new.student_id
        AND new.student_id IN (TABLE arrival) AND new.student_id IN (SELECT student_id FROM core.students)
        AND NOT EXISTS (SELECT FROM core.enrolments WHERE student_id = old.student_id AND known_until = 'infinity')
    GROUP BY 1, 2
), enrolment AS MATERIALIZED (
    SELECT run_id, change, student_id,
        jsonb_build_array(row_values -> 'term_code', row_values -> 'course_code', row_values -> 'enrolled_date') AS place
    FROM core.journal
    WHERE EXISTS (SELECT FROM pair) AND run_id = ANY (ARRAY(TABLE run)) AND table_name = 'enrolments'
        AND row_values ->> 'known_until' = 'infinity'
        AND student_id IN (SELECT old_id FROM pair UNION SELECT new_id FROM pair)
), judged AS (
    SELECT old_id, new_id, kinds, is_gone,
        2 * count(DISTINCT new.place) > count(DISTINCT old.place) AS has_their_courses,
        2 * count(DISTINCT new.place) FILTER (WHERE new.run_id = old.run_id) > count(DISTINCT old.place) AS took_them_at_once
    FROM pair
    LEFT JOIN enrolment AS old ON old.student_id = old_id AND old.change < 0
    LEFT JOIN enrolment AS new ON new.student_id = new_id AND new.change > 0 AND new.place = old.place
    GROUP BY 1, 2, 3, 4
)
SELECT old_id, new_id FROM (
    SELECT *, count(*) OVER (PARTITION BY old_id) + count(*) OVER (PARTITION BY new_id) AS claims
    FROM judged
    WHERE kinds && '{account,card}' AND has_their_courses
        OR is_gone AND ('account' = ANY (kinds) OR kinds @> '{card,name}' OR took_them_at_once)
) AS counted
WHERE claims = 2

-- name: count_offerings
SELECT count(*) FROM (
    SELECT term_code, course_code FROM core.offerings UNION SELECT term_code, course_code FROM core.enrolments
    UNION SELECT term_code, NULL FROM core.terms
) AS named
WHERE %(term_code)s IN (term_code, '') AND (course_code = %(course_code)s OR %(course_code)s::text IS NULL)
