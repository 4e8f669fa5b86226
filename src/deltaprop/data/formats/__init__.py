"""This package has a reader for each format of file."""
