-- Each student's last eight weeks, up to the last date that each feed covers. Bit n of a set of days is n days
-- before that date.
WITH night AS MATERIALIZED (
    SELECT student_id, as_of, last_swipe_date, last_loan_date
    FROM (SELECT DISTINCT student_id, as_of FROM cohort) AS student
    JOIN (
        SELECT
            as_of,
            core.find_last_covered('swipes', as_of) AS last_swipe_date,
            core.find_last_covered('loans', as_of) AS last_loan_date
        FROM (SELECT DISTINCT as_of FROM cohort) AS dates
        OFFSET 0  -- or the dates are found again for each student
    ) AS covered USING (as_of)
), swiped AS MATERIALIZED (
    SELECT
        student_id, as_of,
        bit_or(1::bigint << (last_swipe_date - event_date)) FILTER (WHERE place = 'library') AS library_bits,
        bit_or(1::bigint << (last_swipe_date - event_date)) FILTER (WHERE place = 'dormitory') AS dormitory_bits,
        avg((event_hour NOT BETWEEN 5 AND 22)::int) FILTER (WHERE place = 'dormitory') AS late_return_share
    FROM night JOIN core.hourly_swipes USING (student_id)
    WHERE event_date BETWEEN %(first_night)s::date - 63 AND %(last_night)s AND place = ANY (%(places)s)
        AND event_date BETWEEN last_swipe_date - 55 AND last_swipe_date
    GROUP BY student_id, as_of
), borrowed AS MATERIALIZED (
    SELECT student_id, as_of, sum(event_count) AS loans
    FROM night JOIN core.daily_loans USING (student_id)
    WHERE event_date BETWEEN %(first_night)s::date - 63 AND %(last_night)s
        AND event_date BETWEEN last_loan_date - 55 AND last_loan_date
    GROUP BY student_id, as_of
)
SELECT
    row_id, coalesce(library_bits, 0) AS library_bits, coalesce(dormitory_bits, 0) AS dormitory_bits,
    late_return_share::float8, coalesce(loans, 0) AS loans
FROM cohort LEFT JOIN swiped USING (student_id, as_of) LEFT JOIN borrowed USING (student_id, as_of)
WHERE swiped.student_id IS NOT NULL OR borrowed.student_id IS NOT NULL
