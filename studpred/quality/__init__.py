"""Which rows are let in: expectation suites and quarantine."""
