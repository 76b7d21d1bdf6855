"""Type names shared by the whole package."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
RandomState: TypeAlias = int | np.random.Generator | None

Progress: TypeAlias = Callable[[int, int], None]
"""Called as ``progress(done, total)`` from the thread that started the computation."""

State: TypeAlias = dict[str, Any]
"""What is saved of an object: arrays, and values that JSON can hold."""
