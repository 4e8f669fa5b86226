"""This package draws the charts of an evaluation, and writes them into one HTML page."""
