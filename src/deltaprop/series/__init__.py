"""This package holds what a series needs beyond a table: its order in time, and windows of past values."""
