-- These run in the warehouse. Where a course serves no offering in place of the old one, the new codes are NULL.

-- name: offering
SELECT 1 AS found FROM core.offerings WHERE (term_code, course_code) = %(offering)s

-- name: is_of_items
assessment_id = ANY(%(item_ids)s::text[])

-- name: move_rows
UPDATE {table} AS held SET term_code = %(new_term)s, course_code = %(new_course)s
WHERE source = 'moodle' AND (term_code, course_code) = %(offering)s AND {is_chosen} AND %(new_term)s IS NOT NULL
    AND (%(can_repeat)s OR NOT EXISTS (
        SELECT FROM {table} AS other
        WHERE (other.term_code, other.course_code, {other_key}) = (%(new_term)s, %(new_course)s, {held_key})
    ));
DELETE FROM {table} WHERE source = 'moodle' AND (term_code, course_code) = %(offering)s AND {is_chosen}

-- name: move_seats
UPDATE core.moodle_seats
SET term_code = %(new_term)s, course_code = %(new_course)s, is_counted = is_counted AND %(stay_counted)s
WHERE (term_code, course_code) = %(offering)s AND course_id = %(course_id)s AND %(new_term)s IS NOT NULL;
DELETE FROM core.moodle_seats WHERE (term_code, course_code) = %(offering)s AND course_id = %(course_id)s;
DELETE FROM core.fingerprints
WHERE source = 'moodle' AND (term_code, course_code) IN (%(offering)s, (%(new_term)s, %(new_course)s))

-- name: drop_offering
DELETE FROM core.enrolments WHERE source = 'moodle' AND (term_code, course_code) = %(offering)s;
DELETE FROM core.results WHERE source = 'moodle' AND (term_code, course_code) = %(offering)s;
DELETE FROM core.offerings WHERE source = 'moodle' AND (term_code, course_code) = %(offering)s;
DELETE FROM core.fingerprints WHERE source = 'moodle' AND (term_code, course_code) = %(offering)s;
DELETE FROM core.terms WHERE source = 'moodle' AND term_code NOT IN (SELECT term_code FROM core.offerings)

-- name: recount_views
-- A purge may have cut the log's first day in two, so ours stands.
DELETE FROM core.daily_activity
WHERE source = 'moodle' AND (term_code, course_code) = %(offering)s AND event_date > %(log_start)s;
UPDATE core.moodle_seats SET is_counted = false WHERE (term_code, course_code) = %(offering)s

-- name: trim_views
DELETE FROM core.daily_activity
WHERE source = 'moodle' AND (term_code, course_code) = %(offering)s AND event_date > %(log_start)s
    AND event_date NOT BETWEEN %(from_date)s AND %(until_date)s
