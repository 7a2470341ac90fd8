-- Keeps in the overview the students who have no course running. On a night with no list, the last list's risks and
-- places stay as they were, and only what has happened to each student since is brought up to date.

DELETE FROM publishing.student_overview AS shown
WHERE NOT EXISTS (SELECT FROM cohort WHERE student_id = shown.student_id)
    AND NOT EXISTS (
        SELECT FROM reporting.retention_risk WHERE student_id = shown.student_id AND status <> 'not enrolled'
    );

INSERT INTO publishing.student_overview AS shown (
    student_id, full_name, programme, adviser_id, adviser_name, term_code, is_newly_at_risk, last_contact_date, status,
    course_count, flagged_course_count, as_of, last_seen_date, resit_count, retention_risk
)
SELECT
    student_id, full_name, programme, adviser_id, adviser_name, term_code, false, last_contact_date, status,
    0, 0, %(as_of)s, last_seen_date, resit_count, risk
FROM reporting.retention_risk AS student
LEFT JOIN publishing.last_contacts USING (student_id)
WHERE status <> 'not enrolled' AND NOT EXISTS (SELECT FROM cohort WHERE student_id = student.student_id)
ON CONFLICT (student_id) DO UPDATE SET
    status = CASE WHEN shown.status IN ('on the watchlist', 'waiting for a place') THEN shown.status ELSE excluded.status END,
    last_seen_date = excluded.last_seen_date,
    resit_count = excluded.resit_count,
    retention_risk = excluded.retention_risk
