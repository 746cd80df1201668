"""Which terms are of lower order than which: x and z under x:z or I(x * z), and x under I(x**2)."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from bayesreg.arrays import Ints
from bayesreg.formula.expressions import columns_in
from bayesreg.formula.parts import Columns, Product, spans
from bayesreg.formula.recipe import Recipe

# A product of k columns has 2^k sets of them to look up. Beyond this it has no lower terms.
_MOST_CROSSED = 6


def with_lower_terms(recipe: Recipe) -> Iterator[tuple[Product, Ints, Ints]]:
    """Yield each product, its terms' positions, and those of the simpler terms on its columns."""
    products = [(part, span) for part, span in spans(recipe.parts) if isinstance(part, Product)]
    made_from: dict[frozenset[str], list[int]] = defaultdict(list)
    for part, span in spans(recipe.parts) if products else ():
        for j, name in enumerate(part.terms if isinstance(part, Columns) else (), span.start):
            made_from[frozenset([name])].append(j)
    products.sort(key=lambda pair: (len(_columns(pair[0])), len(pair[0].variables)))
    for product, span in products:
        names = _columns(product)
        sizes = range(1, len(names) + 1) if len(names) <= _MOST_CROSSED else ()
        subsets = (frozenset(subset) for size in sizes for subset in combinations(names, size))
        lower = np.array(sorted(j for subset in subsets for j in made_from.get(subset, ())), int)
        terms, predictor = np.arange(span.start, span.stop), recipe.predictor_of
        yield product, terms, lower[np.isin(predictor[lower], predictor[terms[:1]])]
        made_from[names] += range(span.start, span.stop)


def _columns(product: Product) -> frozenset[str]:
    return frozenset(columns_in(product.variables))
