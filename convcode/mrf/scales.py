"""The weights of one scale of a noise-conditional energy."""

from typing import NamedTuple

from convcode.core.types import Array

CEILING = 1e4
"""The pooled energy, in units of the noise's, at which its logarithm levels off."""


class Scale(NamedTuple):
    """K kernels, J pools and L layers. From `window` on, each of T steps has its own weights.

    At every second pixel of x, the image divided by the noise level::

        u = window ∗ ((kernels ∗ x)² @ pooling)
        h = log((1 + u) / (1 + u / CEILING))
        f = h + (the finer scale's last f, summed over 2×2 positions) @ inflow
        for each layer:  s = ramp((context ∗ f) @ mixing + bias);  f = f + s
        energy = h @ gain + the sum over layers of s @ readout

    with ramp(z) = (z + sqrt(1 + z²) − 1) / 2. Since `pooling` and `window` are not negative,
    h is bounded, and so is the energy at each position.
    """

    kernels: Array
    """(K, size, size, channels), of odd size and with zero mean in each channel."""
    pooling: Array
    """(K, J)"""
    inflow: Array
    """(the finer scale's J, J); no rows at the finest scale."""
    mixing: Array
    """(L, J, J)"""
    window: Array
    """(T, 3, 3, J)"""
    gain: Array
    """(T, J)"""
    context: Array
    """(T, L, 3, 3, J)"""
    bias: Array
    """(T, L, J)"""
    readout: Array
    """(T, L, J)"""

    def at(self, step: int) -> "Scale":
        """Return views of the weights of one step, without the axis of steps."""
        return Scale(*self[:N_SHARED], *(weights[step] for weights in self[N_SHARED:]))


N_SHARED = Scale._fields.index("window")
