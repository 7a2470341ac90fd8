SELECT code AS term_code, starts_on AS start_date, ends_on AS end_date FROM term
