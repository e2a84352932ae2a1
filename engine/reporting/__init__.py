"""The contact report: one HTML file that tells what was found, where and how."""
