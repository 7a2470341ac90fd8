-- name: repeated_parts
-- The parts, such as offerings, in which the file repeats at least half of the rows that its source brought before.
-- There it is a later edition. Elsewhere it only adds, so next term's folder leaves this term's rows alone.
{is_in_period} AND ({part}) IN (
    SELECT {part}
    FROM {core} AS held LEFT JOIN (SELECT DISTINCT {key}, true AS is_repeated FROM {checked}) AS given USING ({key})
    WHERE source = %(source)s AND {is_open} AND {is_in_period}
    GROUP BY {part}
    HAVING 2 * count(is_repeated) >= count(*)
)

-- name: in_period
{day} BETWEEN (SELECT min({day}) FROM {checked}) AND (SELECT max({day}) FROM {checked})

-- name: remove_events
DELETE FROM {core} AS held
WHERE source = %(source)s AND {scope}
    AND NOT EXISTS (SELECT FROM {checked} AS checked WHERE ({checked_key}) = ({held_key}))

-- name: top_up_events
-- Two files may tell of one day, and the fuller one is right. This source then holds what the others lack.
CREATE UNLOGGED TABLE {changed} AS
WITH given AS (
    SELECT {key}, sum(event_count) AS total FROM {checked} WHERE filter IS NULL AND reason IS NULL GROUP BY {key}
), held AS (
    SELECT {key}, sum(event_count) FILTER (WHERE source = %(source)s) AS own,
        sum(event_count) FILTER (WHERE source <> %(source)s) AS others
    FROM {core} JOIN given USING ({key})
    GROUP BY {key}
)
SELECT {key}, own, greatest(least(coalesce(own, 0), total), total - coalesce(others, 0)) AS event_count
FROM given LEFT JOIN held USING ({key});

DELETE FROM {core} AS held USING {changed} AS checked
WHERE held.source = %(source)s AND checked.own <> checked.event_count AND ({checked_key}) = ({held_key});

INSERT INTO {core} ({key}, event_count, source)
SELECT {key}, event_count, %(source)s FROM {changed} WHERE event_count > 0 AND own IS DISTINCT FROM event_count

-- name: cover
DELETE FROM core.coverage
WHERE dataset = %(dataset)s AND %(is_whole)s
    AND NOT EXISTS (SELECT FROM core.event_watermarks WHERE dataset = %(dataset)s)
    AND NOT EXISTS (SELECT FROM {core} WHERE source <> %(source)s);
INSERT INTO core.coverage (dataset, covered_date)
SELECT %(dataset)s, generate_series(min(event_date), max(event_date), '1 day')::date
FROM {checked} WHERE filter IS NULL AND reason IS NULL
ON CONFLICT DO NOTHING
