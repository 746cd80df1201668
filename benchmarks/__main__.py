"""Every benchmark in turn. Run it with nothing else on the machine."""

from benchmarks import formulas, growth, paths, posteriors, tall, waiting
from benchmarks.process import show

for benchmark in (paths, posteriors, waiting, growth, formulas, tall):
    print(benchmark.__doc__.splitlines()[0])
    show(benchmark.run())
