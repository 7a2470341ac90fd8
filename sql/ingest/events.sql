-- name: watermark
SELECT as_of, overlap_date, overlap_id, reread_date,
    coalesce((SELECT first_date FROM core.expiries WHERE dataset = %(dataset)s), %(earliest)s) AS first_kept_date
FROM core.event_watermarks WHERE source = %(source)s AND dataset = %(dataset)s

-- name: count_unusable_ids
SELECT count(*) - count(DISTINCT event_id COLLATE "C") FROM {raw}

-- name: drop_renumbered
-- Around a restore, an event may come again under another id. It has the time and the holder of one that has gone.
WITH unmatched AS MATERIALIZED (
    SELECT row_id, event_moment, holder_digest
    FROM (SELECT * FROM core.event_ledger WHERE source = %(source)s AND dataset = %(dataset)s AND event_moment IS NOT NULL) AS ledger
    FULL JOIN (
        SELECT ctid AS row_id, event_id, event_moment, core.digest_holder(student_id) AS holder_digest FROM {raw}
    ) AS raw USING (event_id, event_moment, holder_digest)
    WHERE ledger.event_id IS NULL OR row_id IS NULL
)
DELETE FROM {raw} WHERE ctid = ANY (ARRAY(
    SELECT row_id FROM (
        SELECT row_id, row_number() OVER (alike ORDER BY row_id) AS place,
            count(*) FILTER (WHERE row_id IS NULL) OVER alike AS gone_count
        FROM unmatched
        WINDOW alike AS (PARTITION BY event_moment, holder_digest)
    ) AS paired
    WHERE row_id IS NOT NULL AND place <= gone_count
))

-- name: drop_taken
-- An event that waits in quarantine for want of a credible time is taken afresh once it has another.
ANALYZE {raw} (event_id);
WITH corrected AS (
    DELETE FROM core.event_ledger AS ledger USING {raw} AS raw
    WHERE ledger.source = %(source)s AND ledger.dataset = %(dataset)s AND ledger.is_undated
        AND ledger.event_id = raw.event_id AND ledger.event_date IS DISTINCT FROM raw.event_date
    RETURNING ledger.event_id, ledger.event_date
), released AS (
    DELETE FROM quarantine.rows
    WHERE source = %(source)s AND dataset = %(dataset)s AND EXISTS (SELECT FROM corrected)
        AND row_values ->> 'event_id' IN (SELECT event_id FROM corrected)
)
UPDATE core.event_totals AS total SET event_count = total.event_count - day.event_count
FROM (SELECT event_date, count(*) AS event_count FROM corrected GROUP BY event_date) AS day
WHERE source = %(source)s AND dataset = %(dataset)s AND total.event_date = day.event_date;

-- A restored database gives old ids to new events. Those are someone else's, or later than the load that took the
-- id. Any other change of time is an edit, and is not followed.
DELETE FROM {raw} AS raw
WHERE EXISTS (
    SELECT FROM core.event_ledger AS ledger
    WHERE source = %(source)s AND dataset = %(dataset)s AND ledger.event_id = raw.event_id AND (
        coalesce(ledger.event_moment <> raw.event_moment, ledger.event_date <> raw.event_date)
        AND (raw.event_date > taken_date OR core.digest_holder(raw.student_id) <> holder_digest)
    ) IS NOT TRUE
)

-- name: enter_in_ledger
INSERT INTO core.event_ledger (
    source, dataset, event_id, event_number, event_date, is_undated, event_moment, holder_digest, taken_date
)
SELECT %(source)s, %(dataset)s, event_id, event_number, event_date, (event_date <= %(latest_date)s) IS NOT TRUE,
    event_moment, core.digest_holder(student_id), %(change_date)s
FROM {raw}

-- name: add_totals
WITH day AS (
    SELECT event_date, sum(event_count) AS event_count, max(event_number) AS highest_id
    FROM (
        SELECT event_date, event_count, event_number FROM {raw}
        UNION ALL
        SELECT *, NULL FROM unnest(%(taken_days)s::date[], %(taken_counts)s::integer[])
    ) AS event
    GROUP BY event_date
), added AS (
    INSERT INTO core.event_totals AS total (source, dataset, event_date, event_count, changed_date)
    SELECT %(source)s, %(dataset)s, event_date, event_count, CASE WHEN is_later THEN %(as_of)s END
    FROM day, (
        SELECT EXISTS (SELECT FROM core.event_watermarks WHERE source = %(source)s AND dataset = %(dataset)s) AS is_later
    ) AS load
    WHERE isfinite(event_date)
    ON CONFLICT (source, dataset, event_date) DO UPDATE
    SET event_count = total.event_count + excluded.event_count, changed_date = excluded.changed_date
)
SELECT coalesce(sum(event_count), 0)::bigint AS event_count, greatest(max(highest_id), %(taken_id)s) AS highest_id FROM day

-- name: totals
SELECT event_date, event_count FROM core.event_totals
WHERE source = %(source)s AND dataset = %(dataset)s AND event_date BETWEEN %(first_date)s AND %(last_date)s
    AND event_count > 0
ORDER BY event_date

-- name: release
DELETE FROM quarantine.rows
WHERE quarantine_id IN (SELECT quarantine_id FROM {checked} WHERE quarantine_id IS NOT NULL AND reason IS NULL);
UPDATE quarantine.rows AS held SET reason = checked.reason
FROM {checked} AS checked WHERE checked.quarantine_id = held.quarantine_id AND checked.reason <> held.reason

-- name: advance
-- Ids become visible out of order, so the next night reads on from the highest id of the night before this.
INSERT INTO core.event_watermarks AS mark (source, dataset, as_of, overlap_date, overlap_id, highest_id)
VALUES (%(source)s, %(dataset)s, %(as_of)s, %(overlap_date)s, %(highest_id)s, %(highest_id)s)
ON CONFLICT (source, dataset) DO UPDATE
SET as_of = excluded.as_of, reread_date = NULL,
    overlap_date = greatest(mark.overlap_date, excluded.overlap_date),
    overlap_id = CASE WHEN excluded.as_of > mark.as_of THEN mark.highest_id ELSE mark.overlap_id END,
    highest_id = greatest(mark.highest_id, excluded.highest_id);

DELETE FROM core.event_ledger AS ledger USING core.event_watermarks AS mark
WHERE (mark.source, mark.dataset) = (%(source)s, %(dataset)s) AND (ledger.source, ledger.dataset) = (%(source)s, %(dataset)s)
    AND ledger.event_date < mark.overlap_date AND (ledger.event_number > mark.overlap_id) IS NOT TRUE

-- name: forget_days
DELETE FROM {core} WHERE source = %(source)s AND event_date = ANY (%(days)s);
DELETE FROM core.event_ledger WHERE source = %(source)s AND dataset = %(dataset)s AND event_date = ANY (%(days)s);
DELETE FROM core.event_totals WHERE source = %(source)s AND dataset = %(dataset)s AND event_date = ANY (%(days)s);
DELETE FROM quarantine.rows
WHERE source = %(source)s AND dataset = %(dataset)s AND row_values ->> 'event_date' = ANY (%(days)s::text[])

-- name: changed_days
SELECT event_date FROM core.event_totals WHERE source = %(source)s AND dataset = %(dataset)s AND changed_date >= %(since)s

-- name: pass_over_history
UPDATE core.event_watermarks
SET (overlap_id, highest_id) = (SELECT greatest(highest_id, max(event_number)), greatest(highest_id, max(event_number)) FROM {raw})
WHERE source = %(source)s AND dataset = %(dataset)s;
DELETE FROM {raw} WHERE event_date < %(overlap_date)s

-- name: lower_ids
UPDATE core.event_watermarks
SET overlap_id = least(overlap_id, %(highest_id)s), highest_id = least(highest_id, %(highest_id)s)
WHERE source = %(source)s AND dataset = %(dataset)s
