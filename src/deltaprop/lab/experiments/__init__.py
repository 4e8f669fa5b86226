"""This package has a script for each experiment. The first line of a script is its entry in the list."""
