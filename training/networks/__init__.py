"""Network definitions. They need torch and Ultralytics, and nothing geospatial."""
