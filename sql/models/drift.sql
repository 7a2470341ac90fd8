-- name: comparable_nights
-- For each running term, the same day of the ended term that began nearest to it in the year.
SELECT offering.term_code, offering.course_code, earlier.as_of
FROM core.terms AS running,
LATERAL (
    SELECT term_code, start_date + (%(as_of)s - running.start_date) AS as_of
    FROM core.terms
    WHERE end_date < running.start_date AND start_date + (%(as_of)s - running.start_date) <= end_date
    ORDER BY abs(((running.start_date - start_date + 182) %% 365) - 182) / 45, start_date DESC
    LIMIT 1
) AS earlier
JOIN core.offerings AS offering USING (term_code)
WHERE %(as_of)s BETWEEN running.start_date AND running.end_date
    AND earlier.as_of BETWEEN offering.start_date AND offering.end_date
GROUP BY 1, 2, 3
ORDER BY md5(offering.course_code), 1, 3
LIMIT %(offering_limit)s

-- name: clear
DELETE FROM model.drift WHERE family = %(family)s AND as_of = %(as_of)s
