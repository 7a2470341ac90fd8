"""The steps that both the DAGs and the commands call."""
