"""Which ships are on AIS, from the analyst's own files."""
