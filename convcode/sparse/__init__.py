"""Sparse coding: a signal as a few shifted kernels, and kernels that make such codes short."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
