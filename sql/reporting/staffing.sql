-- name: changed_advisers
SELECT student_id, adviser.adviser_id, adviser.adviser_name
FROM publishing.student_overview AS shown LEFT JOIN publishing.first_advisers AS adviser USING (student_id)
WHERE (shown.adviser_id, shown.adviser_name) IS DISTINCT FROM (adviser.adviser_id, adviser.adviser_name)

-- name: tables
SELECT nspname AS schema, relname AS name
FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
WHERE relkind IN ('r', 'p') AND relname IN (SELECT name FROM publishing.open_relations) AND nspname IN ('reporting', 'publishing')
    AND ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = pg_class.oid) @> '{student_id, adviser_id, adviser_name}'

-- name: name_advisers
UPDATE {table} AS shown SET adviser_id = changed.adviser_id, adviser_name = changed.adviser_name
FROM unnest(%(student_ids)s::text[], %(adviser_ids)s::text[], %(adviser_names)s::text[]) AS changed (student_id, adviser_id, adviser_name)
WHERE shown.student_id = changed.student_id
