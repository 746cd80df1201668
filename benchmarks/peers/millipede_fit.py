"""millipede for benchmarks/selection.py: its seconds, and then each term's inclusion."""

import sys
import time

import millipede
import numpy as np
import pandas as pd

table = pd.DataFrame(np.fromfile(sys.argv[1]).reshape(-1, int(sys.argv[2])).T).add_prefix("x")
table = (table - table.mean()) / table.std()
start = time.perf_counter()
selector = millipede.NormalLikelihoodVariableSelector(table, "x0")
selector.run(verbosity=None, seed=0)
print(time.perf_counter() - start, ";", *selector.pip)
