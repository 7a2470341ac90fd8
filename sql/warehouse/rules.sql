-- The pieces from which studpred/warehouse/rules.py builds grants, row policies and withheld figures.

-- name: relations
SELECT relname AS name FROM pg_class
WHERE relnamespace = to_regnamespace('reporting') AND relkind IN ('r', 'p', 'v') AND NOT relispartition

-- name: open_relations
INSERT INTO publishing.open_relations SELECT unnest(%(names)s::text[]) ON CONFLICT DO NOTHING

-- name: reachable
-- The open relations, and what they read with the reader's own rights.
WITH RECURSIVE reachable (oid) AS (
    SELECT oid FROM pg_class JOIN publishing.open_relations ON name = relname WHERE relnamespace = 'reporting'::regnamespace
    UNION
    SELECT refobjid
    FROM reachable
    JOIN pg_class USING (oid)
    JOIN pg_rewrite ON ev_class = pg_class.oid
    JOIN pg_depend ON (classid, objid, refclassid) = ('pg_rewrite'::regclass, pg_rewrite.oid, 'pg_class'::regclass)
    WHERE 'security_invoker=true' = ANY (reloptions)
)
SELECT
    nspname AS schema, relname AS name, relkind <> 'v' AS is_table,
    ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = pg_class.oid AND attnum > 0 AND NOT attisdropped) AS columns,
    -- A view that reads with its owner's rights passes by the policies, unless it has been given its own filter.
    relkind = 'v' AND nspname = 'reporting' AND ('security_invoker=true' = ANY (reloptions)) IS NOT TRUE
        AND pg_get_viewdef(pg_class.oid) !~ 'publishing.(reader|sees_everyone)' AS is_unfiltered,
    rtrim(pg_get_viewdef(pg_class.oid), ';') AS definition
FROM reachable JOIN pg_class USING (oid) JOIN pg_namespace ON pg_namespace.oid = relnamespace
ORDER BY nspname, relname

-- name: sees_everyone
(publishing.may_see_everyone() AND (SELECT publishing.sees_everyone()))

-- name: rows_by_student
-- As an array, the students become an index condition. IN would filter every row.
student_id = ANY (ARRAY(SELECT own.student_id FROM {students} AS own WHERE own.course_code IS NULL))

-- name: rows_by_enrolment
-- As above, but a student whom the reader only teaches is seen in that class alone.
student_id = ANY (ARRAY(SELECT own.student_id FROM {students} AS own)) AND (
    student_id <> ALL (ARRAY(SELECT own.student_id FROM {students} AS own GROUP BY 1 HAVING every(own.course_code IS NOT NULL)))
    OR jsonb_build_array(student_id, term_code, course_code) = ANY (ARRAY(
        SELECT jsonb_build_array(own.student_id, own.term_code, own.course_code) FROM {students} AS own WHERE own.course_code IS NOT NULL
    ))
)

-- name: rows_by_course
course_code IN (
    SELECT taken.course_code FROM {course_risk} AS taken
    WHERE taken.student_id = ANY (ARRAY(SELECT own.student_id FROM {students} AS own WHERE own.course_code IS NULL))
)

-- name: rows_by_class
(term_code, course_code) IN (SELECT * FROM {classes} AS own)

-- name: is_admitted
(SELECT is_admitted FROM publishing.reader)

-- name: guard_table
ALTER TABLE {relation} ENABLE ROW LEVEL SECURITY;
DROP POLICY IF EXISTS readers ON {relation};
CREATE POLICY readers ON {relation} FOR SELECT USING ({rule})

-- name: guard_view
CREATE OR REPLACE VIEW {relation} WITH (security_barrier) AS SELECT * FROM ({definition}) AS shown WHERE {rule}

-- name: open
-- This lets nobody in by itself: a reader needs USAGE on the schema `reporting`, and then the policies decide.
GRANT SELECT ON {relation} TO PUBLIC

-- name: open_helpers
GRANT SELECT ON publishing.reader, publishing.own_students, publishing.own_classes, publishing.scope,
    publishing.scope_students, publishing.scope_classes, publishing.staff_names TO PUBLIC

-- name: contact_columns
SELECT attname AS name FROM pg_attribute
WHERE attrelid = 'reporting.contacts'::regclass AND attnum > 0 AND NOT attisdropped
    AND attidentity = '' AND attgenerated = '' AND NOT starts_with(attname, 'recorded_')

-- name: open_contacts
GRANT INSERT ({added}), UPDATE ({changed}), DELETE ON reporting.contacts TO PUBLIC;
DROP POLICY IF EXISTS writers ON reporting.contacts;
-- Registry staff may record a contact with anyone, but not change another's record.
CREATE POLICY writers ON reporting.contacts USING ({sees_everyone} AND recorded_by = current_user OR {own_students})

-- name: to_admit
SELECT rolname AS name FROM pg_roles
WHERE rolname IN ('studpred_registry', 'studpred_adviser')
    OR rolname IN (SELECT login FROM publishing.logins WHERE is_registry OR staff_ids <> '{}')

-- name: admit
GRANT USAGE ON SCHEMA reporting TO {login}
