"""Error rates, the analysis of problem trials, and the report."""
