"""The figures of the report, one by one."""
