"""Readers that turn labelled imagery into scenes."""
