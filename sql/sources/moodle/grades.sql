-- These run in Moodle's database, for the runs that are read tonight and the students whose work counts in them.

-- name: grade
-- Every state that the grades of `item` have had in their run. `timemodified` in the grade itself misses some
-- changes, so its present state is placed after all of its history. Unenrolling a student deletes their
-- grades, which takes no mark away from them.
SELECT *, to_timestamp(time)::date AS known_date
FROM (
    SELECT item.*, userid, finalgrade, rawgrademin, rawgrademax, is_excluded, step, is_removed, has_stayed,
        nullif(max(time) OVER (PARTITION BY userid, item.id, number ORDER BY step ROWS UNBOUNDED PRECEDING), 0) AS time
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
WHERE time IS NULL OR time >= lower(span) AND time < upper(span)

-- name: gradebook_fingerprints
-- Changes with anything that `marks` or `results` reads, at the cost of no sorting. History is never edited.
SELECT term_code, course_code,
    md5((end_date, from_date, until_date, pass_mark, end_date <= %(as_of)s, %(lag_days)s, pieces, seats, items, bars, moves)
        ::text) AS fingerprint
FROM ({run}) AS run
LEFT JOIN (
    SELECT number, array_agg((id, deadline)::text ORDER BY id) AS pieces FROM ({piece}) AS piece GROUP BY number
) AS work USING (number)
LEFT JOIN (
    SELECT number, sum(hashtextextended((userid, is_removed, has_stayed)::text, 0)) AS seats
    FROM ({seat}) AS seat GROUP BY number
) AS class USING (number)
LEFT JOIN (
    SELECT number, sum(hashtextextended((id, userid)::text, 0)) AS bars FROM ({barred}) AS barred GROUP BY number
) AS restricted USING (number)
LEFT JOIN (
    SELECT number, sum(hashtextextended((userid, left_date)::text, 0)) AS moves FROM ({moved}) AS moved GROUP BY number
) AS movers USING (number)
LEFT JOIN (
    SELECT courseid, array_agg((
        id, gradetype, grademin, grademax, gradepass, needsupdate,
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

-- name: not_assigned
-- Work behind a restriction is not set for those whom it bars. Where several courses serve one offering, a student
-- is set only the work of their own, and after a move only what was already due in the one that they left.
WITH section AS MATERIALIZED (
    SELECT * FROM (
        SELECT number, term_code, course_code, count(*) OVER (PARTITION BY term_code, course_code) AS sections
        FROM ({run}) AS run
    ) AS counted
    WHERE sections > 1
), member AS MATERIALIZED (
    SELECT term_code, course_code, userid, array_agg(number) AS numbers
    FROM section JOIN ({seat}) AS seat USING (number)
    GROUP BY 1, 2, 3
), reason AS (
    SELECT number, userid, id, start_date AS since FROM ({barred}) AS barred JOIN item USING (number, id)
    UNION ALL
    SELECT number, userid, id, start_date FROM item JOIN member USING (term_code, course_code) WHERE number <> ALL (numbers)
    UNION ALL
    SELECT number, userid, id, left_date FROM ({moved}) AS moved JOIN item USING (number)
    WHERE left_date <= start_date + %(census_days)s OR (to_timestamp(deadline)::date < left_date) IS NOT TRUE
)
SELECT number, userid, id, least(min(since), %(as_of)s) AS known_date FROM reason GROUP BY userid, id, number

-- name: marks
-- How each grade stood at the end of each day on which it changed. A mark shows that the work was set after all.
WITH item AS MATERIALIZED (
    SELECT number, term_code, course_code, start_date, span, id, bottom, deadline FROM ({piece}) AS piece
), state AS (
    SELECT number, userid, id, known_date, step, finalgrade - bottom AS score,
        CASE WHEN is_excluded THEN 'excused' WHEN finalgrade IS NULL THEN 'unmarked' ELSE 'marked' END AS status
    FROM ({grade}) AS grade
    UNION ALL
    SELECT *, -1, NULL, 'not_assigned' FROM ({not_assigned}) AS not_assigned
)
SELECT term_code, course_code, userid AS student_id, id AS assessment_id, known_date, score,
    CASE WHEN status = 'unmarked' AND is_barred THEN 'not_assigned' ELSE status END AS status
FROM (
    SELECT *, lead(known_date, 1, 'infinity') OVER so_far AS next_date,
        bool_or(status = 'not_assigned') OVER so_far AS is_barred,
        bool_or(status IN ('marked', 'excused')) OVER so_far AS has_been_marked,
        bool_or(status IN ('marked', 'excused')) OVER grade AS is_ever_marked
    FROM state
    WINDOW grade AS (PARTITION BY userid, id, number), so_far AS (grade ORDER BY step ROWS UNBOUNDED PRECEDING)
) AS state
JOIN ({run}) AS run USING (number)
WHERE has_been_marked AND next_date IS DISTINCT FROM known_date OR status = 'not_assigned' AND NOT is_ever_marked

-- name: results
-- The course totals of those who stayed to the end. Moodle declares no total final, so one counts from
-- `lag_days` after the end, or later while some piece of work has no marks yet, up to three times as long.
WITH item AS (
    SELECT number, term_code, course_code, end_date, pass_mark, span, total.id, grademin, grademax, gradepass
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
        SELECT number, span, id FROM ({piece}) AS piece WHERE end_date <= %(as_of)s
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
    -- `unset` is the work that a student was barred from. Moodle leaves it in the course's maximum, and may count
    -- it as zero.
    SELECT number, userid, count(*) AS piece_count, bool_or(is_excluded) AS has_exclusion, count(points) AS unset_count,
        sum(points) AS unset_points, bool_or(is_zeroed) AS is_zeroed
    FROM (
        SELECT DISTINCT ON (number, userid, id) * FROM (
            SELECT number, userid, id, is_excluded, NULL AS points, false AS is_zeroed FROM work
            UNION ALL
            SELECT number, userid, piece.id, false, max_score, aggregateonlygraded = 0
            FROM ({barred}) AS barred
            JOIN ({piece}) AS piece USING (number, id)
            JOIN {grade_categories} AS category ON category.id = categoryid
        ) AS either
        ORDER BY number, userid, id, points NULLS FIRST
    ) AS piece
    GROUP BY number, userid
), compared AS (
    -- Groups that each have their own version of a piece are all set as much.
    SELECT total.*, usual_max, has_exclusion, is_zeroed,
        piece_count - min(coalesce(unset_count, 0)) OVER class AS piece_count,
        coalesce(unset_points, 0) - min(coalesce(unset_points, 0)) OVER class AS fewer_points
    FROM total JOIN usual USING (number) LEFT JOIN student USING (number, userid)
    WINDOW class AS (PARTITION BY number)
)
SELECT term_code, course_code, userid AS student_id,
    least(100, greatest(0, 100 * (finalgrade - rawgrademin) / (rawgrademax - rawgrademin))) AS score,
    CASE
        WHEN NOT has_passed AND is_zeroed AND fewer_points > 0 THEN 'pending'
        WHEN NOT has_passed THEN 'failed'
        -- Moodle leaves unmarked work out by default, so a student who soon stopped can have a high total.
        WHEN has_passed AND piece_count < avg(piece_count) OVER (PARTITION BY number) / 2 THEN 'pending'
        WHEN has_passed THEN 'passed'
    END AS outcome,
    greatest(end_date + %(lag_days)s, reached_date, least(coalesce(last_date, end_date), end_date + 3 * %(lag_days)s))
        AS known_date
FROM (
    SELECT *, CASE
        WHEN gradepass > grademin AND fewer_points = 0 THEN finalgrade >= gradepass
        WHEN gradepass > grademin THEN finalgrade >= gradepass * least(1, greatest(rawgrademax, grademax - fewer_points) / grademax)
        -- For the same reason, a pass mark in percent is a share of what the class could earn.
        ELSE 100 * (finalgrade - rawgrademin) >= pass_mark::numeric * (
            CASE WHEN has_exclusion THEN rawgrademax ELSE greatest(rawgrademax, usual_max - fewer_points) END - rawgrademin
        )
    END AS has_passed
    FROM compared
) AS judged
LEFT JOIN marking USING (number)
