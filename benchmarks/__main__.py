"""Every benchmark of speed in turn, without its longest jobs. Run nothing else beside it."""

from benchmarks import (
    approximation,
    engines,
    formulas,
    growth,
    mixed,
    paths,
    posteriors,
    selection,
    structures,
    tall,
    waiting,
    zeros,
)
from benchmarks.process import show

for benchmark in (
    paths,
    posteriors,
    engines,
    approximation,
    selection,
    mixed,
    structures,
    zeros,
    waiting,
    growth,
    formulas,
    tall,
):
    print(benchmark.__doc__.splitlines()[0], flush=True)
    show(benchmark.run())
