-- Everything here runs in a source's database, but for `copy_in` and the queries of a local feed.

-- name: begin
BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
SET LOCAL TimeZone = %(time_zone)s;
SET LOCAL DateStyle = ISO;
SET LOCAL jit = off;
SET LOCAL work_mem = '64MB';
SET LOCAL statement_timeout = %(timeout)s;
-- The snapshot stays open while the warehouse merges.
SET LOCAL idle_in_transaction_session_timeout = 0;

-- name: is_standby
SELECT pg_is_in_recovery()

-- name: name_type
SELECT format_type(%(type_code)s, NULL)

-- name: has_misfit
SELECT EXISTS (SELECT FROM ({select}) AS feed WHERE {is_misfit})

-- name: rows
SELECT {columns} FROM ({select}) AS feed

-- name: id_systems
SELECT DISTINCT btrim(id_system::text) AS id_system FROM ({select}) AS feed

-- name: count_rows
-- Every value is worked out, so that a query which fails on any row fails here.
SELECT count(num_nulls({columns})) AS row_count FROM ({select}) AS feed

-- name: sample
SELECT * FROM ({select}) AS feed WHERE mod({hash}, %(one_in)s) = 0

-- name: copy_out
COPY ({rows}) TO STDOUT (FORMAT binary)

-- name: copy_in
COPY {table} ({columns}) FROM STDIN (FORMAT binary)

-- name: insert
INSERT INTO {table} ({columns}) {rows}

-- name: fingerprints
-- A record's hash is linear in its fields. Unless hashed again, two students could swap marks unnoticed.
SELECT {term_code} AS term_code, {course_code} AS course_code,
    count(*) || ' ' || sum(hashint8extended({row_hash}, 0)) AS fingerprint
FROM ({rows}) AS feed
GROUP BY 1, 2

-- name: own_fingerprints
SELECT term_code::text, course_code::text, fingerprint::text FROM ({fingerprints}) AS feed

-- name: changed_rows
-- The planner can push the first conditions down into the source's own query.
SELECT * FROM ({rows}) AS feed
WHERE (%(has_null_term)s OR {term_code} = ANY (%(distinct_terms)s::text[]))
    AND (%(has_null_course)s OR {course_code} = ANY (%(distinct_courses)s::text[]))
    AND (coalesce({term_code}, ''), coalesce({course_code}, '')) IN (
        SELECT coalesce(term_code, ''), coalesce(course_code, '')
        FROM unnest(%(terms)s::text[], %(courses)s::text[]) AS pair (term_code, course_code)
    )

-- name: is_in_overlap
(occurred_at >= %(overlap_start)s OR occurred_at IS NULL OR {is_new_id})

-- name: recent_events
SELECT {columns}, 1, event_id::text, {event_number}::bigint, {seconds}::float8
FROM (SELECT *, {time_columns} FROM ({select}) AS feed WHERE {is_in_overlap}) AS event

-- name: summed_events
SELECT {columns}, count(*)::integer, NULL::text, max({event_number})::bigint, NULL::float8
FROM (
    SELECT *, {time_columns} FROM ({select}) AS feed WHERE occurred_at < %(overlap_start)s AND ({is_new_id}) IS NOT TRUE
) AS event
WHERE {is_wanted}
GROUP BY {grouping}

-- name: is_on_days
occurred_at >= %(first_start)s AND event_date = ANY (%(days)s)

-- name: count_days
SELECT {moment}::date AS event_date, count(*) AS event_count
FROM ({select}) AS feed
WHERE occurred_at >= %(first_start)s AND occurred_at < %(end)s
GROUP BY 1

-- name: time_type
SELECT pg_typeof((SELECT occurred_at FROM ({select}) AS feed LIMIT 0))::oid::bigint

-- name: highest_id
SELECT max({event_number})::bigint FROM ({select}) AS feed
