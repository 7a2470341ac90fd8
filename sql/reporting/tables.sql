-- name: is_reader
-- Registry staff and advisers cannot see the warehouse's own bookkeeping.
SELECT NOT has_schema_privilege(oid, 'USAGE') FROM pg_namespace WHERE nspname = 'core'

-- name: columns
SELECT
    relname AS table_name, obj_description(pg_class.oid, 'pg_class') AS table_meaning,
    attname AS name, format_type(atttypid, NULL) AS type, col_description(pg_class.oid, attnum) AS meaning
FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
WHERE relnamespace = 'reporting'::regnamespace AND relkind IN ('r', 'v') AND attnum > 0 AND NOT attisdropped
ORDER BY relname, attnum

-- name: chosen_students
SELECT * FROM reporting.student_overview
WHERE (%(adviser)s::text IS NULL OR adviser_id = %(adviser)s)
    AND (%(programme)s::text IS NULL OR programme = %(programme)s)

-- name: has_students
SELECT EXISTS ({students})

-- name: all_rows
SELECT * FROM {table}

-- name: rows_by_student
SELECT * FROM {table} WHERE student_id IN (SELECT student_id FROM ({students}) AS chosen)

-- name: rows_by_course
SELECT * FROM {table}
WHERE course_code IN (SELECT taken.course_code FROM reporting.course_risk AS taken JOIN ({students}) AS chosen USING (student_id))

-- name: classes
-- As for an adviser's login: a class is left out when fewer than five of its students lie outside the scope.
SELECT summary.*
FROM reporting.course_summary AS summary
JOIN (
    SELECT taken.term_code, taken.course_code, count(taken.risk) AS own_count
    FROM reporting.course_risk AS taken JOIN ({students}) AS chosen USING (student_id)
    GROUP BY taken.term_code, taken.course_code
) AS own USING (term_code, course_code)
WHERE (student_count - own_count BETWEEN 1 AND 4) IS NOT TRUE

-- name: count
SELECT count(*) FROM (SELECT FROM ({rows}) AS chosen LIMIT %(limit)s) AS counted

-- name: export
SELECT {columns} FROM ({rows}) AS chosen ORDER BY {order}

-- name: top_of_watchlist
SELECT * FROM reporting.student_watchlist ORDER BY rank LIMIT %(limit)s
