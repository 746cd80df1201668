"""What a posterior holds: its draws, and the evidence that they can be trusted."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import pandas as pd

from bayesreg.arrays import Floats
from bayesreg.errors import InputError
from bayesreg.formula import Design, TallTable
from bayesreg.results import classes, diagnostics, display, random_effects, summary, supports
from bayesreg.results.approximation import Approximation
from bayesreg.results.inference_data import in_model_order
from bayesreg.results.info import ModelInfo
from bayesreg.results.mode import Mode
from bayesreg.results.parameters import Parameters
from bayesreg.results.replicas import Replicas
from bayesreg.results.saved_rows import Sampled
from bayesreg.sparse_draws import SparseDraws, held


@dataclass(frozen=True, eq=False, repr=False)
class PosteriorDraws(display.Shown):
    """The state of a `Posterior`, from which its tables, its averages and its file are made."""

    idata: Any
    mode: Mode | None
    _info: ModelInfo
    _checks: pd.DataFrame  # for w and the rows after it, the priors' scalars, and random effects
    _shrinkage: Floats | None  # of shape (terms, k)
    _replicas: Replicas | None
    _correlations: pd.DataFrame | None = None  # among the terms that a spike lets in
    _design: Design | None = None  # kept only while the log-likelihood is not
    # One, or one for each imputation. A pickle has none, and a file only if saved with its rows.
    _fits: tuple[Sampled, ...] = ()
    _approximation: Approximation | None = None
    _summaries: dict[Any, pd.DataFrame] = field(default_factory=dict)

    _is_projection: ClassVar[bool] = False

    @classmethod
    def of(
        cls,
        idata: Any,
        info: ModelInfo,
        latent: list[str],
        mode: Mode | None = None,
        shrinkage: Floats | None = None,
        design: Design | None = None,
        from_chains: bool = True,
    ) -> Self:
        """`latent` names the variables that were sampled, and so are stuck if they never move.

        Draws that are not `from_chains` get checks with no columns.
        """
        reference = classes.reference_class(info)
        draws = classes.draws_without_shift(info, idata["posterior"].dataset, reference)
        (index, w), *others = summary.sections(info, draws, scales=True)
        # A spike or a projection may hold a coefficient at exactly 0, and at no other value.
        has_zeros = supports.has_spike(draws) or cls._is_projection
        free = w[0, 0].ravel() != 0 if has_zeros else info.flat_sd > 0
        learned = [f"({name})" for name in ("intercept", *latent)]
        parts = [(index, w, free), *((i, v, i.isin(learned, level=0)) for i, v in others)]
        parts = [(i, v, moves & ~i.isin([reference], level=-1)) for i, v, moves in parts]
        if from_chains:
            for grouping in info.recipe.groupings:
                parts.append((*random_effects.checked(info, grouping, draws), False))
            table = pd.concat(diagnostics.table(v, moves).set_axis(i) for i, v, moves in parts)
        else:
            table = pd.concat(pd.DataFrame(index=i) for i, _, _ in parts)
        simulated = Replicas.of(Parameters(info, draws), design) if design else None
        kept = None if "log_likelihood" in idata.children else design
        return cls(idata, mode, info, table, shrinkage, simulated, _design=kept)

    @property
    def sampler(self) -> str:
        """The engine that made the draws: `"nuts"`, `"gibbs"`, or `"ep"` for an approximation."""
        return str(self._draws.attrs["sampler"])

    @property
    def log_evidence(self) -> float | None:
        """The log marginal likelihood from `sampler="ep"`, and otherwise None.

        It compares only fits to the same rows that have the same terms with a flat prior.
        """
        return self._approximation.log_evidence if self._approximation else None

    @property
    def divergences(self) -> int:
        stats = self.idata["sample_stats"].dataset
        return int(stats["diverging"].sum()) if "diverging" in stats else 0

    @property
    def problems(self) -> list[str]:
        """Each way in which the run falls short, with a remedy. Empty if it converged."""
        chains, draws = self._draws["w"].shape[:2]
        return diagnostics.problems(
            self._checks, self.sampler, chains // self._info.fits, draws, self.divergences
        )

    def __getstate__(self) -> dict[str, Any]:
        """A pickle leaves out the model, which may be large or hold a prior of a local class."""
        return vars(self) | {"_fits": ()}

    def _rows(self, asked: str, remedy: str) -> list[Design]:
        designs: list[Any] = [fit.regression.design for fit in self._fits]
        if not (designs and isinstance(designs[0], Design)):
            raise InputError(
                f"{asked} needs the fitted rows, which a posterior lacks if it was saved without "
                f"them, unpickled, projected, or fitted in partitions or from statistics. {remedy}"
            )
        return designs

    @property
    def _tall_table(self) -> TallTable | None:
        """The fitted table, if it is in partitions. Of pooled fits no one table stands for all."""
        design = self._fits[0].regression.design if len(self._fits) == 1 else None
        return design if isinstance(design, TallTable) else None

    @property
    def _draws(self) -> Any:
        return in_model_order(self.idata["posterior"].dataset, self._info.recipe)

    @property
    def _reported(self) -> Any:
        """The draws as the summary has them."""
        reference = classes.reference_class(self._info)
        return classes.draws_without_shift(self._info, self._draws, reference)

    @property
    def _reported_parameters(self) -> Parameters:
        return Parameters(self._info, self._reported)

    @property
    def _parameters(self) -> Parameters:
        return Parameters(self._info, self._draws)

    @property
    def _inclusion(self) -> Floats:
        return (w := SparseDraws.of(held(self._draws["w"]))).counts / w.matrix.shape[0]
