"""A table of data, from a CSV or Parquet file."""

from pathlib import Path
from typing import TYPE_CHECKING

from foldwise._errors import FoldwiseError

if TYPE_CHECKING:
    import polars


def read_data_table(path: str) -> "polars.DataFrame":
    """One row per observation, with numbers as numbers and missing cells as null."""
    import polars

    try:
        if Path(path).suffix.lower() == ".parquet":
            return polars.read_parquet(path, glob=False)
        return polars.read_csv(path, infer_schema_length=None, null_values=["NA", ""], glob=False)
    except (OSError, polars.exceptions.PolarsError) as error:
        raise FoldwiseError(f"Cannot read {path!r}: {error}. Give a CSV or Parquet table.") from error
