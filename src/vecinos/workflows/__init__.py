"""The jobs of the commands, as functions.

The names here take files, and `frames` has the same jobs for tables and models in memory. For a
CSV file, none of them imports scikit-learn or pandas.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
