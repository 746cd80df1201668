"""HTML from results: each page is one file, which needs no network."""

from bayesreg.report.fit import render
