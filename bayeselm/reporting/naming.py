"""What the suite's models are called in prose. Tables keep the names that programs read."""

_PLAIN_NAMES = {
    "1HNBKM": "the flexible Bayesian model (1HNBKM)",
    "BELM": "the Bayesian neural network (BELM)",
    "ELM": "the least-squares neural network (ELM)",
    "CGMM-ELM": "the context-clustering network (CGMM-ELM)",
    "FCM-ELM": "the fuzzy-clustering network (FCM-ELM)",
    "ELM-RBFN": "the radial-basis network (ELM-RBFN)",
    "GP": "the Gaussian process (GP)",
    "Linear": "the linear model",
    "Logistic": "the logistic regression",
    "Trees": "the tree ensemble",
}


def called(name: str) -> str:
    """A user's own name for a model stays as typed."""
    return _PLAIN_NAMES.get(name, name)


def subject(name: str) -> str:
    """To begin a sentence."""
    return f"T{_PLAIN_NAMES[name][1:]}" if name in _PLAIN_NAMES else name
