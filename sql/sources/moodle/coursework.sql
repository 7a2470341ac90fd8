-- These run in Moodle's database, for the runs that are read tonight and the students whose work counts in them.

-- name: run
SELECT *,
    date_part('epoch', from_date::timestamptz)::bigint AS from_time,
    date_part('epoch', (until_date + 1)::timestamptz)::bigint AS until_time
FROM unnest(
    %(numbers)s::int[], %(course_ids)s::bigint[], %(term_codes)s::text[], %(course_codes)s::text[],
    %(start_dates)s::date[], %(end_dates)s::date[], %(from_dates)s::date[], %(until_dates)s::date[],
    %(pass_marks)s::float8[]
) AS run (number, courseid, term_code, course_code, start_date, end_date, from_date, until_date, pass_mark)

-- name: seat
SELECT * FROM unnest(
    %(seat_numbers)s::int[], %(user_ids)s::bigint[], %(are_removed)s::bool[], %(have_stayed)s::bool[]
) AS seat (number, userid, is_removed, has_stayed)

-- name: piece
-- The marked work of each run: no totals, calculations, outcomes or text. A scale's value is its position.
SELECT number, term_code, course_code, start_date, end_date, from_time, until_time, item.id, item.courseid,
    categoryid, itemname, itemmodule, iteminstance, item.sortorder, item.timecreated, aggregationcoef, aggregationcoef2,
    bottom, grademax - bottom AS max_score,
    -- A due date outside the run was set for another year's class.
    CASE WHEN due >= from_time AND due < until_time THEN due END AS due
FROM ({run}) AS run
JOIN {grade_items} AS item USING (courseid)
LEFT JOIN {assign} AS assign ON itemmodule = 'assign' AND assign.id = iteminstance
LEFT JOIN {quiz} AS quiz ON itemmodule = 'quiz' AND quiz.id = iteminstance
CROSS JOIN LATERAL (
    SELECT CASE gradetype WHEN 1 THEN grademin ELSE 0 END AS bottom, coalesce(assign.duedate, quiz.timeclose) AS due
) AS derived
WHERE item.courseid = ANY(%(courses)s) AND itemtype IN ('mod', 'manual') AND gradetype IN (1, 2)
    AND calculation IS NULL AND outcomeid IS NULL AND grademax > bottom AND coalesce(item.timecreated, 0) < until_time
    -- NOT EXISTS would let the planner read these modules again for each row.
    AND ((itemmodule, iteminstance) IN (
        SELECT kind.name, module.instance FROM {course_modules} AS module JOIN {modules} AS kind ON kind.id = module.module
        WHERE deletioninprogress <> 0 AND module.course = ANY(%(courses)s)
    )) IS NOT TRUE

-- name: layout
-- Modules as the course page shows them. A subsection's modules follow the module that stands for it.
WITH listed AS (
    SELECT module.id, module.course AS courseid, kind.name AS kind, module.instance,
        ARRAY[section.section, array_position(string_to_array(sequence, ','), module.id::text)] AS place,
        -- Moodle has had these two columns only since 4.4.
        CASE WHEN fields ->> 'component' = 'mod_subsection' THEN (fields ->> 'itemid')::bigint END AS subsection
    FROM {course_modules} AS module
    JOIN {modules} AS kind ON kind.id = module.module
    JOIN (
        SELECT id, section, sequence, to_jsonb(whole) AS fields FROM {course_sections} AS whole
        WHERE course = ANY(%(courses)s)
    ) AS section ON section.id = module.section
    WHERE module.course = ANY(%(courses)s) AND deletioninprogress = 0
)
SELECT listed.id, listed.courseid, listed.kind, listed.instance,
    row_number() OVER (PARTITION BY listed.courseid ORDER BY parent.place || listed.place, listed.id) AS position
FROM listed
LEFT JOIN listed AS parent ON (parent.kind, parent.instance) = ('subsection', listed.subsection)

-- name: activities
SELECT term_code, course_code, layout.id AS activity_id, kind AS activity_type, name AS title, position
FROM ({run}) AS run
JOIN ({layout}) AS layout USING (courseid)
LEFT JOIN ({module_names}) AS named USING (kind, instance)
UNION ALL
SELECT DISTINCT term_code, course_code, 0, 'course', 'Course page', 0 FROM ({run}) AS run

-- name: assessments
-- A weight is the product of the shares on the way down from the course total.
WITH RECURSIVE piece AS ({piece}), member AS (
    SELECT number, categoryid AS parent, id AS itemid, NULL::bigint AS category, max_score, aggregationcoef, aggregationcoef2
    FROM piece
    UNION ALL
    SELECT number, category.parent, item.id, category.id, grademax - grademin, aggregationcoef, aggregationcoef2
    FROM ({run}) AS run
    JOIN {grade_items} AS item USING (courseid)
    JOIN {grade_categories} AS category ON category.id = iteminstance
    WHERE itemtype = 'category' AND item.courseid = ANY(%(courses)s)
), share AS (
    SELECT number, parent, itemid, category, is_top,
        points / nullif(sum(points) OVER (PARTITION BY number, parent), 0) AS share
    FROM (
        SELECT member.*, holder.parent IS NULL AS is_top, CASE aggregation
            WHEN 13 THEN CASE  -- natural, whose weights Moodle fills in when it first adds up
                WHEN sum(aggregationcoef2) OVER (PARTITION BY number, holder.id) > 0 THEN aggregationcoef2
                ELSE max_score
            END
            WHEN 10 THEN aggregationcoef  -- weighted mean
            WHEN 11 THEN max_score  -- simple weighted mean
            ELSE 1
        END AS points
        FROM member JOIN {grade_categories} AS holder ON holder.id = member.parent
    ) AS pointed
), weighted AS (
    SELECT number, itemid, category, share AS weight FROM share WHERE is_top
    UNION ALL
    SELECT share.number, share.itemid, share.category, weight * share
    FROM weighted JOIN share ON (share.number, share.parent) = (weighted.number, weighted.category)
)
SELECT term_code, course_code, piece.id AS assessment_id, itemname AS title,
    coalesce(itemmodule, 'manual') AS category, round(100 * weight, 4) AS weight, max_score,
    to_timestamp(due)::date AS due_date,
    row_number() OVER (PARTITION BY piece.number ORDER BY position, sortorder, piece.id) AS position,
    -- Work that was set during the run was not known before. A later date is that of a restore.
    CASE WHEN created > start_date AND created <= end_date THEN created END AS known_date
FROM piece
CROSS JOIN LATERAL (SELECT to_timestamp(timecreated)::date) AS dated (created)
LEFT JOIN weighted ON (weighted.number, itemid) = (piece.number, piece.id)
LEFT JOIN ({layout}) AS layout ON (kind, instance) = (itemmodule, iteminstance)

-- name: extensions
-- An extension comes first, then the student's own override, then a group's: for an assignment the one with
-- the lowest sortorder, and for a quiz the most lenient. 0 lifts the deadline.
WITH piece AS ({piece}), override AS (
    SELECT 'assign' AS kind, assignment AS instance, userid, extensionduedate AS due, 0 AS precedence, 0::bigint AS rank
    FROM {assign_user_flags} AS flag WHERE extensionduedate > 0
    UNION ALL
    SELECT 'assign', assignid, coalesce(override.userid, member.userid), duedate,
        1 + (override.userid IS NULL)::int, sortorder
    FROM {assign_overrides} AS override LEFT JOIN {groups_members} AS member USING (groupid)
    UNION ALL
    SELECT 'quiz', quiz, coalesce(override.userid, member.userid), timeclose,
        1 + (override.userid IS NULL)::int, -nullif(timeclose, 0)
    FROM {quiz_overrides} AS override LEFT JOIN {groups_members} AS member USING (groupid)
)
SELECT term_code, course_code, student_id, assessment_id, due_date,
    -- Moodle does not date an override. It must have been made by the time that it mattered.
    least(usual_date, due_date, %(as_of)s) AS known_date
FROM (
    SELECT DISTINCT ON (term_code, course_code, userid, piece.id)
        term_code, course_code, userid AS student_id, piece.id AS assessment_id,
        to_timestamp(nullif(override.due, 0))::date AS due_date, to_timestamp(piece.due)::date AS usual_date
    FROM piece
    JOIN override ON (kind, instance) = (itemmodule, iteminstance)
    JOIN ({seat}) AS seat USING (number, userid)
    WHERE override.due = 0 OR override.due >= from_time AND override.due < until_time
    ORDER BY term_code, course_code, userid, piece.id, precedence, rank NULLS FIRST
) AS effective
WHERE due_date IS DISTINCT FROM usual_date

-- name: submissions
WITH piece AS ({piece}), handed_in AS (
    -- A group's submission has no user.
    SELECT piece.*, coalesce(member.userid, submission.userid) AS userid, submission.timemodified AS time
    FROM piece
    JOIN {assign_submission} AS submission ON itemmodule = 'assign' AND assignment = iteminstance
    LEFT JOIN {groups_members} AS member ON submission.userid = 0 AND member.groupid = submission.groupid
    WHERE submission.status = 'submitted' AND submission.latest = 1
    UNION ALL
    SELECT piece.*, userid, timefinish
    FROM piece JOIN {quiz_attempts} AS attempt ON itemmodule = 'quiz' AND quiz = iteminstance
    WHERE state IN ('finished', 'submitted') AND preview = 0
)
SELECT term_code, course_code, userid AS student_id, id AS assessment_id,
    to_timestamp(min(time))::date AS submitted_date
FROM handed_in JOIN ({seat}) AS seat USING (number, userid)
WHERE time >= from_time AND time < until_time
GROUP BY term_code, course_code, userid, id

-- name: grade
-- Every state that the grades of `item` have had in their run. `timemodified` in the grade itself misses some
-- changes, so its present state is placed after all of its history. Unenrolling a student deletes their
-- grades, which takes no mark away from them.
SELECT *, to_timestamp(time)::date AS known_date
FROM (
    SELECT item.*, userid, finalgrade, rawgrademin, rawgrademax, is_excluded, step, is_removed, has_stayed,
        nullif(max(time) OVER (
            PARTITION BY userid, item.id, term_code, course_code ORDER BY step ROWS UNBOUNDED PRECEDING
        ), 0) AS time
    FROM item
    JOIN (
        SELECT itemid, userid, CASE WHEN action <> 3 THEN finalgrade END AS finalgrade, rawgrademin, rawgrademax,
            action <> 3 AND excluded > 0 AS is_excluded, action = 3 AS is_deletion, timemodified AS time, id AS step
        FROM {grade_grades_history} AS history
        UNION ALL
        SELECT itemid, userid, finalgrade, rawgrademin, rawgrademax, excluded > 0, false,
            greatest(timemodified, overridden, excluded), NULL
        FROM {grade_grades}
    ) AS state ON itemid = item.id
    JOIN ({seat}) AS seat USING (number, userid)
    WHERE NOT (is_deletion AND is_removed)
) AS state
WHERE time IS NULL OR time >= from_time AND time < until_time

-- name: gradebook_fingerprints
-- Changes with anything that `marks` or `results` reads, at the cost of no sorting. History is never edited.
SELECT term_code, course_code,
    md5((end_date, from_date, until_date, pass_mark, end_date <= %(as_of)s, %(lag_days)s, pieces, seats, items)::text)
        AS fingerprint
FROM ({run}) AS run
LEFT JOIN (
    SELECT number, array_agg(id ORDER BY id) AS pieces FROM ({piece}) AS piece GROUP BY number
) AS work USING (number)
LEFT JOIN (
    SELECT number, sum(hashtextextended((userid, is_removed, has_stayed)::text, 0)) AS seats
    FROM ({seat}) AS seat GROUP BY number
) AS class USING (number)
LEFT JOIN (
    SELECT courseid, array_agg((
        id, gradetype, grademin, gradepass, needsupdate,
        (SELECT (count(*), max(id)) FROM {grade_grades_history} AS history WHERE itemid = item.id),
        (
            SELECT sum(hashtextextended(
                (userid, finalgrade, rawgrademin, rawgrademax, timemodified, overridden, excluded)::text, 0
            ))
            FROM {grade_grades} WHERE itemid = item.id
        )
    )::text ORDER BY id) AS items
    FROM {grade_items} AS item WHERE courseid = ANY(%(courses)s) GROUP BY courseid
) AS gradebook USING (courseid)

-- name: marks
-- How each grade stood at the end of each day on which it changed.
WITH item AS NOT MATERIALIZED (
    SELECT number, term_code, course_code, from_time, until_time, id, bottom FROM ({piece}) AS piece
)
SELECT term_code, course_code, userid AS student_id, id AS assessment_id, known_date, finalgrade - bottom AS score,
    CASE WHEN is_excluded THEN 'excused' WHEN finalgrade IS NULL THEN 'unmarked' ELSE 'marked' END AS status
FROM (
    SELECT *, lead(known_date, 1, 'infinity') OVER by_step AS next_date,
        bool_or(finalgrade IS NOT NULL OR is_excluded) OVER by_step AS has_been_marked
    FROM ({grade}) AS grade
    WINDOW by_step AS (PARTITION BY userid, id, term_code, course_code ORDER BY step ROWS UNBOUNDED PRECEDING)
) AS state
WHERE has_been_marked AND next_date IS DISTINCT FROM known_date
UNION ALL
-- Where several courses serve one offering, a student is set only the work of their own.
SELECT term_code, course_code, userid, id, start_date, NULL, 'not_assigned'
FROM (
    WITH section AS MATERIALIZED (
        SELECT * FROM (
            SELECT number, term_code, course_code, start_date, count(*) OVER (PARTITION BY term_code, course_code) AS sections
            FROM ({run}) AS run
        ) AS counted
        WHERE sections > 1
    ), member AS MATERIALIZED (
        SELECT term_code, course_code, userid, array_agg(number) AS numbers
        FROM section JOIN ({seat}) AS seat USING (number)
        GROUP BY 1, 2, 3
    )
    SELECT section.*, userid FROM section JOIN member USING (term_code, course_code) WHERE number <> ALL (numbers)
) AS outsider
JOIN item USING (number, term_code, course_code)

-- name: results
-- The course totals of those who stayed to the end. Moodle declares no total final, so one counts from
-- `lag_days` after the end, or later while some piece of work has no marks yet, up to three times as long.
WITH item AS (
    SELECT number, term_code, course_code, end_date, pass_mark, from_time, until_time, total.id, grademin, gradepass
    FROM ({run}) AS run JOIN {grade_items} AS total USING (courseid)
    WHERE courseid = ANY(%(courses)s) AND itemtype = 'course' AND gradetype IN (1, 2) AND needsupdate = 0
        AND end_date <= %(as_of)s
), total AS (
    SELECT DISTINCT ON (number, userid) *,
        min(known_date) OVER (PARTITION BY number, userid, finalgrade) AS reached_date
    FROM ({grade}) AS grade
    WHERE has_stayed AND finalgrade IS NOT NULL AND rawgrademax > rawgrademin
    ORDER BY number, userid, step DESC
), usual AS (
    -- Not the highest maximum, which one resit or optional piece would raise.
    SELECT number, percentile_disc(0.75) WITHIN GROUP (ORDER BY rawgrademax) AS usual_max FROM total GROUP BY number
), work AS (
    WITH item AS (
        SELECT number, term_code, course_code, from_time, until_time, id FROM ({piece}) AS piece
        WHERE end_date <= %(as_of)s
    )
    SELECT item.number, item.id, userid, bool_or(is_excluded) AS is_excluded, min(known_date) AS marked_date
    FROM item LEFT JOIN ({grade}) AS grade
        ON (grade.number, grade.id) = (item.number, item.id) AND (finalgrade IS NOT NULL OR is_excluded)
    GROUP BY item.number, item.id, userid
), marking AS (
    SELECT number, max(first_date) AS last_date
    FROM (
        SELECT number, CASE WHEN count(userid) = 0 THEN 'infinity' ELSE min(marked_date) END AS first_date
        FROM work GROUP BY number, id
    ) AS piece
    GROUP BY number
), student AS (
    SELECT number, userid, count(*) AS piece_count, bool_or(is_excluded) AS has_exclusion FROM work GROUP BY 1, 2
)
SELECT term_code, course_code, userid AS student_id,
    least(100, greatest(0, 100 * (finalgrade - rawgrademin) / (rawgrademax - rawgrademin))) AS score,
    CASE
        WHEN NOT has_passed THEN 'failed'
        -- Moodle leaves unmarked work out by default, so a student who soon stopped can have a high total.
        WHEN has_passed AND piece_count < avg(piece_count) OVER (PARTITION BY number) / 2 THEN 'pending'
        WHEN has_passed THEN 'passed'
    END AS outcome,
    greatest(end_date + %(lag_days)s, reached_date, least(coalesce(last_date, end_date), end_date + 3 * %(lag_days)s))
        AS known_date
FROM (
    SELECT total.*, piece_count, CASE
        WHEN gradepass > grademin THEN finalgrade >= gradepass
        -- For the same reason, a pass mark in percent is a share of what the class could earn.
        ELSE 100 * (finalgrade - rawgrademin) >= pass_mark::numeric * (
            CASE WHEN has_exclusion THEN rawgrademax ELSE greatest(rawgrademax, usual_max) END - rawgrademin
        )
    END AS has_passed
    FROM total JOIN usual USING (number) LEFT JOIN student USING (number, userid)
) AS judged
LEFT JOIN marking USING (number)
