-- These run in the warehouse.

-- name: last_date
SELECT max(as_of) FROM core.loads WHERE source = 'moodle' AND status = 'loaded'

-- name: runs
SELECT course_id, term_code, course_code, start_date, end_date, from_date, until_date, title, pass_mark, is_own, is_set_aside,
    busy_date
FROM core.moodle_runs

-- name: terms
SELECT term_code, start_date, end_date FROM core.terms WHERE source <> 'moodle'

-- name: offerings
-- An imported gradebook makes an offering for itself only where it finds none, so it is no authority.
SELECT term_code, course_code, start_date, end_date, source <> 'moodle' AND source !~ '^gradebook-' AS is_recorded
FROM core.offerings

-- name: links
SELECT moodle_course, term_code, course_code, valid_from, valid_until FROM core.course_links

-- name: unmatched_courses
SELECT DISTINCT course_id FROM core.moodle_seats WHERE student_id IS NULL

-- name: save_runs
CREATE TEMPORARY TABLE moodle_plan ON COMMIT DROP AS
SELECT * FROM json_populate_recordset(NULL::core.moodle_runs, %(runs)s);
UPDATE moodle_plan AS plan SET closed_date = held.closed_date
FROM core.moodle_runs AS held
WHERE (held.course_id, held.term_code, held.course_code) = (plan.course_id, plan.term_code, plan.course_code)
    AND held.closed_date IS NOT NULL;
DELETE FROM core.moodle_runs WHERE (course_id, term_code, course_code) IN (
    SELECT course_id, term_code, course_code FROM (TABLE core.moodle_runs EXCEPT TABLE moodle_plan) AS outdated
);
INSERT INTO core.moodle_runs TABLE moodle_plan ON CONFLICT DO NOTHING

-- name: keep_to_sample
UPDATE core.moodle_runs SET is_due = false WHERE is_due AND course_id <> ALL(%(courses)s)

-- name: create_stays
CREATE TEMPORARY TABLE moodle_stay (
    course_id bigint, user_id bigint, is_removed boolean, enrolled_date date, left_date date, is_deleted boolean,
    student_id text, full_name text, group_ids bigint[]
) ON COMMIT DROP

-- name: update_seats
DELETE FROM moodle_stay WHERE core.digest_id('moodle', user_id::text) IN (SELECT id_digest FROM core.erasures)
    AND EXISTS (SELECT FROM core.erasures);
DELETE FROM core.moodle_seats
WHERE student_id IS NULL AND core.digest_id('moodle', user_id::text) IN (SELECT id_digest FROM core.erasures);
-- Deleting an account erases its ID number. One that we never knew can no longer be found in student records.
DELETE FROM moodle_stay WHERE is_deleted AND %(has_register)s AND NOT EXISTS (
    SELECT FROM core.identities WHERE (id_system, external_id) = ('moodle', user_id::text)
);
ANALYZE moodle_stay (course_id, user_id), core.moodle_runs;

CREATE TEMPORARY TABLE moodle_seen ON COMMIT DROP AS
SELECT DISTINCT ON (course_id, user_id, term_code, course_code)
    term_code, course_code, course_id, user_id, coalesce(stay.enrolled_date, start_date) AS enrolled_date,
    stay.left_date, stay.is_removed,
    -- Unenrolling someone empties their groups, and so does resetting a course that has ended.
    CASE WHEN stay.group_ids = '{}' AND (stay.is_removed OR end_date < %(as_of)s)
        THEN coalesce(held.group_ids, '{}') ELSE stay.group_ids
    END AS group_ids,
    (held.enrolled_date, held.left_date, held.is_removed, held.group_ids)
        IS NOT DISTINCT FROM (stay.enrolled_date, stay.left_date, stay.is_removed, stay.group_ids) AS is_same
FROM core.moodle_runs
JOIN moodle_stay AS stay USING (course_id)
LEFT JOIN core.moodle_seats AS held USING (term_code, course_code, course_id, user_id)
WHERE is_due AND (stay.left_date < from_date OR coalesce(stay.enrolled_date, stay.left_date) > until_date) IS NOT TRUE
ORDER BY course_id, user_id, term_code, course_code, stay.is_removed, stay.left_date DESC;
ANALYZE moodle_seen (course_id, user_id, is_same);

-- Gone without a trace in the log.
UPDATE core.moodle_seats AS seat SET is_removed = true, left_date = least(left_date, %(change_date)s)
WHERE NOT is_removed AND (term_code, course_code, course_id) IN (
    SELECT term_code, course_code, course_id FROM core.moodle_runs WHERE is_due
) AND NOT EXISTS (
    SELECT FROM moodle_seen AS seen
    WHERE (seen.term_code, seen.course_code, seen.course_id, seen.user_id)
        = (seat.term_code, seat.course_code, seat.course_id, seat.user_id)
);

-- A student who is suspended and later removed left on the earlier date.
INSERT INTO core.moodle_seats AS held
    (term_code, course_code, course_id, user_id, enrolled_date, left_date, is_removed, group_ids)
SELECT term_code, course_code, course_id, user_id, enrolled_date, left_date, is_removed, group_ids
FROM moodle_seen WHERE NOT is_same
ON CONFLICT (term_code, course_code, course_id, user_id) DO UPDATE
SET enrolled_date = CASE WHEN excluded.is_removed THEN held.enrolled_date ELSE excluded.enrolled_date END,
    left_date = least(excluded.left_date, CASE WHEN excluded.left_date <= %(as_of)s THEN held.left_date END),
    is_removed = excluded.is_removed, group_ids = excluded.group_ids
WHERE (held.enrolled_date, held.left_date, held.is_removed, held.group_ids)
    IS DISTINCT FROM (excluded.enrolled_date, excluded.left_date, excluded.is_removed, excluded.group_ids);

CREATE TEMPORARY TABLE moodle_account ON COMMIT DROP AS
SELECT DISTINCT ON (user_id) user_id, stay.student_id AS given_id, full_name, identity.student_id AS held_id,
    coalesce(identity.source <> 'moodle', false) AS is_listed
FROM moodle_stay AS stay
LEFT JOIN core.identities AS identity ON (id_system, external_id) = ('moodle', user_id::text)
WHERE user_id IN (SELECT user_id FROM moodle_seen)
ORDER BY user_id, valid_from DESC;
ANALYZE moodle_account (user_id)

-- name: analyze_seats
ANALYZE core.moodle_seats (term_code, course_code)

-- name: close_runs
-- A class has ended on the day that several leave, if four in five of those still there are gone within the week.
-- Returns the offerings that have just been cut short by more than that.
WITH closed AS (
    SELECT course_id, term_code, course_code, (
        SELECT min(day) FROM (
            SELECT day, count(*) AS that_day, sum(count(*)) OVER (ORDER BY day DESC) AS still_there,
                sum(count(*)) OVER (ORDER BY day RANGE BETWEEN CURRENT ROW AND '6 days' FOLLOWING) AS that_week
            FROM core.moodle_seats AS seat,
                LATERAL (SELECT CASE WHEN left_date < end_date THEN left_date END) AS leaving (day)
            WHERE (seat.term_code, seat.course_code, seat.course_id) = (run.term_code, run.course_code, run.course_id)
            GROUP BY day
        ) AS departure
        WHERE day > start_date + %(census_days)s AND that_day > 1 AND that_week >= 0.8 * still_there
    ) AS closed_date
    FROM core.moodle_runs AS run
    WHERE is_due
), changed AS (
    UPDATE core.moodle_runs AS run SET closed_date = closed.closed_date
    FROM closed
    WHERE (run.course_id, run.term_code, run.course_code) = (closed.course_id, closed.term_code, closed.course_code)
        AND run.closed_date IS DISTINCT FROM closed.closed_date
    RETURNING run.*
)
SELECT term_code || ' ' || course_code AS name, closed_date <= %(change_date)s AND %(as_of)s < end_date AS is_emptied, (
    SELECT count(*) FROM core.moodle_seats AS seat
    WHERE (seat.term_code, seat.course_code, seat.course_id) = (changed.term_code, changed.course_code, changed.course_id)
) AS class_size
FROM changed WHERE closed_date < end_date - 7 AND NOT %(has_enrolments)s
ORDER BY 1

-- name: count_running_seats
SELECT count(*) FROM core.moodle_runs JOIN core.moodle_seats USING (term_code, course_code, course_id)
WHERE is_due AND %(as_of)s BETWEEN start_date AND end_date

-- name: own_offerings
SELECT term_code, course_code, title, start_date, least(end_date, closed_date) AS end_date, pass_mark
FROM core.moodle_runs AS run
WHERE is_own AND (
    SELECT true FROM core.moodle_seats AS seat
    WHERE (seat.term_code, seat.course_code) = (run.term_code, run.course_code)
    LIMIT 1
)

-- name: own_terms
-- A year-long course does not make its term a year long.
SELECT term_code, min(start_date) AS start_date, percentile_disc(0.5) WITHIN GROUP (ORDER BY end_date) AS end_date
FROM ({offerings}) AS offering
GROUP BY term_code

-- name: identities
-- An account that loses its id keeps the one that it had. Where another source says whose it is, that stands.
SELECT 'moodle' AS id_system, user_id::text AS external_id, coalesce(given_id, 'moodle-' || user_id) AS student_id, full_name
FROM moodle_account
WHERE NOT is_listed AND (given_id IS NOT NULL OR held_id IS NULL)

-- name: own_students
SELECT student_id, min(full_name) AS full_name FROM ({identities}) AS account GROUP BY student_id

-- name: own_identities
SELECT id_system, external_id, student_id FROM ({identities}) AS account

-- name: match_seats
-- Returns the seats whose account has turned out to be another student's.
CREATE TEMPORARY TABLE moodle_match ON COMMIT DROP AS
SELECT DISTINCT ON (user_id) user_id, held_id, student_id
FROM moodle_account JOIN core.identities ON (id_system, external_id) = ('moodle', user_id::text)
ORDER BY user_id, valid_from DESC;
ANALYZE moodle_match;

CREATE TEMPORARY TABLE moodle_move ON COMMIT DROP AS
SELECT term_code, course_code, course_id, user_id, seat.student_id AS old_id, match.student_id AS new_id
FROM moodle_match AS match
JOIN core.moodle_seats AS seat USING (user_id)
WHERE seat.student_id IS DISTINCT FROM match.student_id
    AND (seat.student_id IS NULL OR seat.student_id = ANY(ARRAY(
        SELECT held_id FROM moodle_match WHERE held_id <> student_id
    )));

UPDATE core.moodle_seats AS seat SET student_id = new_id
FROM moodle_move AS move
WHERE (seat.term_code, seat.course_code, seat.course_id, seat.user_id)
    = (move.term_code, move.course_code, move.course_id, move.user_id);
SELECT count(old_id) FROM moodle_move

-- name: move_rows
UPDATE {table} AS held SET student_id = new_id
FROM moodle_move AS move
WHERE source = 'moodle' AND (held.term_code, held.course_code, held.student_id) = (move.term_code, move.course_code, old_id)
    AND (%(can_repeat)s OR NOT EXISTS (
        SELECT FROM {table} AS other
        WHERE (other.term_code, other.course_code, other.student_id) = (move.term_code, move.course_code, new_id)
    ))

-- name: finish_move
DELETE FROM core.fingerprints
WHERE source = 'moodle' AND (term_code, course_code) IN (SELECT term_code, course_code FROM moodle_move);
DELETE FROM core.students AS student
WHERE source = 'moodle' AND student_id IN (SELECT old_id FROM moodle_move)
    AND NOT EXISTS (SELECT FROM core.identities WHERE identities.student_id = student.student_id)

-- name: due_seats
SELECT seat.*, start_date, end_date, from_date, until_date,
    -- Leaving by the census date is a change of course, and leaving once the offering is over is no withdrawal.
    (left_date <= start_date + %(census_days)s AND left_date < end_date OR enrolled_date > end_date) IS NOT TRUE AS is_enrolment,
    CASE WHEN left_date < end_date THEN left_date END AS withdrawn_date
FROM (
    SELECT term_code, course_code, course_id, start_date, least(end_date, closed_date) AS end_date, from_date, until_date
    FROM core.moodle_runs WHERE is_due
) AS run
JOIN core.moodle_seats AS seat USING (term_code, course_code, course_id)

-- name: due_runs
-- Their numbers stand for them in Moodle's database.
SELECT row_number() OVER (ORDER BY term_code, course_code, course_id) AS number, term_code, course_code, course_id,
    run.start_date, CASE WHEN is_own THEN least(run.end_date, closed_date) ELSE run.end_date END AS end_date,
    from_date, until_date, coalesce(offering.pass_mark, %(pass_mark)s) AS pass_mark
FROM core.moodle_runs AS run JOIN core.offerings AS offering USING (term_code, course_code)
WHERE is_due

-- name: count_seats
-- In a course that serves several offerings at once, a student's work goes to the one that they are enrolled
-- in, and waits while they are in none. Returns the seats that count from tonight, after a first load.
CREATE TEMPORARY TABLE moodle_change ON COMMIT DROP AS
WITH shared AS (
    SELECT course_id, from_date FROM core.moodle_runs WHERE is_due GROUP BY 1, 2 HAVING count(*) > 1
), chosen AS (
    SELECT DISTINCT ON (course_id, from_date, user_id) course_id, user_id, seat.term_code, seat.course_code
    FROM ({due_seats}) AS seat
    JOIN shared USING (course_id, from_date)
    LEFT JOIN core.enrolments AS enrolment
        ON (enrolment.term_code, enrolment.course_code, enrolment.student_id)
            = (seat.term_code, seat.course_code, seat.student_id)
        AND source <> 'moodle'
    WHERE enrolment.student_id IS NOT NULL OR NOT %(has_enrolments)s
    ORDER BY course_id, from_date, user_id, known_until DESC NULLS LAST, enrolment.withdrawn_date DESC, 3, 4
)
SELECT term_code, course_code, course_id, user_id, student_id, NOT is_counted AS is_counted
FROM ({due_seats}) AS seat
WHERE is_counted <> (
    (course_id, from_date) NOT IN (TABLE shared) OR (course_id, user_id, term_code, course_code) IN (TABLE chosen)
);
ANALYZE moodle_change;

-- Views that the log still has are read again, and the rest are moved.
DELETE FROM core.daily_activity AS held
WHERE source = 'moodle' AND event_date > %(log_start)s AND (term_code, course_code, student_id) IN (
    SELECT term_code, course_code, student_id FROM moodle_change WHERE NOT is_counted
) AND EXISTS (SELECT FROM moodle_change WHERE NOT is_counted);

UPDATE core.daily_activity AS held SET term_code = joined.term_code, course_code = joined.course_code
FROM moodle_change AS parted JOIN moodle_change AS joined USING (course_id, user_id)
WHERE NOT parted.is_counted AND joined.is_counted AND source = 'moodle'
    AND (held.term_code, held.course_code, held.student_id) = (parted.term_code, parted.course_code, parted.student_id)
    AND EXISTS (SELECT FROM moodle_change WHERE NOT is_counted);

UPDATE core.moodle_seats AS seat SET is_counted = change.is_counted
FROM moodle_change AS change
WHERE (seat.term_code, seat.course_code, seat.course_id, seat.user_id)
    = (change.term_code, change.course_code, change.course_id, change.user_id);

SELECT array_agg(DISTINCT course_id) AS courses, array_agg(course_id)::text AS course_ids,
    array_agg(user_id)::text AS user_ids
FROM moodle_change WHERE is_counted AND %(has_history)s

-- name: own_enrolments
SELECT term_code, course_code, user_id AS student_id, enrolled_date, withdrawn_date, (
    SELECT count(DISTINCT earlier.term_code)
    FROM core.moodle_seats AS earlier JOIN core.moodle_runs AS run USING (term_code, course_code, course_id)
    WHERE (earlier.student_id, earlier.course_code) = (seat.student_id, seat.course_code)
        AND run.start_date < seat.start_date AND earlier.enrolled_date <= run.end_date
        AND (earlier.left_date <= run.start_date + %(census_days)s) IS NOT TRUE
) AS previous_attempts
FROM ({due_seats}) AS seat
WHERE is_counted AND is_enrolment

-- name: tonight
-- The runs and seats that are read tonight, or those of some offerings, as arrays to send to Moodle's database.
WITH run AS (
    SELECT * FROM ({due_runs}) AS run
    WHERE %(terms)s::text[] IS NULL
        OR (term_code, course_code) IN (SELECT * FROM unnest(%(terms)s::text[], %(codes)s::text[]))
), seat AS (
    SELECT number, user_id, is_removed, is_enrolment AND withdrawn_date IS NULL AS has_stayed, enrolled_date, left_date,
        enrolled_date > run.start_date AS is_late,
        left_date < run.end_date AND left_date <= %(as_of)s
            AND left_date < max(coalesce(left_date, 'infinity')) OVER (PARTITION BY user_id, term_code, course_code) AS has_moved
    FROM run JOIN ({due_seats}) AS seat USING (term_code, course_code, course_id)
    WHERE is_counted
)
SELECT * FROM (
    SELECT coalesce(array_agg(DISTINCT course_id), '{}')::text AS courses, array_agg(number)::text AS numbers,
        array_agg(course_id)::text AS course_ids, array_agg(term_code)::text AS term_codes,
        array_agg(course_code)::text AS course_codes, array_agg(start_date)::text AS start_dates,
        array_agg(end_date)::text AS end_dates, array_agg(from_date)::text AS from_dates,
        array_agg(until_date)::text AS until_dates, array_agg(pass_mark)::text AS pass_marks
    FROM run
) AS runs, (
    SELECT array_agg(number)::text AS seat_numbers, array_agg(user_id)::text AS user_ids,
        array_agg(is_removed)::text AS are_removed, array_agg(has_stayed)::text AS have_stayed
    FROM seat
) AS seats, (
    SELECT array_agg(number)::text AS late_numbers, array_agg(user_id)::text AS late_users,
        array_agg(enrolled_date)::text AS late_dates
    FROM seat WHERE is_late
) AS latecomers, (
    SELECT array_agg(number)::text AS moved_numbers, array_agg(user_id)::text AS moved_users,
        array_agg(left_date)::text AS moved_dates
    FROM seat WHERE has_moved
) AS movers

-- name: groups
-- The students of these runs, by the groups that they are in.
SELECT number, coalesce(group_ids, '{}') AS group_ids, array_agg(user_id) AS user_ids
FROM ({due_runs}) AS run JOIN core.moodle_seats USING (term_code, course_code, course_id)
WHERE is_counted AND number = ANY(%(numbers)s::bigint[])
GROUP BY 1, 2

-- name: is_due
(held.term_code, held.course_code) IN (SELECT term_code, course_code FROM core.moodle_runs WHERE is_due)

-- name: is_on_list
-- Moodle deletes the work of those whom it unenrols, and everyone's when an ended course is reset. Ours stays.
NOT EXISTS (
    SELECT FROM ({due_seats}) AS seat
    WHERE (seat.term_code, seat.course_code, seat.student_id) = (held.term_code, held.course_code, held.student_id)
        AND is_counted AND (is_removed OR end_date < %(as_of)s)
)

-- name: is_mark_withdrawn
-- Who is set what is worked out afresh each night.
(held.status = 'not_assigned' OR {is_on_list})

-- name: has_no_result
-- A result outlasts the gradebook's reset. It goes only if the student is no longer one who stayed to the end.
NOT EXISTS (
    SELECT FROM ({due_seats}) AS seat
    WHERE (seat.term_code, seat.course_code, seat.student_id) = (held.term_code, held.course_code, held.student_id)
        AND is_counted AND is_enrolment AND withdrawn_date IS NULL AND end_date <= %(as_of)s
)

-- name: list_viewers
-- The seats whose views may be read tonight, and the days on which they count. Views from before that come round
-- again in two ways: with whole days, or from quarantine.
CREATE TEMPORARY TABLE moodle_viewer ON COMMIT DROP AS
SELECT term_code, course_code, course_id::text AS course_id, user_id::text AS user_id, seat.student_id, from_date,
    least(until_date, end_date + %(settle_days)s, lead(from_date) OVER stays - 1) AS until_date,
    %(has_history)s AND change.user_id IS NOT NULL AS is_new
FROM (
    SELECT * FROM core.moodle_runs
    WHERE NOT is_set_aside AND (
        is_due OR NOT %(is_sample)s AND least(until_date, end_date + %(settle_days)s) >= %(since)s
        OR EXISTS (SELECT FROM core.event_watermarks WHERE source = 'moodle' AND reread_date IS NOT NULL)
        OR course_id::text IN (
            SELECT row_values ->> 'course_code' FROM quarantine.rows WHERE (source, dataset) = ('moodle', 'activity')
        )
    )
) AS run
JOIN core.moodle_seats AS seat USING (term_code, course_code, course_id)
LEFT JOIN moodle_change AS change USING (term_code, course_code, course_id, user_id)
WHERE seat.is_counted
WINDOW stays AS (PARTITION BY user_id, course_id ORDER BY from_date)

-- name: placement
-- Each view goes to the seat that its viewer had in the course that day.
LEFT JOIN moodle_viewer AS seat ON (seat.course_id, seat.user_id) = (given.course_code, given.external_id)
    AND given.event_date BETWEEN seat.from_date AND seat.until_date
CROSS JOIN LATERAL (
    SELECT seat.term_code, seat.course_code, CASE
        WHEN seat.user_id IS NULL THEN 'not by a student of an offering'
        WHEN seat.is_new AND NOT %(is_refill)s THEN 'read with the history of a new enrolment'
        WHEN NOT seat.is_new AND %(is_refill)s THEN 'loaded before'
        WHEN %(is_refill)s AND given.event_date = %(log_start)s AND (seat.term_code, seat.course_code, seat.student_id) IN (
            SELECT term_code, course_code, student_id FROM core.daily_activity
            WHERE source = 'moodle' AND event_date = %(log_start)s AND term_code IN (SELECT term_code FROM moodle_change)
        ) THEN 'loaded before'
    END AS filter
) AS placed
