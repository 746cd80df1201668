"""The model that is sampled where no prior is named. Modes are the lasso, and do not come here.

A term that the formula names is one that the user asks about. Those terms get a weak prior on what
they add to the fit. The rest are shrunk, under a prior whose scale and tails are learned. Both
priors are on new columns, X times a basis:

- products are centred, and factors treat their levels alike (`centring`);
- the named columns are made orthonormal;
- the direction in which the rest predict a named term is a further weak column (`confounding`).
"""

from dataclasses import replace
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from bayesreg.arrays import Bools, Ints
from bayesreg.formula.hierarchy import with_lower_terms
from bayesreg.formula.names import prefixed
from bayesreg.priors import Block, GeneralizedDoublePareto, Uniform
from bayesreg.priors.block import REST
from bayesreg.priors.curvature import Curvature
from bayesreg.priors.weak import Weak
from bayesreg.proximal import Columns
from bayesreg.proximal.columns import combined, dense, take, triangular
from bayesreg.regression import confounding
from bayesreg.regression.centring import NEGLIGIBLE, Centred, centred
from bayesreg.regression.regression import Regression
from bayesreg.threads import serial_blas

# The key of the block of named terms.
NAMED = "(named)"
# The prior sd of all that they add to eta, in units of sd(y) or of the link.
_WIDTH = 2.5
# So many terms beside `.` stay named, however few the rows.
_FEW = 5
# More named columns than this would fill in a sparse X, so they are centred and left correlated.
_MOST_SPARSE = 500


class _Plan(NamedTuple):
    basis: Any  # or None, if the columns stay as they are
    blocks: tuple[Block, ...]


_plans: WeakKeyDictionary[Regression, _Plan] = WeakKeyDictionary()


def named_terms(regression: Regression, rest: Block | None) -> Bools:
    """Mark those that get the weak prior: at most a third as many as there are observations.

    A formula that names more is asking for shrinkage: first of its interactions, and then of all.
    """
    recipe = regression.recipe
    named = np.zeros(len(recipe.terms), dtype=bool)
    if rest is None or not recipe.named:
        return named
    named[rest.positions] = np.isin(recipe.groups, recipe.named)[rest.positions]
    most = max(regression.likelihood.n / 3, _FEW if named.sum() < rest.size else 0)
    if named.sum() > most:
        for product, terms, lower in with_lower_terms(recipe):
            named[terms] &= len(product.variables) == 1 and not len(lower)
    return named & (named.sum() <= most)


def is_unshrunk(block: Block) -> bool:
    return isinstance(block.prior, Weak | Uniform)


def term_blocks(regression: Regression) -> list[Block]:
    """Return the blocks of the model that is sampled, without the columns that are no term's."""
    terms = regression.X.shape[1]
    return [block.take(block.columns < terms) for block in _plan(regression).blocks]


def applied(regression: Regression, form: Regression | None = None) -> Regression:
    """Return the model that is sampled, from a `form` of the regression such as its dense one."""
    form = regression if form is None else form
    if regression.arguments.named is None and not regression.arguments.unstated:
        return form
    basis, blocks = _plan(regression)
    X = form.X if basis is None else combined(form.X, basis)
    return replace(form, X=X, blocks=blocks, basis=basis)


def _plan(regression: Regression) -> _Plan:
    if regression not in _plans:
        with serial_blas():
            _plans[regression] = _planned(regression)
    return _plans[regression]


def _planned(regression: Regression) -> _Plan:
    """Each predictor's basis moves only its own columns, and may add more."""
    arguments, size = regression.arguments, regression.X.shape[1]
    basis, blocks = sparse.eye_array(size, format="csc"), list(regression.blocks)
    for rest in regression.blocks:
        if rest.key in arguments.unstated or (rest.key == REST and arguments.named is not None):
            named = named_terms(regression, rest) if rest.predictor else arguments.named
            own, made = _of_one_predictor(regression, rest, named)
            added = basis.shape[1] - size
            square = own[:, :size] @ basis[:, :size]
            basis = sparse.hstack([square, basis[:, size:], own[:, size:]], "csc")
            blocks.remove(rest)
            blocks += [replace(b, columns=b.columns + added * (b.columns >= size)) for b in made]
    same = basis.shape[1] == size and not (abs(basis - sparse.eye_array(size)).data > 1e-12).any()
    return _Plan(None if same else basis, tuple(blocks))


def _of_one_predictor(regression: Regression, rest: Block, named: Any) -> tuple[Any, list[Block]]:
    size, new = regression.X.shape[1], centred(regression, rest)
    X = regression.X if new.basis.nnz == size else combined(regression.X, new.basis)
    place = np.full(size, -1)
    place[rest.columns] = np.arange(rest.size)
    at = np.flatnonzero(place[new.source] >= 0)
    own = rest.take(place[new.source[at]])
    own = replace(
        own, columns=at, column_sd=np.where(new.sd[at], new.sd[at], 1) * rest.mean_weight**0.5
    )
    weak, shrunk = own.take(named[own.positions]), own.take(~named[own.positions])
    others = _asked_by_prior(regression, rest)
    asked = np.concatenate([weak.columns, others])
    protected = _confounded(regression, X, new, asked[new.sd[asked] > 0], shrunk)
    weak, mixing, directions = _uncorrelated(regression, X, new, weak, others)
    kept = np.sort(np.concatenate([np.flatnonzero(place < 0), weak.columns, shrunk.columns]))
    basis = _with_own_coefficients(
        regression, rest, new.basis @ mixing[:, kept], new.source[kept], new.basis @ protected
    )
    made = []
    if weak.size or protected.shape[1]:
        weak = replace(weak, columns=np.searchsorted(kept, weak.columns))
        weak = _with_columns(weak, own, len(kept) + np.arange(protected.shape[1]))
        scale = _WIDTH * _unit(regression, rest) / (directions or len(asked)) ** 0.5
        made.append(
            replace(
                weak, key=prefixed(rest.predictor, NAMED), prior=Weak(scale), standardized=True
            ).resolved()
        )
    if shrunk.size:
        shrunk = replace(shrunk, columns=np.searchsorted(kept, shrunk.columns))
        made.append(replace(shrunk, prior=GeneralizedDoublePareto(None)).resolved())
    return basis, made


def _asked_by_prior(regression: Regression, rest: Block) -> Ints:
    """Return the columns with a flat or a fixed prior of their own, unless they are too many."""
    others = (b for b in regression.blocks if b is not rest and b.predictor == rest.predictor)
    fixed = (b for b in others if not (b.prior.learns_scale or isinstance(b.prior, Curvature)))
    columns = np.concatenate([np.arange(0), *(block.columns for block in fixed)])
    return columns if len(columns) <= max(regression.likelihood.n / 3, _FEW) else columns[:0]


def _confounded(
    regression: Regression, X: Columns, new: Centred, asked: Ints, shrunk: Block
) -> Any:
    """Return the directions that are left unshrunk, as sparse combinations of the columns of X."""
    controls = shrunk.take((shrunk.signs == 0) & (new.sd[shrunk.columns] > 0))
    if not (controls.size and len(asked)):
        return sparse.csc_array((X.shape[1], 0))
    sizes, rows = new.sd[controls.columns] * controls.factors, regression.row_shares
    slopes = confounding.directions(
        take(X, controls.columns), sizes, take(X, asked), rows, regression.likelihood.n
    )
    return sparse.eye_array(X.shape[1], format="csc")[:, controls.columns] @ slopes


def _uncorrelated(
    regression: Regression, X: Columns, new: Centred, weak: Block, others: Ints
) -> tuple[Block, Any, int]:
    """Return the named block, the matrix that gives its columns from X's, and how many count.

    It is what they add to the `others` that is made orthonormal.
    """
    scales = np.ones(X.shape[1])
    scales[weak.columns] /= np.where(new.sd[weak.columns], new.sd[weak.columns], 1.0)
    mixing = sparse.diags_array(scales, format="lil")
    weak = replace(weak, column_sd=np.full(weak.size, weak.mean_weight**0.5))
    if not weak.size or (weak.size > _MOST_SPARSE and not isinstance(X, np.ndarray)):
        return weak, mixing.tocsc(), weak.size
    weak = weak.take(weak.columns < regression.X.shape[1])  # orthonormal levels need no baseline
    at, roots = weak.columns, regression.row_shares[:, None] ** 0.5
    Z, given = (dense(take(X, columns)) * roots for columns in (at, others))
    Z *= scales[at] * (new.sd[at] > 0)
    Z -= given @ np.linalg.lstsq(given, Z)[0]
    _, singular, Vt = np.linalg.svd(triangular(Z))
    # A combination that vanishes keeps its length, so its coefficient keeps a proper prior.
    seen, lengths = singular[singular > NEGLIGIBLE], np.ones(len(at))
    lengths[: len(seen)] = seen
    mixing[np.ix_(at, at)] = scales[at, None] * (Vt.T / lengths @ Vt)
    return weak, mixing.tocsc(), max(len(seen), 1)


def _with_own_coefficients(
    regression: Regression, rest: Block, basis: Any, source: Ints, protected: Any
) -> Any:
    """Return both side by side, less whatever would undo a term's sign, factor or own prior.

    One of the default's terms takes the variance of the entries that it loses, so it is no more
    shrunk than before.
    """
    factors, held = regression.by_column("factors"), regression.by_column("signs") != 0
    is_default, is_flat = np.zeros((2, len(held)), dtype=bool)
    for block in regression.blocks:
        is_default[block.columns] = block is rest
        if isinstance(block.prior, Uniform):
            is_flat[block.columns] = np.isinf(block.prior.bounds(block)).all(axis=0)
    held |= ~(is_default | is_flat)
    entries = sparse.coo_array(basis)
    row, column, values = entries.row, entries.col, entries.data
    unlike = is_default[row] & (factors[row] != factors[source[column]])
    lost = (row != column) & (held[row] | unlike)
    squares = np.bincount(row[lost], values[lost] ** 2, len(held)) * is_default
    basis = sparse.csc_array((values[~lost], (row[~lost], column[~lost])), basis.shape)
    basis.setdiag(np.where(squares > 0, np.hypot(basis.diagonal(), squares**0.5), basis.diagonal()))
    return sparse.hstack([basis, sparse.diags_array(1.0 * ~held) @ protected], "csc")


def _with_columns(block: Block, like: Block, columns: Ints) -> Block:
    """Return the block with more columns, which are no term's, and have no sign and no factor."""
    more = {"positions": like.positions[0], "columns": columns, "factors": 1.0, "signs": 0}
    more |= {"column_scale": 1.0, "column_sd": like.mean_weight**0.5}
    arrays: dict[str, Any] = {
        name: np.append(getattr(block, name), np.broadcast_to(value, len(columns)))
        for name, value in more.items()
    }
    return replace(block, **arrays)


def _unit(regression: Regression, block: Block) -> float:
    """Without an intercept the terms must reach the mean, as sd(y) then allows for."""
    likelihood = regression.likelihood
    if "sigma" in likelihood.settings or block.predictor:
        return block.eta_sd
    level = 0.0 if regression.recipe.intercept else np.abs(likelihood.null_intercept()).max()
    return float(np.hypot(1.0, level))
