"""This package opens whatever users give as data. Start reading at `opening.py`."""
