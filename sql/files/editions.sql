-- name: note_rosters
-- A student who is new to an offering joins the roster that most of the file's students are on, or starts one.
SET LOCAL enable_sort = off;  -- staged rows have no statistics, so the planner would sort them all
WITH listed AS MATERIALIZED (
    SELECT term_code, course_code, student_id, {roster} AS roster
    FROM (
        SELECT DISTINCT {term} AS term_code, {course} AS course_code, student_id
        FROM {checked} AS fact WHERE filter IS NULL AND reason IS NULL
    ) AS fact
)
INSERT INTO core.imported_rosters (term_code, course_code, student_id, roster, source)
SELECT term_code, course_code, unnest(array_agg(student_id) FILTER (WHERE roster IS NULL)),
    mode() WITHIN GROUP (ORDER BY coalesce(roster, %(run_id)s)), %(source)s
FROM listed
GROUP BY term_code, course_code;
SET LOCAL enable_sort = DEFAULT

-- name: roster
(
    SELECT roster FROM core.imported_rosters AS listed
    WHERE (listed.term_code, listed.course_code, listed.student_id) = ({term}, {course}, fact.student_id)
)

-- name: is_unshared
-- Where several sections share an offering, one's folder does not speak for its assessments and activities.
(term_code, course_code) NOT IN (
    SELECT term_code, course_code FROM core.imported_rosters GROUP BY 1, 2 HAVING min(roster) <> max(roster)
)

-- name: repeated_parts
-- The parts, such as one roster of an offering, in which the file repeats nearly all the rows that its source brought
-- before. There it is a later edition. Elsewhere it only adds, so the folder of another term or section removes nothing.
-- Staged rows have no statistics, so this has no join that the planner could make a slow loop of.
{is_in_scope} AND (({owner}) IN (
    SELECT {owner}
    FROM (
        SELECT {owner}, lacking, sum(lacking) OVER part AS all_lacking, sum(repeated) OVER part AS all_repeated
        FROM (
            SELECT {owner}, count(*) FILTER (WHERE is_repeated) AS repeated, count(*) FILTER (WHERE NOT is_repeated) AS lacking
            FROM (
                SELECT {key}, bool_or(is_given) AS is_repeated
                FROM (
                    SELECT {key}, false AS is_given FROM {core} WHERE source = %(source)s AND {is_open} AND {is_in_scope}
                    UNION ALL
                    SELECT {key}, true FROM {checked}
                ) AS either
                GROUP BY {key}
                HAVING NOT bool_and(is_given)
            ) AS earlier
            GROUP BY {owner}
        ) AS fact
        WINDOW part AS (PARTITION BY {part})
    ) AS counted
    WHERE (lacking > 0 OR {has_counts})  -- a count may shrink where no row is lacking
        AND all_lacking <= least(all_repeated, greatest(2, (all_lacking + all_repeated) / 4))
)) IS TRUE

-- name: in_sessions
session_date BETWEEN (SELECT min(session_date) FROM {checked}) AND (SELECT max(session_date) FROM {checked})

-- name: in_whole_days
-- A log that takes over from an earlier one in the middle of a day does not speak for that whole day.
event_date <= %(last_at)s::date AND event_date >= %(first_at)s::date + (EXISTS (
    SELECT FROM core.imported_periods
    WHERE (source, dataset) = (%(source)s, %(dataset)s) AND first_at < %(first_at)s AND last_at >= %(first_at)s::date
))::int

-- name: keep_times
ALTER TABLE {raw} ADD occurred_at timestamp

-- name: top_up_events
-- Events are kept as counts. Within the period of a file that brought a key before, the larger count is right.
-- Outside it, events are new. This source holds what the others lack, and no more than a new edition gives.
SET LOCAL enable_nestloop = off;  -- the planner takes each of these steps for a single row
CREATE UNLOGGED TABLE {changed} AS
WITH replaced AS MATERIALIZED (
    SELECT DISTINCT {key}, true AS is_replaced FROM {core} AS held WHERE source = %(source)s AND {scope}
), event AS MATERIALIZED (
    SELECT checked.raw_id, {checked_key}, checked.event_count, raw.occurred_at
    FROM {checked} AS checked JOIN {raw} AS raw ON raw.ctid = checked.raw_id
    WHERE checked.filter IS NULL AND checked.reason IS NULL
), brought AS MATERIALIZED (
    SELECT {key}, source, sum(event_count) AS event_count
    FROM {core} JOIN (SELECT DISTINCT {key} FROM event) AS given USING ({key})
    WHERE event_date BETWEEN %(first_at)s::date AND %(last_at)s::date
    GROUP BY {key}, source
), period AS (
    SELECT source, first_at, last_at FROM core.imported_periods WHERE dataset = %(dataset)s
), given AS (
    SELECT {key}, sum(event_count) AS total, coalesce(sum(event_count) FILTER (WHERE is_inside), 0) AS inside
    FROM (
        SELECT {key}, event.event_count, bool_or(occurred_at BETWEEN first_at AND last_at) AS is_inside
        FROM event LEFT JOIN brought USING ({key}) LEFT JOIN period USING (source)
        GROUP BY {key}, event.event_count, raw_id
    ) AS placed
    GROUP BY {key}
), held AS (
    SELECT {key}, sum(event_count) FILTER (WHERE source = %(source)s) AS own,
        sum(event_count) FILTER (WHERE source <> %(source)s) AS others,
        sum(event_count) FILTER (WHERE source IN (SELECT source FROM period)) AS imported
    FROM brought
    GROUP BY {key}
)
SELECT {key}, own, least(
    total - inside + greatest(inside, imported) - coalesce(others, 0),
    CASE WHEN is_replaced THEN coalesce(total, 0) END
) AS event_count
FROM given LEFT JOIN held USING ({key}) FULL JOIN replaced USING ({key});

DELETE FROM {core} AS held USING {changed} AS checked
WHERE held.source = %(source)s AND checked.own IS DISTINCT FROM checked.event_count AND ({checked_key}) = ({held_key});

INSERT INTO {core} ({key}, event_count, source)
SELECT {key}, event_count, %(source)s FROM {changed} WHERE event_count > 0 AND own IS DISTINCT FROM event_count;
SET LOCAL enable_nestloop = DEFAULT

-- name: cover
DELETE FROM core.imported_periods WHERE (source, dataset) = (%(source)s, %(dataset)s) AND %(is_whole)s;
INSERT INTO core.imported_periods (source, dataset, first_at, last_at)
VALUES (%(source)s, %(dataset)s, %(first_at)s, %(last_at)s)
ON CONFLICT DO NOTHING;
DELETE FROM core.coverage
WHERE dataset = %(dataset)s AND %(is_whole)s
    AND NOT EXISTS (SELECT FROM core.event_watermarks WHERE dataset = %(dataset)s)
    AND NOT EXISTS (SELECT FROM {core} WHERE source <> %(source)s);
INSERT INTO core.coverage (dataset, covered_date)
SELECT %(dataset)s, generate_series(min(event_date), max(event_date), '1 day')::date
FROM {checked} WHERE filter IS NULL AND reason IS NULL
ON CONFLICT DO NOTHING
