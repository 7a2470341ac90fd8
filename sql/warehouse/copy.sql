-- name: describe
SELECT * FROM (
{query}
) AS result LIMIT 0

-- name: out
COPY (
{query}
) TO STDOUT (FORMAT csv, HEADER)

-- name: in
COPY {table} ({columns}) FROM STDIN (FORMAT csv)
