"""From files to arrays."""

from deltaprop.data.loading import Dataset, input_files, load_data, read_dataset, read_part
from deltaprop.data.samples import Samples

__all__ = ["Dataset", "Samples", "input_files", "load_data", "read_dataset", "read_part"]
