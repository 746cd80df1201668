"""Speed beside other packages, and the statistical studies that the docs report."""
