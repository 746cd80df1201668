"""A program written against a release keeps working."""

import json
from pathlib import Path

import pytest

from tests.release.surface import surface

RELEASES = sorted(Path(__file__).parent.glob("*.json"))
# Each is in CHANGELOG.md.
CHANGED_DEFAULTS = {("prior", "KEYWORD_ONLY", "Laplace"): ["prior", "KEYWORD_ONLY", "None"]}
CHANGED_DEFAULTS[("scale", "KEYWORD_ONLY", "'difference'")] = ["scale", "KEYWORD_ONLY", "None"]


def positional(parameters):
    return [name for name, kind, _ in parameters if kind == "POSITIONAL_OR_KEYWORD"]


def accepts(now, then):
    """Whether every call that suited `then` suits `now`, with the same defaults."""
    then = [CHANGED_DEFAULTS.get(tuple(parameter), parameter) for parameter in then]
    old = {name for name, _, _ in then}
    return (
        all(parameter in now for parameter in then)
        and positional(now)[: len(positional(then))] == positional(then)
        and all(
            default is not None or kind == "VAR_KEYWORD"
            for name, kind, default in now
            if name not in old
        )
    )


@pytest.mark.parametrize("release", RELEASES, ids=lambda p: p.stem)
def test_every_released_name_signature_and_flag_is_kept(release):
    then, now = json.loads(release.read_text()), surface()
    assert sorted(then.keys() - now.keys()) == []
    assert [name for name, old in then.items() if old and not accepts(now[name], old)] == []


def test_the_check_sees_a_break():
    a, b = ["a", "POSITIONAL_OR_KEYWORD", None], ["b", "POSITIONAL_OR_KEYWORD", "1"]
    assert accepts([a, b], [a])
    assert not accepts([b, a], [a, b])
    assert not accepts([a, [*b[:2], "2"]], [a, b])
    assert not accepts([a, [*b[:2], None]], [a])
