-- name: has_tables
SELECT EXISTS (SELECT FROM pg_stat_user_tables)

-- name: delete
DELETE FROM {table} WHERE id = ANY(%(ids)s)

-- name: vacuum
-- As a database in long use would be, so that its first reader does not pay for the tidying.
VACUUM ANALYZE
