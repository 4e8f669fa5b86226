"""This package is the studio: a local server and its one page, on top of the public API."""
