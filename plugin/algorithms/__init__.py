"""Processing algorithms, one for each job."""
