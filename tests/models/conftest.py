import io
from importlib import import_module

import matplotlib.pyplot as plt
import pytest

import bayesreg as br


@pytest.fixture
def worked():
    """Run a script's quick mode and give its numbers. Its figure is drawn too, into memory."""

    def run(name):
        script = import_module(f"models.{name}")
        numbers = script.main(quick=True)
        with br.teaching.style():
            figure = script.draw(numbers)
            figure.savefig(io.BytesIO(), format="raw", dpi=30)
        plt.close(figure)
        assert all(ax.get_xlabel() for ax in figure.axes)
        assert figure.axes[0].get_ylabel() or figure.axes[0].get_yticklabels()[0].get_text()
        return numbers

    return run
