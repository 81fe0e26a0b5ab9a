"""Figures and the explorer page.

A function that draws one panel takes ``ax=None`` and returns the Axes; one that draws several
returns the Figure. None of them changes matplotlib's settings.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
