"""Straightening, distorting and drawing small pictures."""
