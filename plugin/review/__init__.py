"""A result under review, apart from the widgets that show it."""
