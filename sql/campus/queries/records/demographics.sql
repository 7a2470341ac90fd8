SELECT
    student_id, gender, ethnicity, age_band, region,
    CASE WHEN has_disability THEN 'declared' ELSE 'none declared' END AS disability,
    'fifth ' || deprivation_band AS deprivation_band
FROM student
