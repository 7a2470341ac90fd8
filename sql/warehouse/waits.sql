-- name: holders
-- Who is in the way of the process `pid` or, if that is NULL, of any studpred process in this database.
-- A step is told from a person by its application, its lock, and a login that could have built the warehouse.
SELECT
    waiter.application_name AS waiter,
    extract(epoch FROM now() - wait.waitstart)::float8 AS waited_seconds,
    blocking.pid, holder.usename AS login, holder.application_name AS application,
    coalesce(holder.xact_start, holder.backend_start, wait.waitstart) AS since,
    holder.backend_start IS NOT NULL AS is_since_exact,
    coalesce(
        holder.application_name LIKE 'studpred%%'
        AND has_database_privilege(holder.usesysid, current_database(), 'CREATE')
        AND EXISTS (SELECT FROM pg_locks WHERE pid = holder.pid AND locktype = 'advisory'),
        false
    ) AS is_step
FROM pg_locks AS wait
JOIN pg_stat_activity AS waiter USING (pid)
CROSS JOIN LATERAL (SELECT DISTINCT unnest(pg_blocking_pids(wait.pid))) AS blocking (pid)
LEFT JOIN pg_stat_activity AS holder ON holder.pid = blocking.pid
WHERE wait.waitstart IS NOT NULL AND waiter.datname = current_database()
    AND coalesce(wait.pid = %(pid)s, waiter.application_name LIKE 'studpred%%')
ORDER BY is_step, since
