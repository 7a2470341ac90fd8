SELECT covered_date FROM core.coverage
WHERE dataset = 'activity' AND covered_date IN (SELECT as_of FROM cohort)
