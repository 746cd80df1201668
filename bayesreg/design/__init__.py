"""From a table to a design matrix, and the recipe that repeats it on new rows."""

from bayesreg.design.design import Design, ReducedTable
from bayesreg.design.entry import from_arrays, from_formula
from bayesreg.design.formula import AllOthers, formula_for
from bayesreg.design.grouping import Grouping
from bayesreg.design.new_rows import NewRows
from bayesreg.design.pitfalls import check_products, check_splines
from bayesreg.design.recipe import Recipe
from bayesreg.design.smooths import Smooth
