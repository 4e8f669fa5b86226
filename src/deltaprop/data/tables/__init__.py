"""Tables as people keep them. Reading finds the header; `cells` and `dates` say what the cells mean."""

from deltaprop.data.tables.reading import read_table, with_targets
from deltaprop.data.tables.table import Reading, Table

__all__ = ["Reading", "Table", "read_table", "with_targets"]
