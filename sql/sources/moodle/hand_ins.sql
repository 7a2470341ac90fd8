-- These run in Moodle's database, for the runs that are read tonight and the students whose work counts in them.

-- name: teamless
-- Moodle puts whoever is in no group of a team assignment's grouping, or in several, in its default team.
SELECT number, piece.id, userid, needs_team, iteminstance, span
FROM piece
JOIN ({seat}) AS seat USING (number)
LEFT JOIN (
    SELECT piece.number, piece.id, userid FROM piece
    JOIN {groups} AS team USING (courseid)
    JOIN {groups_members} AS member ON member.groupid = team.id
    LEFT JOIN {groupings_groups} AS link ON (link.groupingid, link.groupid) = (team_grouping, team.id)
    WHERE participation IS DISTINCT FROM 0 AND team_grouping >= 0 AND (team_grouping = 0 OR link.groupid IS NOT NULL)
    GROUP BY piece.number, piece.id, userid
    HAVING count(*) = 1
) AS placed USING (number, id, userid)
WHERE team_grouping IS NOT NULL AND placed.userid IS NULL AND NOT is_removed
    AND %(has_groups)s AND (team_grouping = 0 OR %(has_groupings)s)

-- name: extensions
-- Each of a piece's two dates is taken from an extension, else the student's own override, else a group's: for an
-- assignment the one with the lowest sortorder, and otherwise the most lenient. 0 lifts a date.
WITH piece AS ({piece}), override AS (
    SELECT 'assign' AS kind, assignid AS instance, userid, groupid, duedate AS due, cutoffdate AS closes, sortorder
    FROM {assign_overrides} AS override
    UNION ALL
    SELECT 'quiz', quiz, userid, groupid, duedate, timeclose, NULL FROM {quiz_overrides} AS override
    UNION ALL
    SELECT 'lesson', lessonid, userid, groupid, deadline, NULL, NULL FROM {lesson_overrides} AS override
), late_start AS (
    -- With relative dates, an assignment is due as much later as the student's enrolment starts.
    SELECT courseid, userid, coalesce(
        min(timestart) FILTER (WHERE enrolment.status = 0 AND method.status = 0), min(timestart)
    ) - startdate AS delay
    FROM {course} AS course
    JOIN {enrol} AS method ON courseid = course.id
    JOIN {user_enrolments} AS enrolment ON enrolid = method.id
    WHERE course.id = ANY(%(courses)s) AND relativedatesmode = 1
    GROUP BY courseid, userid, startdate
), latecomer AS (
    SELECT * FROM unnest(%(late_numbers)s::int[], %(late_users)s::bigint[], %(late_dates)s::date[])
        AS latecomer (number, userid, enrolled_date)
), change (number, id, userid, precedence, sortorder, due, closes) AS (
    SELECT number, id, userid, 0, NULL::bigint, 0::bigint, 0::bigint FROM ({teamless}) AS teamless WHERE needs_team
    UNION ALL
    SELECT number, piece.id, userid, 1, NULL, extensionduedate, NULL
    FROM piece JOIN {assign_user_flags} AS flag ON itemmodule = 'assign' AND assignment = iteminstance
    WHERE extensionduedate > 0
    UNION ALL
    SELECT number, piece.id, coalesce(override.userid, member.userid), 2 + (override.userid IS NULL)::int,
        override.sortorder, override.due, override.closes
    FROM piece JOIN override ON (kind, instance) = (itemmodule, iteminstance)
    LEFT JOIN {groups_members} AS member USING (groupid)
    UNION ALL
    SELECT number, id, userid, 4, NULL, due + delay, NULL
    FROM piece JOIN late_start USING (courseid) WHERE itemmodule = 'assign' AND delay > 0
    UNION ALL
    SELECT number, id, userid, 5, NULL, NULL, NULL
    FROM piece JOIN latecomer USING (number) WHERE to_timestamp(deadline)::date <= enrolled_date
), effective AS (
    SELECT term_code, course_code, number, id, userid, to_timestamp(deadline)::date AS usual_date, to_timestamp(coalesce(
        nullif(coalesce((
            array_agg(change.due ORDER BY precedence, change.sortorder, -nullif(change.due, 0) NULLS FIRST)
                FILTER (WHERE change.due = 0 OR change.due <@ span)
        )[1], piece.due), 0),
        nullif(coalesce((
            array_agg(change.closes ORDER BY precedence, change.sortorder, -nullif(change.closes, 0) NULLS FIRST)
                FILTER (WHERE change.closes = 0 OR change.closes <@ span)
        )[1], piece.closes), 0)
    ))::date AS own_date
    FROM piece JOIN change USING (number, id)
    GROUP BY term_code, course_code, number, id, userid, deadline, piece.due, piece.closes
)
SELECT term_code, course_code, userid AS student_id, id AS assessment_id, due_date,
    -- Moodle does not date an override. It must have been made by the time that it mattered.
    least(usual_date, due_date, %(as_of)s) AS known_date
FROM effective
JOIN ({seat}) AS seat USING (number, userid)
LEFT JOIN latecomer USING (number, userid)
-- Nobody misses work that fell due before they joined.
CROSS JOIN LATERAL (SELECT CASE WHEN (own_date <= enrolled_date) IS NOT TRUE THEN own_date END) AS own (due_date)
WHERE due_date IS DISTINCT FROM usual_date

-- name: submissions
-- The first hand-in stands, whatever became of it: a teacher may reopen an assignment, or send it back as a draft.
WITH piece AS ({piece}), assignment AS NOT MATERIALIZED (
    SELECT number, piece.id, moduleid, userid, groupid, status, submission.timemodified AS time
    FROM piece JOIN {assign_submission} AS submission ON itemmodule = 'assign' AND assignment = iteminstance
), hand_in (number, id, userid, time) AS (
    -- A team's submission has no user, and the default team's has no group.
    SELECT number, assignment.id, coalesce(member.userid, assignment.userid), time
    FROM assignment LEFT JOIN {groups_members} AS member ON assignment.userid = 0 AND member.groupid = assignment.groupid
    WHERE status = 'submitted'
    UNION ALL
    SELECT number, id, userid, (
        SELECT min(timemodified) FROM {assign_submission} AS submission
        WHERE assignment = iteminstance AND submission.userid = 0 AND groupid = 0 AND status = 'submitted'
            AND timemodified <@ span
    )
    FROM ({teamless}) AS teamless
    UNION ALL
    SELECT number, id, userid, (
        SELECT max(timecreated) FROM {log} AS event
        WHERE event.userid = assignment.userid AND contextlevel = 70 AND contextinstanceid = moduleid
            AND target = 'assessable' AND action = 'submitted'
    )
    FROM assignment WHERE status = 'draft' AND userid > 0
    UNION ALL
    SELECT number, piece.id, userid, timefinish
    FROM piece JOIN {quiz_attempts} AS attempt ON itemmodule = 'quiz' AND quiz = iteminstance
    WHERE state IN ('finished', 'submitted') AND preview = 0
    UNION ALL
    SELECT number, piece.id, userid, completed
    FROM piece JOIN {lesson_grades} AS attempt ON itemmodule = 'lesson' AND lessonid = iteminstance
    UNION ALL
    -- A lesson with no questions gives no grade.
    SELECT number, piece.id, userid, lessontime
    FROM piece JOIN {lesson_timer} AS attempt ON itemmodule = 'lesson' AND lessonid = iteminstance
    WHERE completed = 1
    UNION ALL
    SELECT number, piece.id, post.userid, post.created
    FROM piece
    JOIN {forum_discussions} AS thread ON itemmodule = 'forum' AND forum = iteminstance
    JOIN {forum_posts} AS post ON discussion = thread.id
    WHERE post.deleted IS DISTINCT FROM 1
    UNION ALL
    SELECT number, piece.id, authorid, submission.timecreated
    FROM piece JOIN {workshop_submissions} AS submission ON itemmodule = 'workshop' AND workshopid = iteminstance
    WHERE shows_hand_ins AND example IS DISTINCT FROM 1
)
SELECT term_code, course_code, userid AS student_id, id AS assessment_id, to_timestamp(time)::date AS submitted_date
FROM (
    SELECT number, userid, id, min(time) AS time FROM hand_in JOIN ({run}) AS run USING (number)
    WHERE time >= from_time AND time < until_time
    GROUP BY userid, id, number
) AS first
JOIN ({seat}) AS seat USING (number, userid)
JOIN ({run}) AS run USING (number)
