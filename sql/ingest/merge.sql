-- name: gone
-- The source's own rows that its snapshot no longer has. A key that is in quarantine keeps its last good row.
-- `removable` may be slow, so it is asked only of those.
WITH missing AS MATERIALIZED (
    SELECT * FROM {core} AS held
    WHERE held.source = %(source)s AND {is_open} AND {scope}
        AND NOT EXISTS (SELECT FROM {checked} AS checked WHERE checked.filter IS NULL AND ({checked_key}) = ({held_key}))
)
SELECT {key} FROM missing AS held WHERE {removable}

-- name: first_current
INSERT INTO {core} ({columns}, source)
SELECT {columns}, %(source)s FROM {checked} WHERE filter IS NULL AND reason IS NULL
ORDER BY {order}

-- name: current
INSERT INTO {core} AS held ({columns}, source)
SELECT {columns}, %(source)s FROM {checked} WHERE filter IS NULL AND reason IS NULL
ORDER BY {order}
ON CONFLICT ({key}) DO UPDATE
SET ({values}, source) = ({updates}, CASE WHEN held.source = ANY (%(fallbacks)s) THEN excluded.source ELSE held.source END)
WHERE (NOT %(is_fallback)s OR held.source = ANY (%(fallbacks)s))
    AND ({held_values}, held.source = ANY (%(fallbacks)s)) IS DISTINCT FROM ({updates}, %(is_fallback)s)

-- name: remove_current
DELETE FROM {core} WHERE ({key}) IN ({gone})

-- name: remove_versions
WITH gone AS MATERIALIZED ({gone}), never_known AS (
    DELETE FROM {core} WHERE ({key}) IN (SELECT * FROM gone) AND known_from >= %(change_date)s
), closed AS (
    UPDATE {core} SET known_until = %(change_date)s
    WHERE ({key}) IN (SELECT * FROM gone) AND known_from < %(change_date)s AND known_until > %(change_date)s
)
SELECT FROM gone

-- name: is_empty
SELECT NOT EXISTS (SELECT FROM {core})

-- name: dated
-- An undated row of past history is known from its presumed date; one that turns up while we watch, from tonight.
SELECT {key}, {values}, known_date, coalesce(known_date, CASE
    WHEN %(first_date)s::date IS NULL THEN least(presumed_date, %(known_by)s)
    WHEN greatest(presumed_date, period_end) < %(first_date)s THEN presumed_date
    WHEN %(is_self_dating)s THEN presumed_date
    ELSE %(change_date)s
END) AS known_from
FROM {checked}
WHERE filter IS NULL AND reason IS NULL

-- name: single_versions
-- What `history` gives where no key has two rows.
SELECT *, 'infinity'::date AS known_until FROM ({dated}) AS dated ORDER BY {order}

-- name: history
-- The snapshot as versions. A row that repeats the one before it is no change.
SELECT {key}, {values}, known_date, known_from, lead(known_from, 1, 'infinity') OVER by_date AS known_until
FROM (
    SELECT *, lag(true, 1, false) OVER by_date AND ({values}) IS NOT DISTINCT FROM ({previous_values}) AS is_same,
        lead(known_from) OVER by_date = known_from AS is_overtaken,
        lag(known_from) OVER by_date = known_from AS is_overtaking
    FROM ({dated}) AS dated
    WINDOW by_date AS (PARTITION BY {key} ORDER BY known_from)
) AS compared
WHERE is_overtaken IS NOT TRUE AND (NOT is_same OR is_overtaking)
WINDOW by_date AS (PARTITION BY {key} ORDER BY known_from)

-- name: has_values
SELECT EXISTS (SELECT FROM {core} WHERE {column} IS NOT NULL)

-- name: fill_history
-- A column that is given for the first time is history like the rest of a first load, and no change tonight.
UPDATE {core} AS held SET {column} = checked.{column}
FROM {checked} AS checked
WHERE ({held_key}) = ({checked_key}) AND checked.filter IS NULL AND checked.reason IS NULL AND checked.known_date IS NULL
    AND held.{column} IS NULL AND checked.{column} IS NOT NULL

-- name: combine
UPDATE {checked} AS checked SET ({values}) = ROW({updates})
FROM {core} AS held, (SELECT %(source)s AS source) AS giver
WHERE ({held_key}) = ({checked_key}) AND held.known_until = 'infinity'

-- name: first_versions
INSERT INTO {core} ({key}, {values}, source, known_from, known_until)
SELECT {key}, {values}, %(source)s, known_from, known_until FROM ({history}) AS history

-- name: versions
-- What the warehouse already holds stands. The source's history is taken from where ours ends, and a change
-- that it does not date later than that is known from tonight.
CREATE UNLOGGED TABLE {changed} AS
WITH compared AS (
    SELECT history.*, held.source IS NULL AS is_new,
        coalesce(history.known_date > greatest(held.known_from, nullif(held.known_until, 'infinity')), false) AS is_later,
        held.known_until = 'infinity' AND ({held_values}) IS NOT DISTINCT FROM ({history_values})
            AND (held.source <> ALL (%(fallbacks)s) OR %(is_fallback)s) AS is_held,
        CASE WHEN %(is_combined)s AND held.known_until = 'infinity' THEN held.source ELSE %(source)s END AS source
    FROM ({history}) AS history
    LEFT JOIN LATERAL (
        SELECT * FROM {core} AS held WHERE ({held_key}) = ({history_key}) ORDER BY known_from DESC LIMIT 1
    ) AS held ON true
    -- A fallback gives way to every other source.
    WHERE (%(is_fallback)s AND held.source <> ALL (%(fallbacks)s) AND held.known_until = 'infinity') IS NOT TRUE
), news AS (
    SELECT *, bool_and(is_held) OVER (PARTITION BY {key}) AS is_unchanged
    FROM compared
    WHERE is_new OR is_later OR known_until = 'infinity'
)
SELECT {key}, {values}, source, known_until, is_new,
    CASE WHEN is_new OR is_later THEN known_from ELSE greatest(%(change_date)s, known_date) END AS known_from
FROM news
WHERE is_new OR NOT is_unchanged;
ANALYZE {changed};

DELETE FROM {core} AS held USING {changed} AS history
WHERE NOT history.is_new AND ({held_key}) = ({history_key}) AND held.known_from >= history.known_from;

UPDATE {core} AS held SET known_until = history.known_from
FROM (SELECT {key}, min(known_from) AS known_from FROM {changed} WHERE NOT is_new GROUP BY {key}) AS history
WHERE ({held_key}) = ({history_key}) AND held.known_until > history.known_from;

INSERT INTO {core} ({key}, {values}, source, known_from, known_until)
SELECT {key}, {values}, source, known_from, known_until FROM {changed};

-- name: events
INSERT INTO {core} ({key}, event_count, source)
SELECT *, %(source)s FROM (
    SELECT {key}, event_count FROM {checked} WHERE filter IS NULL AND reason IS NULL AND {is_summed}
    UNION ALL
    SELECT {key}, sum(event_count) FROM {checked} WHERE filter IS NULL AND reason IS NULL AND NOT {is_summed} GROUP BY {key}
) AS event
ORDER BY {order}

-- name: analyze
ANALYZE (SKIP_LOCKED) {core}

-- name: take_turn
-- Two sources must not both close one version, or drop one index. Loads take these locks in the datasets' order.
SELECT pg_advisory_xact_lock(core.lock_key('merge ' || %(dataset)s))

-- name: indexes
SELECT indexrelid::regclass::text AS name, pg_get_indexdef(indexrelid) AS definition
FROM pg_index JOIN pg_class ON pg_class.oid = indrelid
WHERE indrelid = %(table)s::regclass AND NOT indisunique AND pg_has_role(relowner, 'USAGE')

-- name: drop_index
DROP INDEX {index}

-- name: create_index
SET LOCAL maintenance_work_mem = '256MB';
{definition}
