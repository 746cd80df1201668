"""Every benchmark in turn. Run it with nothing else on the machine."""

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
    print(benchmark.__doc__.splitlines()[0])
    show(benchmark.run())
