-- name: periods
-- A term runs while any of its offerings does. The latest finished terms ended within 90 days of the last to end.
WITH span AS (
    SELECT term_code, min(start_date) AS start_date, max(end_date) AS end_date
    FROM (
        SELECT term_code, start_date, end_date FROM core.terms
        UNION ALL SELECT term_code, start_date, end_date FROM core.offerings
    ) AS dated
    GROUP BY term_code
)
SELECT term_code, CASE WHEN end_date >= %(as_of)s THEN 'running' ELSE 'latest' END AS period
FROM span
WHERE start_date <= %(as_of)s
    AND end_date >= coalesce((SELECT max(end_date) - 90 FROM span WHERE end_date < %(as_of)s), %(as_of)s)

-- name: period_of_term
LEFT JOIN periods USING (term_code)

-- name: period_of_student
LEFT JOIN (
    SELECT DISTINCT student_id, period FROM core.enrolments JOIN periods USING (term_code)
    WHERE period = 'running' AND known_until = 'infinity'
) AS studying USING (student_id)

-- name: differences
-- A key that is in quarantine keeps its last good row, so it has neither gone nor changed.
WITH periods AS ({periods}), different AS MATERIALIZED (
    SELECT held.* FROM {core} AS held
    WHERE held.source = %(source)s AND {is_counted} AND {scope} AND NOT EXISTS (
        SELECT FROM {checked} AS checked
        WHERE ({checked_key}) = ({held_key}) AND checked.filter IS NULL AND (checked.reason IS NOT NULL OR {agrees})
    )
)
SELECT coalesce(period, 'other') AS period, fate, sum(sign) AS row_count
FROM (
    SELECT {key}, {values}, 'changed' AS fate, 1 AS sign FROM different AS held
    WHERE EXISTS (SELECT FROM {checked} AS checked WHERE filter IS NULL AND ({checked_key}) = ({held_key}))
    UNION ALL
    SELECT {key}, {values}, 'gone', 1 FROM different AS held
    WHERE NOT EXISTS (SELECT FROM {checked} AS checked WHERE filter IS NULL AND ({checked_key}) = ({held_key}))
        AND {removable}
    UNION ALL
    SELECT {key}, {values}, 'gone', -1 FROM {checked} AS checked
    WHERE %(is_net)s AND EXISTS (SELECT FROM different) AND filter IS NULL AND reason IS NULL
        AND NOT EXISTS (SELECT FROM {core} AS held WHERE ({held_key}) = ({checked_key}) AND {is_counted})
) AS held
{period}
GROUP BY 1, 2

-- name: sizes
-- A term's coursework counts as at least one row for every two enrolments.
WITH periods AS ({periods})
SELECT period, max(row_count) AS row_count
FROM (
    SELECT coalesce(period, 'other') AS period, count(*) AS row_count
    FROM {core} AS held {period}
    WHERE held.source = %(source)s AND {is_counted} AND {among}
    GROUP BY 1
    UNION ALL
    SELECT period, count(*) / 2 FROM core.enrolments JOIN periods USING (term_code)
    WHERE %(is_coursework)s AND period = 'running' AND known_until = 'infinity'
    GROUP BY 1
) AS counted
GROUP BY period

-- name: count_replaced
SELECT coalesce(sum(least(lacking, unknown)), 0)::bigint
FROM (
    SELECT count(*) FILTER (WHERE raw.event_id IS NULL) AS lacking, count(*) FILTER (WHERE ledger.event_id IS NULL) AS unknown
    FROM (
        SELECT * FROM core.event_ledger WHERE source = %(source)s AND dataset = %(dataset)s AND event_date = ANY (%(days)s)
    ) AS ledger
    FULL JOIN (SELECT * FROM {raw} WHERE event_date = ANY (%(days)s)) AS raw
        ON (raw.event_id, raw.event_date) = (ledger.event_id, ledger.event_date)
        AND (raw.event_moment <> ledger.event_moment OR core.digest_holder(raw.student_id) <> holder_digest) IS NOT TRUE
    GROUP BY coalesce(raw.event_date, ledger.event_date)
) AS day

-- name: roll
SELECT term_code, course_code, count(*) AS size
FROM core.offerings AS offering
JOIN core.terms USING (term_code)
JOIN core.enrolments USING (term_code, course_code)
JOIN core.students USING (student_id)
WHERE known_until = 'infinity' AND (
    %(as_of)s BETWEEN offering.start_date AND offering.end_date
    OR (term_code, course_code) IN (SELECT * FROM unnest(%(terms)s::text[], %(courses)s::text[]))
)
GROUP BY 1, 2
