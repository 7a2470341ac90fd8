"""What runs on one machine: embedded PostgreSQL and Airflow, and the simulated campus."""
