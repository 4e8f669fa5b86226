"""This module tells which files are pictures, by their names alone."""

import re

_PICTURE_SUFFIX = re.compile(r"\.(jpe?g|jfif|png|bmp|tiff?|webp|gif|p[bgp]m|hei[cf]|avif)$", re.IGNORECASE)
_HIDDEN = re.compile(r"(^|[/\\])(\.[^./\\]|__MACOSX)")


def is_picture_name(name: str) -> bool:
    """Returns whether the name is a picture's. Hidden files, such as those that macOS leaves, don't count."""
    return bool(_PICTURE_SUFFIX.search(name)) and not _HIDDEN.search(name)
