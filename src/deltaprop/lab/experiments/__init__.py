"""One script for each experiment. The first line of each is its entry in the list."""
