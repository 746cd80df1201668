"""From a regression to a result: its modes, the samplers, and the choice among those."""
