SELECT
    student_id,
    given_name || ' ' || family_name AS full_name,
    'adviser' || adviser AS adviser_id,
    'Adviser Sim-' || adviser AS adviser_name,
    email, entry_score,
    left_on AS left_date,
    left_reason
FROM student
