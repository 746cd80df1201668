"""Speed, measured beside other packages.

BAYESREG_CHECKOUT names a checkout of another version, which is then measured in place of this one.
"""

import os
import sys

if CHECKOUT := os.environ.get("BAYESREG_CHECKOUT"):
    sys.path.insert(0, CHECKOUT)
