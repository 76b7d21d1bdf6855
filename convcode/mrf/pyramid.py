"""The noise-conditional potential: pooled energies that interact across space and scale."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from convcode.conv.direct import reflect, reflect_adjoint
from convcode.conv.tiles import Tile, tiles
from convcode.core.checks import check_array
from convcode.core.types import Array, State
from convcode.mrf.scales import Scale
from convcode.mrf.workspace import Workspace

if TYPE_CHECKING:
    from convcode.mrf.backprop import Evaluation

# Successive steps see the image in these orientations (rows' direction, columns' direction,
# transposed), which moves the grid of strided positions and costs nothing.
_VIEWS = [
    (1, 1, False),
    (-1, -1, False),
    (1, -1, True),
    (-1, 1, True),
    (1, 1, True),
    (-1, -1, True),
    (1, -1, False),
    (-1, 1, False),
]
_TILE = 512


class Step(NamedTuple):
    """One step of denoising: where it began, where the one before began, and the energy there."""

    current: Array
    previous: Array
    evaluation: "Evaluation"
    result: Array


class Pyramid:
    """An energy of image / noise level for each of a few annealed denoising steps.

    Denoising starts at x = y and repeats, with each step's own energy E and rates::

        x ← x − τ ∇E(x) + λ (y − x) + μ (x − the x before)

    `learn_mrf` makes these; use them through `MRF`.

    Parameters
    ----------
    scales : sequence of Scale
        From fine to coarse. Each sees the image of the one before, low-passed and halved.
    rates : array of shape (n_steps, 3)
        τ, λ and μ of each step.
    """

    def __init__(self, scales: Sequence[Scale], rates: Array) -> None:
        self.scales = list(scales)
        self.rates = rates

    @property
    def kernels(self) -> Array:
        """The finest scale's kernels, ``(n_kernels, size, size, channels)``."""
        return self.scales[0].kernels

    @property
    def n_steps(self) -> int:
        """The number of denoising steps, each with an energy of its own."""
        return len(self.rates)

    @property
    def cell(self) -> int:
        """The distance in pixels between positions of the coarsest scale."""
        return 1 << len(self.scales)

    @property
    def reach(self) -> int:
        """How many pixels the energy of a cell can depend on, beyond the cell on any side."""
        return sum(
            (scale.kernels.shape[1] // 2 + 2 * (1 + len(scale.mixing))) << level
            for level, scale in enumerate(self.scales)
        )

    def evaluate(
        self,
        images: Array,
        step: int,
        workspace: Workspace,
        *,
        density: bool = False,
        learning: bool = False,
    ) -> "Evaluation":
        """Evaluate a step's energy on a float32 batch whose sides are multiples of `cell`."""
        from convcode.mrf.backprop import evaluate

        down, across, transposed = _VIEWS[step % len(_VIEWS)]
        axes = (0, 2, 1) if transposed else (0, 1, 2)
        view = images[:, ::down, ::across].transpose(*axes, 3)
        scales = [scale.at(step) for scale in self.scales]
        found = evaluate(scales, view, workspace, density, learning)
        found = found._replace(gradient=found.gradient.transpose(*axes, 3)[:, ::down, ::across])
        if found.density is not None:
            found = found._replace(density=found.density.transpose(axes)[:, ::down, ::across])
        return found

    def steps(
        self, noisy: Array, workspace: Workspace, *, learning: bool = False
    ) -> Iterator[Step]:
        """Take the denoising steps on a batch, as for `evaluate`, with noise of unit variance."""
        current = previous = noisy
        for step, (descent, pull, momentum) in enumerate(self.rates):
            found = self.evaluate(current, step, workspace, learning=learning)
            result = current - descent * found.gradient
            result += pull * (noisy - current)
            result += momentum * (current - previous)
            yield Step(current, previous, found, result)
            current, previous = result, current

    def denoise(self, noisy: Array) -> Array:
        """Denoise one float32 image of any size, ``(height, width, channels)``, in one piece."""
        for step in self.steps(reflect(noisy[None], *self._margins(noisy)), Workspace()):
            result = step.result
        return result[0, : noisy.shape[0], : noisy.shape[1]]

    def energy(self, image: Array, step: int, unit: float) -> tuple[float, Array]:
        """Return a step's energy of ``image / unit`` and its gradient with respect to that."""
        energy, gradient = 0.0, np.empty(image.shape, np.float32)
        for tile in tiles(image.shape[:2], _TILE, 2 * self.reach + self.cell, self.cell):
            part = image[tile.padded].astype(np.float64)
            part = ((part - part.mean(axis=(0, 1))) / unit).astype(np.float32)
            margins = self._margins(part)
            found = self.evaluate(reflect(part[None], *margins), step, Workspace(), density=True)
            assert found.density is not None
            energy += found.density[0][self._cells(tile)].sum(dtype=np.float64)
            gradient[tile.core] = reflect_adjoint(found.gradient, *margins)[0][tile.inner]
        return float(energy), gradient

    def _margins(self, image: Array) -> tuple[tuple[int, int], tuple[int, int]]:
        return (0, -image.shape[0] % self.cell), (0, -image.shape[1] % self.cell)

    def _cells(self, tile: Tile) -> tuple[slice, ...]:
        return tuple(slice(s.start // self.cell, -(-s.stop // self.cell)) for s in tile.inner)

    def to_state(self) -> State:
        """Return the arrays that describe this potential."""
        state: State = {"rates": self.rates, "n_scales": len(self.scales)}
        for level, scale in enumerate(self.scales):
            state |= {f"{name}{level}": weights for name, weights in scale._asdict().items()}
        return state

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Undo `to_state`, checking every shape, since the inner loops check none."""

        def read(name: str, *shape: int) -> Array:
            array = np.ascontiguousarray(state[name], np.float32)
            if array.shape != shape:
                raise ValueError(f"{name} has shape {array.shape} instead of {shape}")
            return check_array(name, array) if array.size else array

        n_steps, channels, finer = len(state["rates"]), state["kernels0"].shape[-1], 0
        scales = []
        for level in range(state["n_scales"]):
            n_kernels, size = state[f"kernels{level}"].shape[:2]
            n_layers, n_pools = state[f"mixing{level}"].shape[:2]
            scale = Scale(
                read(f"kernels{level}", n_kernels, size | 1, size | 1, channels),
                read(f"pooling{level}", n_kernels, n_pools),
                read(f"inflow{level}", finer, n_pools),
                read(f"mixing{level}", n_layers, n_pools, n_pools),
                read(f"window{level}", n_steps, 3, 3, n_pools),
                read(f"gain{level}", n_steps, n_pools),
                read(f"context{level}", n_steps, n_layers, 3, 3, n_pools),
                read(f"bias{level}", n_steps, n_layers, n_pools),
                read(f"readout{level}", n_steps, n_layers, n_pools),
            )
            if min(scale.pooling.min(), scale.window.min()) < 0:
                raise ValueError(f"scale {level} has negative pooling weights")
            scales.append(scale)
            finer = n_pools
        return cls(scales, read("rates", n_steps, 3))
