"""A model's results for people who were not at the terminal: HTML pages, or PNG files."""

import lazy_loader

# Each name loads on first use: Matplotlib takes a second, and the page of predictions has no plot.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
