-- name: mark
SAVEPOINT dataset

-- name: undo
ROLLBACK TO SAVEPOINT dataset

-- name: missing
SELECT name FROM (VALUES
    ('terms', EXISTS (SELECT FROM core.terms)),
    ('offerings', EXISTS (SELECT FROM core.offerings)),
    ('enrolments', EXISTS (SELECT FROM core.enrolments)),
    ('results', EXISTS (SELECT FROM core.results WHERE outcome IN ('passed', 'failed')))
) AS dataset (name, has_rows)
WHERE NOT has_rows
