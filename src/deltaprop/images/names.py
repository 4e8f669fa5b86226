"""Which files are pictures, by their names alone."""

import re

_SUFFIX = re.compile(r"\.(jpe?g|jfif|png|bmp|tiff?|webp|gif|p[bgp]m|hei[cf]|avif)$", re.IGNORECASE)
_HIDDEN = re.compile(r"(^|[/\\])(\.[^./\\]|__MACOSX)")


def is_picture_name(name: str) -> bool:
    """Not the hidden companions that macOS leaves."""
    return bool(_SUFFIX.search(name)) and not _HIDDEN.search(name)
