"""Exact, fast k-nearest-neighbours classification and regression for real tables."""

from functools import partial
from importlib import import_module

import lazy_loader

from vecinos import display, model

__version__ = "0.3.0"

# The public names are listed in __init__.pyi. Each loads on first use, so that importing vecinos
# loads no heavy library.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

# A star import must not load the packages, since `dask` needs an extra.
_PACKAGES = ("dask", "examples", "neighbors", "plots", "report", "workflows")
__all__ = [name for name in __all__ if name not in _PACKAGES]

# Results are plain data, and their words load when one is first printed.
display.load_words = partial(import_module, f"{__name__}.text")
# Building a model ahead includes its intervals and explanations, which are built on the model.
model.load_builder = partial(import_module, f"{__name__}.explain.ahead")
