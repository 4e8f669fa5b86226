"""How good a model is: scores, pictures, and a page with both."""

from deltaprop.report.assessment import Assessment, Trial

__all__ = ["Assessment", "Trial"]
