"""The library's messages, with flags where they have Python's arguments."""

import re

PRIORS = {
    "laplace": "Laplace",
    "gaussian": "Gaussian",
    "uniform": "Uniform",
    "elastic-net": "ElasticNet",
    "group-lasso": "GroupLasso",
    "total-variation": "TotalVariation",
    "nuclear-norm": "NuclearNorm",
    "horseshoe": "Horseshoe",
    "regularized-horseshoe": "RegularizedHorseshoe",
    "r2d2": "R2D2",
    "spike-slab": "SpikeSlab",
}

# Where two match at one place, the earlier wins.
_PHRASES = {
    # Messages that already give both spellings.
    r"\w+=(?:\"\w+\")? \((--[\w-]+)\)": r"\1",
    r"\(family='\w+', or (--family \w+)\)": r"(\1)",
    r" \(\w+=(?: in read_table)?\)": "",
    r"sampler='(\w+)'": r"--sampler \1",
    r"target_accept and max_tree_depth belong": "--target-accept belongs",
    r"target_accept": "--target-accept",
    r"more draws and warmup": "more --draws and --warmup",
    r"more draws, or a larger thin": "more --draws, or a larger --thin",
    r"(offset|exposure)= with a value for each row": r"--\1 with the name of another",
    r"(sigma|offset|exposure|weights)=(?!\w)": r"--\1",
    r"folds=(?=\d)": "--folds ",
    r"factors=": "--factor",
    r"select(?= needs )": "--select",
    r"cross_validate\(model\)": "'bayesreg path --cv'",
    r"Raise max_size": "Keep the full model, or search further in Python with select(max_size=)",
    r"converged: see its problems": "converged",
    r"expected(?= must )": "--expected",
    r"a positive lam\b": "a positive --lam",
    r"as in ('[^']*') or a 2-D y": r"as in --formula \1",
} | {
    # Not in "the Gaussian family", and not in a file's name.
    rf"{kind}(?:\(\))?(?![\w/\\-]|\.\w| family| prior)": f"--prior {name}"
    for name, kind in PRIORS.items()
}
_RULES = [(re.compile(pattern), flag) for pattern, flag in _PHRASES.items()]
_QUOTED = r"""(?<!\w)(?P<quote>['"])(?:\\.|(?!(?P=quote))[^\\])*(?P=quote)"""
_ANY = re.compile("|".join([_QUOTED, *(rf"(?:(?= )|(?<![\w/\\.-])){p}" for p in _PHRASES)]))


def in_flags(message: str) -> str:
    """Quoted text is the user's own, and stays as it is."""

    def reworded(found: re.Match[str]) -> str:
        for pattern, flag in _RULES:
            if own := pattern.match(message, found.start()):
                return own.expand(flag)
        return found[0]

    return _ANY.sub(reworded, message)
