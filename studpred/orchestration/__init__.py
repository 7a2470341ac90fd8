"""What the DAG files are wired from. Only the modules of this package need Airflow."""

# These names are here so that the local runner can use them without importing Airflow.
NIGHTLY = "studpred_nightly"
TERM_END = "studpred_term_end"
# The nightly task that succeeds only when it sets off the term-end run.
ANNOUNCEMENT = "announce_results"
SOURCE_POOL = "studpred_sources"
# The XCom key under which a task leaves a line about what came of it, failures included.
OUTCOME_KEY = "outcome"
