-- What a reader who sees only some students must not learn of the rest. studpred/warehouse/rules.py says which
-- part stands in for which column.

-- name: helpers
-- These run with the reader's rights. Each has a SET clause, so that it is planned only if it is called.

-- The published risks that the login may read, and apart from those, the ones in the scope of a report.
-- A figure is withheld if it would tell on someone outside either circle.
CREATE OR REPLACE FUNCTION publishing.list_known_risks()
RETURNS TABLE (is_scope boolean, term_code text, course_code text, rank integer, band reporting.band)
LANGUAGE sql STABLE SET jit = off
BEGIN ATOMIC
    SELECT false, term_code, course_code, rank, band
    FROM publishing.course_risk
    WHERE NOT (SELECT publishing.sees_everyone()) AND risk IS NOT NULL
    UNION ALL
    SELECT true, term_code, course_code, rank, band
    FROM publishing.course_risk
    WHERE (SELECT is_set FROM publishing.scope) AND risk IS NOT NULL AND {scope_enrolments};
END;

-- A gap between two ranks would pin someone else's risk between theirs, so ranks count only the students in view.
-- These two map the stored ranks to those.
CREATE OR REPLACE FUNCTION publishing.map_class_ranks() RETURNS jsonb LANGUAGE sql STABLE SET jit = off
RETURN (
    SELECT jsonb_object_agg(jsonb_build_array(term_code, course_code, rank)::text, place)
    FROM (
        SELECT *, row_number() OVER (PARTITION BY term_code, course_code ORDER BY rank) AS place
        FROM publishing.list_known_risks() WHERE is_scope = (SELECT is_set FROM publishing.scope)
    ) AS known
);

CREATE OR REPLACE FUNCTION publishing.map_list_ranks() RETURNS jsonb LANGUAGE sql STABLE SET jit = off
RETURN (
    SELECT jsonb_object_agg(rank, place)
    FROM (
        SELECT rank, row_number() OVER (ORDER BY rank) AS place
        FROM (
            SELECT rank FROM publishing.student_overview WHERE NOT (SELECT is_set FROM publishing.scope)
            UNION ALL
            SELECT rank FROM publishing.student_overview WHERE (SELECT is_set FROM publishing.scope) AND {scope_students}
        ) AS in_view
    ) AS known
    WHERE rank IS NOT NULL
);

-- A count tells on people when it picks out a few of them, or leaves out only a few, or none.
CREATE OR REPLACE FUNCTION publishing.is_telling(part bigint, whole bigint) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN part > 0 AND least(part, whole - part) < %(fewest_people)s;

-- The reader can subtract the students whom they know, so each class is judged by the others.
CREATE OR REPLACE FUNCTION publishing.list_withheld()
RETURNS TABLE (
    term_code text, course_code text, is_class_withheld boolean, is_high_withheld boolean, is_medium_withheld boolean,
    is_rounded boolean, is_high_rounded boolean, is_medium_rounded boolean
)
LANGUAGE sql STABLE SET jit = off
BEGIN ATOMIC
    SELECT term_code, course_code,
        others BETWEEN 1 AND %(fewest_people)s - 1,
        publishing.is_telling(high, others),
        publishing.is_telling(medium, others) OR publishing.is_telling(high + medium, others),
        -- An exact figure steps by the risk of whoever joins or leaves, and their lecturer knows who that was.
        has_turnover AND others > 0, has_turnover AND high > 0, has_turnover AND medium > 0
    FROM publishing.course_summary
    CROSS JOIN (
        SELECT false AS is_scope WHERE NOT publishing.sees_everyone()
        UNION ALL
        SELECT true FROM publishing.scope WHERE is_set
    ) AS circle
    LEFT JOIN (
        SELECT is_scope, term_code, course_code, count(*) AS known,
            count(*) FILTER (WHERE band = 'high') AS known_high, count(*) FILTER (WHERE band = 'medium') AS known_medium
        FROM publishing.list_known_risks()
        GROUP BY is_scope, term_code, course_code
    ) AS own USING (is_scope, term_code, course_code),
    LATERAL (
        SELECT student_count - coalesce(known, 0) AS others, high_count - coalesce(known_high, 0) AS high,
            medium_count - coalesce(known_medium, 0) AS medium
    ) AS rest;
END;

-- name: columns
SELECT attname AS name, col_description(attrelid, attnum) AS meaning, obj_description(attrelid, 'pg_class') AS table_meaning
FROM pg_attribute
WHERE attrelid = format('publishing.%%I', %(table)s)::regclass AND attnum > 0 AND NOT attisdropped AND attname <> 'own_reasons'
ORDER BY attnum

-- name: view
CREATE OR REPLACE VIEW {view} WITH (security_invoker) AS SELECT {columns} FROM {table}

-- name: class_view
CREATE OR REPLACE VIEW {view} WITH (security_invoker, security_barrier) AS
WITH withheld AS MATERIALIZED (SELECT * FROM publishing.list_withheld())
SELECT {columns} FROM {table}
WHERE (SELECT publishing.sees_everyone() AND NOT is_set FROM publishing.scope)
    OR (term_code, course_code) NOT IN (SELECT term_code, course_code FROM withheld WHERE is_class_withheld)

-- name: describe_view
COMMENT ON VIEW {view} IS %(meaning)s

-- name: describe_column
COMMENT ON COLUMN {column} IS %(meaning)s

-- name: column
CASE WHEN (SELECT publishing.sees_everyone() AND NOT is_set FROM publishing.scope) THEN {name} ELSE {stand_in} END AS {name}

-- name: course_risk__rank
((SELECT publishing.map_class_ranks()) ->> jsonb_build_array(term_code, course_code, rank)::text)::integer

-- name: student_overview__rank
((SELECT publishing.map_list_ranks()) ->> rank::text)::integer

-- name: reasons
-- A class with too few scores for a summary gives NULL here, and so no figure either.
CASE WHEN (term_code, course_code) IN (SELECT term_code, course_code FROM publishing.list_withheld() WHERE is_class_withheld IS NOT FALSE)
    THEN own_reasons ELSE reasons
END

-- name: high_count
CASE
    WHEN (term_code, course_code) IN (SELECT term_code, course_code FROM withheld WHERE is_high_withheld) THEN NULL
    WHEN (term_code, course_code) IN (SELECT term_code, course_code FROM withheld WHERE is_high_rounded)
        THEN high_count / %(fewest_people)s * %(fewest_people)s
    ELSE high_count
END

-- name: medium_count
CASE
    WHEN (term_code, course_code) IN (SELECT term_code, course_code FROM withheld WHERE is_medium_withheld) THEN NULL
    WHEN (term_code, course_code) IN (SELECT term_code, course_code FROM withheld WHERE is_medium_rounded)
        THEN medium_count / %(fewest_people)s * %(fewest_people)s
    ELSE medium_count
END

-- name: class_mean
CASE WHEN (term_code, course_code) IN (SELECT term_code, course_code FROM withheld WHERE is_rounded)
    THEN round({name} * student_count) / student_count ELSE {name}
END

-- name: class_total
CASE WHEN (term_code, course_code) IN (SELECT term_code, course_code FROM withheld WHERE is_rounded)
    THEN round({name}) ELSE {name}
END

-- name: range_chance
CASE WHEN (term_code, course_code) IN (SELECT term_code, course_code FROM withheld WHERE is_rounded)
    THEN floor({name} * 10) / 10 ELSE {name}
END
