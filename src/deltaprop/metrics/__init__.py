"""This package measures how good predictions are, and puts the scores into words."""
