"""This package holds what tables need: the role of each column, the features, and the recipes."""
