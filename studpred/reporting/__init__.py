"""What people read: the report, model cards and exports."""
