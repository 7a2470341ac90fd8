-- These run in Moodle's database, for the runs that are read tonight and the students whose work counts in them.
-- `item`, `work` and `layout` are of the one course `run.courseid`. Joined whole, the planner takes them for a row or two and
-- loops over the other side, in time that grows with the square.

-- name: run
-- A WHERE clause compares with the ends of `span`: the planner takes `<@` to leave almost no rows, and then loops.
SELECT *, int8range(greatest(from_time, 1), greatest(from_time, until_time, 1)) AS span
FROM unnest(
    %(numbers)s::int[], %(course_ids)s::bigint[], %(term_codes)s::text[], %(course_codes)s::text[],
    %(start_dates)s::date[], %(end_dates)s::date[], %(from_dates)s::date[], %(until_dates)s::date[],
    %(pass_marks)s::float8[]
) AS run (number, courseid, term_code, course_code, start_date, end_date, from_date, until_date, pass_mark),
LATERAL (
    SELECT date_part('epoch', from_date::timestamptz)::bigint AS from_time,
        date_part('epoch', (until_date + 1)::timestamptz)::bigint AS until_time
) AS times

-- name: seat
SELECT * FROM unnest(
    %(seat_numbers)s::int[], %(user_ids)s::bigint[], %(are_removed)s::bool[], %(have_stayed)s::bool[]
) AS seat (number, userid, is_removed, has_stayed)

-- name: item
-- Marked work: no totals, calculations, outcomes or text. A scale's value is its position. Work may have a date on
-- which it is due, and a later one on which it closes. A workshop's second grade is for assessing others.
SELECT item.id, item.courseid, categoryid, itemname, itemmodule, iteminstance, item.sortorder, item.timecreated,
    aggregationcoef, aggregationcoef2, bottom, grademax - bottom AS max_score, module.id AS moduleid, completionexpected,
    coalesce(
        assign.duedate, quiz.duedate, forum.duedate, lesson.deadline,
        CASE WHEN is_review THEN workshop.assessmentend ELSE workshop.submissionend END
    ) AS due_time,
    coalesce(assign.cutoffdate, quiz.timeclose, forum.cutoffdate, scorm.timeclose) AS close_time,
    itemmodule = ANY(%(seen_kinds)s) AND NOT is_review AND nosubmissions IS DISTINCT FROM 1 AS shows_hand_ins,
    CASE WHEN teamsubmission = 1 THEN coalesce(teamsubmissiongroupingid, 0) END AS team_grouping,
    preventsubmissionnotingroup = 1 AS needs_team
FROM {grade_items} AS item
CROSS JOIN LATERAL (
    SELECT CASE gradetype WHEN 1 THEN grademin ELSE 0 END AS bottom, itemmodule = 'workshop' AND itemnumber = 1 AS is_review
) AS derived
LEFT JOIN {modules} AS kind ON kind.name = itemmodule
LEFT JOIN {course_modules} AS module
    ON (module.course, module.module, module.instance) = (item.courseid, kind.id, iteminstance)
LEFT JOIN {assign} AS assign ON itemmodule = 'assign' AND assign.id = iteminstance
LEFT JOIN {quiz} AS quiz ON itemmodule = 'quiz' AND quiz.id = iteminstance
LEFT JOIN {forum} AS forum ON itemmodule = 'forum' AND forum.id = iteminstance
LEFT JOIN {lesson} AS lesson ON itemmodule = 'lesson' AND lesson.id = iteminstance
LEFT JOIN {scorm} AS scorm ON itemmodule = 'scorm' AND scorm.id = iteminstance
LEFT JOIN {workshop} AS workshop ON itemmodule = 'workshop' AND workshop.id = iteminstance
WHERE item.courseid = run.courseid AND itemtype IN ('mod', 'manual') AND gradetype IN (1, 2)
    AND calculation IS NULL AND outcomeid IS NULL AND grademax > bottom AND (deletioninprogress <> 0) IS NOT TRUE
OFFSET 0

-- name: last_deadlines
SELECT run.courseid AS course_id, to_timestamp(max(due))::date AS due_date
FROM (SELECT id AS courseid, startdate, enddate FROM {course} AS course WHERE id = ANY(%(courses)s)) AS run
CROSS JOIN LATERAL ({item}) AS item
CROSS JOIN LATERAL (SELECT coalesce(nullif(due_time, 0), nullif(close_time, 0), completionexpected)) AS dated (due)
WHERE due BETWEEN startdate AND enddate
GROUP BY run.courseid

-- name: work
-- A date outside the run was set for another year's class. The date on which completion is expected serves where the
-- module has none of its own.
SELECT item.*, due, closes, coalesce(due, closes) AS deadline
FROM ({item}) AS item
CROSS JOIN LATERAL (
    SELECT CASE WHEN due_time <@ span THEN due_time END AS due, CASE
        WHEN close_time <@ span THEN close_time
        WHEN completionexpected <@ span AND (due_time <@ span) IS NOT TRUE THEN completionexpected
    END AS closes
) AS dated
WHERE coalesce(item.timecreated, 0) < until_time
OFFSET 0

-- name: piece
SELECT number, term_code, course_code, start_date, end_date, until_time, span, work.*
FROM ({run}) AS run CROSS JOIN LATERAL ({work}) AS work

-- name: layout
-- Modules as the course page shows them. A subsection's modules follow the module that stands for it, and are
-- behind its restrictions too. A question bank is a module that the page never shows.
WITH listed AS (
    SELECT module.id, kind.name AS kind, module.instance, groupingid,
        ARRAY[section.section, array_position(string_to_array(sequence, ','), module.id::text)] AS place,
        CASE WHEN component = 'mod_subsection' THEN itemid END AS subsection,
        ARRAY[module.availability, section.availability] AS restrictions,
        module.visible = 0 OR section.visible = 0 AS is_hidden
    FROM {course_modules} AS module
    JOIN {modules} AS kind ON kind.id = module.module
    JOIN {course_sections} AS section ON section.id = module.section
    WHERE module.course = run.courseid AND deletioninprogress = 0 AND kind.name <> 'qbank'
)
SELECT listed.id, listed.kind, listed.instance, listed.groupingid,
    row_number() OVER (ORDER BY parent.place || listed.place, listed.id) AS position,
    array_remove(array_remove(listed.restrictions || parent.restrictions, NULL), '') AS restrictions,
    listed.is_hidden OR parent.is_hidden IS TRUE AS is_hidden
FROM listed
LEFT JOIN listed AS parent ON (parent.kind, parent.instance) = ('subsection', listed.subsection)

-- name: gates
-- Work that is hidden or restricted. A hidden course hides all of it, but many sites hide a course once it has ended.
SELECT number, gate.*, date_part('epoch', start_date::timestamptz)::bigint AS start_time
FROM ({run}) AS run
JOIN (SELECT id AS courseid, visible FROM {course} AS course) AS course USING (courseid)
CROSS JOIN LATERAL (SELECT (visible = 0 AND %(as_of)s < end_date) IS TRUE) AS shown (is_closed)
CROSS JOIN LATERAL (
    SELECT work.id, restrictions, is_hidden OR is_closed AS is_hidden, coalesce(groupingid, 0) AS grouping_id, deadline
    FROM ({layout}) AS layout JOIN ({work}) AS work ON moduleid = layout.id
    WHERE is_hidden OR is_closed OR cardinality(restrictions) > 0
    OFFSET 0
) AS gate

-- name: groupings
SELECT groupingid AS id, array_agg(groupid) AS group_ids
FROM {groupings_groups} AS link JOIN {groups} AS team ON team.id = groupid
WHERE courseid = ANY(%(courses)s)
GROUP BY groupingid

-- name: barred
-- The students whom a restriction keeps from a piece of work.
SELECT * FROM unnest(%(barred_numbers)s::int[], %(barred_items)s::bigint[], %(barred_users)s::bigint[])
    AS barred (number, id, userid)

-- name: activities
SELECT term_code, course_code, layout.id AS activity_id, kind AS activity_type, name AS title, position
FROM ({run}) AS run
CROSS JOIN LATERAL ({layout}) AS layout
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
    to_timestamp(deadline)::date AS due_date,
    CASE
        WHEN piece.id = ANY(%(uncertain_items)s::bigint[]) THEN 'never'
        WHEN team_grouping >= 0 AND NOT %(has_groups)s OR team_grouping > 0 AND NOT %(has_groupings)s THEN 'never'
        WHEN shows_hand_ins THEN 'overdue'
        ELSE 'never'
    END AS missed_when,
    row_number() OVER (PARTITION BY piece.number ORDER BY position, sortorder, piece.id) AS position,
    -- Work that was set during the run was not known before. A later date is that of a restore.
    CASE WHEN created > start_date AND created <= end_date THEN created END AS known_date
FROM piece
CROSS JOIN LATERAL (SELECT to_timestamp(timecreated)::date) AS dated (created)
LEFT JOIN weighted ON (weighted.number, itemid) = (piece.number, piece.id)
LEFT JOIN (
    SELECT number, id, position FROM ({run}) AS run CROSS JOIN LATERAL ({layout}) AS layout
) AS layout ON (layout.number, layout.id) = (piece.number, moduleid)

-- name: moved
-- The students who left one course for another that serves the same offering.
SELECT * FROM unnest(%(moved_numbers)s::int[], %(moved_users)s::bigint[], %(moved_dates)s::date[])
    AS moved (number, userid, left_date)
