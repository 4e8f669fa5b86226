"""A local server and its one page, on top of the public API."""
