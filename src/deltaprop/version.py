"""This is the release, which a checkpoint and a cluster's workers must share."""

__version__ = "0.2.0"
