"""What a posterior's methods ask of the layers above it. The package fills this in on import."""

from collections.abc import Callable
from typing import Any

# "report" renders a posterior as HTML, and "arviz" adds the further groups to its idata.
PROVIDED: dict[str, Callable[..., Any]] = {}
