"""From a table to a design matrix, and the recipe that repeats it on new rows."""

from bayesreg.formula.design import Design, ReducedTable
from bayesreg.formula.entry import from_arrays, from_formula
from bayesreg.formula.grouping import Grouping
from bayesreg.formula.new_rows import NewRows
from bayesreg.formula.parsing import AllOthers, formula_for
from bayesreg.formula.pitfalls import check_products, check_splines
from bayesreg.formula.recipe import Recipe
from bayesreg.formula.smooths import Smooth
from bayesreg.formula.tall import TallTable
