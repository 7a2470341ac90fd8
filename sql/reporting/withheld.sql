-- What a reader who sees only some students must not learn of the rest. studpred/reporting/rules.py says which
-- part stands in for which column.

-- name: helpers
-- The published risks that the login may read, and apart from those, the ones in the scope of a report.
-- A figure is withheld if it would tell on someone outside either circle.
CREATE OR REPLACE VIEW publishing.known_risks WITH (security_invoker) AS
SELECT false AS is_scope, term_code, course_code, rank, band
FROM publishing.course_risk
WHERE NOT (SELECT sees_everyone FROM publishing.reader) AND risk IS NOT NULL
UNION ALL
SELECT true, term_code, course_code, rank, band
FROM publishing.course_risk
WHERE (SELECT is_set FROM publishing.scope) AND risk IS NOT NULL AND {scope_enrolments};

CREATE OR REPLACE VIEW publishing.known_places WITH (security_invoker) AS
SELECT rank FROM publishing.student_overview WHERE NOT (SELECT is_set FROM publishing.scope) AND rank IS NOT NULL
UNION ALL
SELECT rank FROM publishing.student_overview WHERE (SELECT is_set FROM publishing.scope) AND rank IS NOT NULL AND {scope_students};

-- A count tells on people when it picks out a few of them, or leaves out only a few, or none.
CREATE OR REPLACE FUNCTION publishing.is_telling(part bigint, whole bigint) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN part > 0 AND least(part, whole - part) < %(fewest_people)s;

-- The reader can subtract the students whom they know, so each class is judged by the others.
CREATE OR REPLACE VIEW publishing.withheld WITH (security_invoker) AS
SELECT term_code, course_code,
    others BETWEEN 1 AND %(fewest_people)s - 1 AS is_class_withheld,
    publishing.is_telling(high, others) AS is_high_withheld,
    publishing.is_telling(medium, others) OR publishing.is_telling(high + medium, others) AS is_medium_withheld
FROM publishing.course_summary
CROSS JOIN (
    SELECT false AS is_scope FROM publishing.reader WHERE NOT sees_everyone
    UNION ALL
    SELECT true FROM publishing.scope WHERE is_set
) AS circle
LEFT JOIN (
    SELECT is_scope, term_code, course_code, count(*) AS known,
        count(*) FILTER (WHERE band = 'high') AS known_high, count(*) FILTER (WHERE band = 'medium') AS known_medium
    FROM publishing.known_risks
    GROUP BY is_scope, term_code, course_code
) AS own USING (is_scope, term_code, course_code),
LATERAL (
    SELECT student_count - coalesce(known, 0) AS others, high_count - coalesce(known_high, 0) AS high,
        medium_count - coalesce(known_medium, 0) AS medium
) AS rest;

-- name: columns
SELECT attname AS name, col_description(attrelid, attnum) AS meaning, obj_description(attrelid, 'pg_class') AS table_meaning
FROM pg_attribute
WHERE attrelid = format('publishing.%%I', %(table)s)::regclass AND attnum > 0 AND NOT attisdropped AND attname <> 'own_reasons'
ORDER BY attnum

-- name: view
CREATE OR REPLACE VIEW {view} WITH (security_invoker, security_barrier = {has_row_rule}) AS
SELECT {columns} FROM {table} WHERE {rows};
COMMENT ON VIEW {view} IS %(meaning)s

-- name: describe_column
COMMENT ON COLUMN {column} IS %(meaning)s

-- name: column
CASE WHEN (SELECT sees_everyone AND NOT is_set FROM publishing.reader, publishing.scope) THEN {name} ELSE {stand_in} END AS {name}

-- name: course_risk__rank
-- A gap between two ranks would pin someone else's risk between theirs, so ranks count only the students in view.
-- The JSON object is built once for a query.
((
    SELECT jsonb_object_agg(jsonb_build_array(term_code, course_code, rank)::text, place)
    FROM (
        SELECT *, row_number() OVER (PARTITION BY term_code, course_code ORDER BY rank) AS place
        FROM publishing.known_risks WHERE is_scope = (SELECT is_set FROM publishing.scope)
    ) AS known
) ->> jsonb_build_array(term_code, course_code, rank)::text)::integer

-- name: student_overview__rank
((
    SELECT jsonb_object_agg(rank, place)
    FROM (SELECT rank, row_number() OVER (ORDER BY rank) AS place FROM publishing.known_places) AS known
) ->> rank::text)::integer

-- name: reasons
-- A class with too few scores for a summary gives NULL here, and so no figure either.
CASE WHEN (term_code, course_code) IN (SELECT term_code, course_code FROM publishing.withheld WHERE is_class_withheld IS NOT FALSE)
    THEN own_reasons ELSE reasons
END

-- name: course_summary__high_count
CASE WHEN (term_code, course_code) NOT IN (SELECT term_code, course_code FROM publishing.withheld WHERE is_high_withheld)
    THEN high_count
END

-- name: course_summary__medium_count
CASE WHEN (term_code, course_code) NOT IN (SELECT term_code, course_code FROM publishing.withheld WHERE is_medium_withheld)
    THEN medium_count
END

-- name: course_summary__rows
(term_code, course_code) NOT IN (SELECT term_code, course_code FROM publishing.withheld WHERE is_class_withheld)
