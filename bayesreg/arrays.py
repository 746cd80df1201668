"""Names for the array types that the package passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]

# A JAX array, or a number standing in for one. JAX is imported only when it is needed.
Traced = Any
# A NumPy array with named fields, and one of its elements.
Records = Any
Record = Any
