-- These run in Moodle's database. {course} stands for the table `course` with the site's prefix, and so on.

-- name: tables
SELECT nspname AS schema, relname AS name,
    has_schema_privilege(pg_namespace.oid, 'USAGE') AND has_any_column_privilege(pg_class.oid, 'SELECT') AS is_readable,
    ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = pg_class.oid AND attnum > 0) AS columns
FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND nspname !~ '^(pg_|information_schema$)'

-- name: no_rows
(SELECT {columns} WHERE false)

-- name: widened
(SELECT *, {columns} FROM {table})

-- name: student_roles
SELECT coalesce(
    (SELECT string_to_array(nullif(value, ''), ',')::bigint[] FROM {config} AS config WHERE name = 'gradebookroles'),
    ARRAY(SELECT id FROM {role} WHERE archetype = 'student')
) AS roles

-- name: module_kinds
SELECT name FROM {modules} ORDER BY name

-- name: no_module_names
SELECT '' AS kind, 0::bigint AS instance, '' AS name WHERE false

-- name: module_names
SELECT %(kind)s, id, name::text FROM {table}

-- name: courses
-- A pass grade that equals the minimum is unset. Moodle gives a new course an end one year after its start, give or
-- take a change of the clocks, and that end stays when someone sets the start alone. A course that is being
-- deleted in the background may already have lost its marks.
SELECT course.id, shortname AS short_name, btrim(course.idnumber) AS id_number, fullname AS title,
    to_timestamp(nullif(startdate, 0))::date AS start_date,
    CASE WHEN enddate > startdate THEN to_timestamp(enddate)::date END AS end_date,
    (
        SELECT min(least(100, 100 * (gradepass - grademin) / (grademax - grademin)))::float8 FROM {grade_items}
        WHERE courseid = course.id AND itemtype = 'course' AND gradepass > grademin AND grademax > grademin
    ) AS pass_mark,
    (
        SELECT true FROM {context} AS context JOIN {role_assignments} ON contextid = context.id
        WHERE contextlevel = 50 AND instanceid = course.id AND roleid = ANY(%(student_roles)s)
        LIMIT 1
    ) IS TRUE AS has_students,
    enddate - startdate > 270 * 86400 AND (
        least(abs(enddate - startdate - 365 * 86400), abs(enddate - startdate - 366 * 86400)) IN (0, 3600)
        OR abs(enddate - course.timecreated - 365 * 86400) < 2 * 86400
    ) IS TRUE AS has_default_end
FROM {course} AS course
WHERE format <> 'site' AND deletioninprogress IS DISTINCT FROM 1
ORDER BY course.id

-- name: item_ids
SELECT id FROM {grade_items} WHERE courseid = %(course_id)s

-- name: changed_courses
-- Any course whose grades have changed, and those of `resting` in which anything else has.
SELECT courseid AS id FROM {grade_items}
WHERE id IN (
    SELECT itemid FROM {grade_grades_history} AS history
    WHERE timemodified >= date_part('epoch', %(since)s::timestamptz)::bigint
)
UNION
SELECT courseid FROM {grade_items} AS item
WHERE courseid = ANY(%(resting)s) AND (
    SELECT max(greatest(timemodified, overridden, excluded)) FROM {grade_grades} WHERE itemid = item.id
) >= date_part('epoch', %(since)s::timestamptz)::bigint
UNION
SELECT courseid FROM {log}
WHERE timecreated >= date_part('epoch', %(since)s::timestamptz)::bigint AND crud <> 'r' AND courseid + 0 = ANY(%(resting)s)

-- name: stays
-- Each stay of a student in a course: those on its list now, and those that only the log remembers.
-- Of several enrolments in one course, any one that is open keeps the student in it.
WITH departure AS MATERIALIZED (
    SELECT courseid, relateduserid AS userid, max(timecreated) AS time,
        max(other) FILTER (WHERE target = 'user_enrolment') AS enrolment,
        array_agg(objectid ORDER BY objectid) FILTER (WHERE target = 'group_member') AS group_ids
    FROM (
        SELECT * FROM {log} WHERE timecreated >= date_part('epoch', %(since)s::timestamptz)::bigint
        UNION ALL
        SELECT * FROM {log}
        WHERE courseid = ANY(%(new_courses)s) AND timecreated < date_part('epoch', %(since)s::timestamptz)::bigint
    ) AS event
    -- `+ 0` keeps the planner from walking the whole of an index that has contextlevel second.
    WHERE action IN ('unassigned', 'deleted', 'removed') AND contextlevel + 0 = 50
        AND (target IN ('user_enrolment', 'group_member') OR target = 'role' AND objectid = ANY(%(student_roles)s))
    GROUP BY courseid, relateduserid, to_timestamp(timecreated)::date
    HAVING bool_or(target = 'role')
), stay AS (
    SELECT courseid, enrolment.userid, false AS is_removed,
        min(greatest(timestart, enrolment.timecreated)) AS enrolled,
        nullif(max(least(
            CASE WHEN enrolment.status <> 0 THEN enrolment.timemodified END,
            CASE WHEN method.status <> 0 THEN greatest(method.timemodified, enrolment.timecreated) END,
            nullif(timeend, 0),
            1e15::bigint
        )), 1e15::bigint) AS departed,
        NULL::bigint[] AS last_group_ids
    FROM {enrol} AS method
    JOIN {user_enrolments} AS enrolment ON enrolid = method.id
    WHERE courseid = ANY(%(courses)s) AND (courseid, enrolment.userid) IN (
        SELECT instanceid, userid FROM {context} AS context JOIN {role_assignments} ON contextid = context.id
        WHERE contextlevel = 50 AND instanceid = ANY(%(courses)s) AND roleid = ANY(%(student_roles)s)
    )
    GROUP BY courseid, enrolment.userid
    UNION ALL
    -- The event for the deleted enrolment carries its last state, as JSON or serialised by PHP.
    SELECT courseid, userid, true, coalesce(greatest(timestart, timecreated), 0),
        least(time, nullif(timeend, 0), CASE WHEN status <> 0 THEN timemodified END), group_ids
    FROM departure, jsonb_to_record((
        SELECT jsonb_object_agg(pair[1], pair[2])
        FROM regexp_matches(enrolment, '"(status|time[a-z]+)"(?::"?|;i:|;s:\d+:")(\d+)', 'g') AS pair
    )) AS last (status bigint, timestart bigint, timeend bigint, timecreated bigint, timemodified bigint)
    WHERE courseid = ANY(%(courses)s)
)
SELECT courseid AS course_id, userid AS user_id, is_removed OR deleted <> 0 AS is_removed,
    to_timestamp(nullif(enrolled, 0))::date::text AS enrolled_date,
    to_timestamp(least(departed, CASE WHEN deleted <> 0 THEN account.timemodified END))::date::text AS left_date,
    deleted <> 0 AS is_deleted,
    CASE WHEN deleted = 0 THEN nullif(btrim(account.{student_id_field}), '') END AS student_id,
    CASE WHEN deleted = 0 THEN firstname || ' ' || lastname END AS full_name,
    CASE WHEN %(has_groups)s THEN coalesce(last_group_ids, group_ids, '{}')::text END AS group_ids
FROM stay JOIN {user} AS account ON account.id = userid
LEFT JOIN (
    SELECT courseid, userid, array_agg(groupid ORDER BY groupid) AS group_ids
    FROM {groups} AS team JOIN {groups_members} AS member ON groupid = team.id
    WHERE courseid = ANY(%(courses)s)
    GROUP BY courseid, userid
) AS membership USING (courseid, userid)
WHERE username <> 'guest'
