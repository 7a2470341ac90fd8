"""What was known about students on a given night, as frames."""
