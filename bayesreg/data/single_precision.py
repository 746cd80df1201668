"""Numbers in float32, as Stata and many Parquet files hold them, read as they were written.

The float32 nearest to 0.2 is 0.20000000298, which is above 0.2 and is another label. The shortest
decimal that gives a float32 is the one that was written, if that had six digits or fewer.
"""

import numpy as np
import pandas as pd
import pyarrow as pa


def as_decimals(column: pd.Series) -> pd.Series:
    """Return a column of float32 as its shortest decimals in float64, and any other as it is."""
    if column.dtype.kind != "f" or getattr(column.dtype, "itemsize", 8) != 4:
        return column
    values = column.to_numpy(np.float32, na_value=np.nan)
    decimals = pa.array(values).cast(pa.string()).cast(pa.float64()).to_numpy()
    # 2**30 is exact, though its shortest decimal is 1073741800.
    exact = values == np.floor(values)
    return pd.Series(np.where(exact, values, decimals), column.index, name=column.name)


def as_decimal(value: float) -> float:
    """Do the same for one number that may have lost its type, if it is exactly such a float32."""
    if not abs(value) < 2**24 or float(single := np.float32(value)) != value:
        return value
    decimal = float(str(single))
    # With more digits than a float32 has, it is rather an exact float64, such as 1234567.25.
    return decimal if float(f"{decimal:.7g}") == decimal else value
