"""The release, which a checkpoint and a cluster's workers must share."""

__version__ = "0.1.0"
