SELECT
    student_id,
    given_name || ' ' || family_name AS full_name,
    'adviser' || adviser AS adviser_id,
    'Adviser Sim-' || adviser AS adviser_name,
    left_on AS left_date
FROM student
