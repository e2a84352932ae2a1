"""The Detect Ships dock."""
