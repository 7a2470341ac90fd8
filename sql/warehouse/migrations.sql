-- name: exists
SELECT to_regclass('core.migrations') IS NOT NULL

-- name: applied
SELECT name FROM core.migrations

-- name: record
INSERT INTO core.migrations (name) VALUES (%(name)s)
