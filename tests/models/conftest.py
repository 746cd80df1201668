from importlib import import_module

import pytest

import bayesreg as br
from tests.models.slides import faults


@pytest.fixture
def worked():
    """Run a script's quick mode and give its numbers. Its figure must keep the slides' rules."""

    def run(name):
        script = import_module(f"models.{name}")
        numbers = script.main(quick=True)
        with br.teaching.style():
            assert faults(script.draw(numbers)) == []
        return numbers

    return run
