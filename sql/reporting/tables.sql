-- name: is_reader
-- Registry staff and advisers cannot see the warehouse's own bookkeeping.
SELECT NOT has_schema_privilege(oid, 'USAGE') FROM pg_namespace WHERE nspname = 'core'

-- name: columns
SELECT relname, ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = pg_class.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum)
FROM pg_class
WHERE relnamespace = 'reporting'::regnamespace AND relkind IN ('r', 'v')
ORDER BY relname

-- name: set_scope
SELECT set_config('studpred.staff_id', coalesce(%(adviser)s, ''), true), set_config('studpred.programme', coalesce(%(programme)s, ''), true)

-- name: is_anyone_in_scope
SELECT EXISTS (SELECT FROM reporting.scope_students()) OR EXISTS (SELECT FROM reporting.scope_classes())

-- name: staff_name
SELECT reporting.scope_staff_name()

-- name: rows
SELECT * FROM {table} WHERE {rule}

-- name: count
SELECT count(*) FROM (SELECT FROM ({rows}) AS chosen LIMIT %(limit)s) AS counted

-- name: export
SELECT {columns} FROM ({rows}) AS chosen ORDER BY {order}

-- name: top_of_watchlist
SELECT * FROM reporting.student_watchlist ORDER BY rank LIMIT %(limit)s
