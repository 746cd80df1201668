from importlib import import_module

import pytest

from models import _slides
from tests.models.slides import faults


@pytest.fixture
def worked():
    """Run a script's quick mode and give its numbers. Its figures must keep the slides' rules."""

    def run(name):
        script = import_module(f"models.{name}")
        numbers = script.main(quick=True)
        with _slides.style():
            for draw in _slides.slides(vars(script)).values():
                assert faults(draw(numbers)) == []
        return numbers

    return run
