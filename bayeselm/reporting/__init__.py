"""The HTML report: its verdicts, its sections and its template."""
