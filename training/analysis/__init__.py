"""The papers' analyses, for your own labels and models. Each draws a plot."""
