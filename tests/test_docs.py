"""The examples in the README and the docs run, and their links lead somewhere."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import bayesreg as br

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
MANY_FITS = "answers.md", "calibration.md", "extending.md", "walkthrough.md", "workflow.md"


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


# The import that scikit-learn needs before 1.10 warns from then on.
@pytest.mark.filterwarnings("ignore:.*not needed to import enable_iterative_imputer")
@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.long] * (name in MANY_FITS))
        for name, page in PAGES.items()
        if examples(page)
    ],
)
def test_examples_run_without_errors_or_warnings(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for example in examples(PAGES[name]):
        exec(compile(example, name, "exec"), namespace)
    assert namespace["br"] is br


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    plain = (re.sub(r"\]\(.*?\)|[^\w -]", "", heading) for heading in headings)
    return [text.lower().replace(" ", "-") for text in plain]


@pytest.mark.parametrize("page", [*PAGES.values(), ROOT / "CHANGELOG.md"], ids=lambda x: x.name)
def test_links_lead_to_files_and_their_headings(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / (file or page.name)
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_readme_leads_to_every_page():
    linked = re.findall(r"\(docs/([^)#]+)", PAGES["README.md"].read_text("utf-8"))
    assert {*linked, "README.md"} == set(PAGES)


def test_every_public_name_is_in_the_reference():
    reference = PAGES["api.md"].read_text("utf-8")
    assert [name for name in br.__all__ if getattr(br, name) and f"`{name}" not in reference] == []


def test_importing_the_package_loads_nothing_heavy():
    script = (
        "import sys, bayesreg; print({'jax', 'numba', 'pandas', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
