"""Refit the networks that tell noise from texture: ``python -m datasets.train_noise``.

They see only simulated pictures of the openly licensed training images: clean ones, shots from
random cameras, and Gaussian grain.
"""

import warnings

import numpy as np
from PIL import Image
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor

from convcode.cli.terminal import progress_bar
from convcode.core.saved import write_state
from convcode.core.types import Array
from convcode.mrf import blocks, denoise
from convcode.mrf.noise_measurement import survey
from convcode.mrf.noise_spectrum import NETWORKS, PEDESTAL, SIDES, by_band, summarise
from datasets import fetch
from datasets.cameras import grain, jpeg, log_uniform, photograph

SEED = 0
N_PICTURES = 6000
HIDDEN = (64, 64)
VISIBLE_POWER = 200
"""In the quiet blocks at 0.14 cycles per pixel. Removing it changes a picture by about 42 dB."""


def scene(originals: list[Image.Image], zoom: float, rng: np.random.Generator) -> Array:
    """Return a random square of a random image. Some are patchworks, grey, dim or faint."""
    side = int(log_uniform(96, 280, rng) if rng.random() < 0.85 else rng.integers(33, 96))

    def square() -> Array:
        image = originals[rng.integers(len(originals))]
        width = min(side / zoom, *image.size)
        left, top = rng.uniform(0, np.array(image.size) - width)
        box = (left, top, left + width, top + width)
        return np.array(image.resize((side, side), Image.Resampling.LANCZOS, box), float)

    # The busiest of several stands in for a picture that is all texture.
    squares = [square() for _ in range(rng.choice([1, 1, 2, 6]))]
    pixels = max(squares, key=lambda one: np.quantile(np.abs(np.diff(one, axis=0)), 0.4))
    for _ in range(rng.choice([0, 0, 1, 3])):
        rows, columns = (slice(*np.sort(rng.integers(side, size=2))) for _ in range(2))
        pixels[rows, columns] = square()[rows, columns]
    if rng.random() < 0.1:
        pixels[:] = pixels.mean(axis=2, keepdims=True)
    return np.rot90(pixels * rng.choice([1, 1, rng.uniform(0.3, 1)]), rng.integers(4))


def picture(originals: list[Image.Image], rng: np.random.Generator) -> tuple[Array, Array]:
    """Return a picture and its ideal. Large sensors resolve more than their lenses: a zoom."""
    kind = rng.random()
    if kind < 0.45:
        return photograph(scene(originals, log_uniform(0.7, 6, rng), rng), rng)
    if kind < 0.7:
        ideal = scene(originals, log_uniform(0.5, 3, rng), rng)
        noisy = grain(ideal, rng)
        if rng.random() < 0.1:
            noisy, ideal = (x.mean(axis=2, keepdims=True).repeat(3, 2) for x in (noisy, ideal))
        return noisy, ideal
    clean = scene(originals, log_uniform(0.35, 1.3, rng), rng).round()
    clean = jpeg(clean, 70, rng) if rng.random() < 0.6 else clean
    return clean, clean


def examples(noisy: Array, ideal: Array) -> list[tuple[Array, Array]]:
    """Return the network's input and target for one channel and for colour, if measurable."""
    found = survey([noisy], [None])
    if found is None:
        return []
    powers, errors = [], []
    for side in SIDES:
        seen, meant = (blocks.sample([image], [None], side, noisy.size) for image in (noisy, ideal))
        usable = found.screen.sort(seen)[0]
        if not usable.any():
            return []
        seen, meant = seen[usable], meant[usable]
        powers.append(found.powers(seen))
        # Where the scene is busy, the error is mostly lost detail, which no denoiser restores.
        calm = blocks.quietest(blocks.band_powers(meant[:, 1:2]), [0, 1, 2, 3], 0.7)
        errors.append(found.powers((seen - meant)[calm], seen[calm]).mean(axis=0))
    pairs = []
    for n_channels in (1, 2):
        inputs, quiet = summarise([one[:, :n_channels] for one in powers], found.extents())
        pairs.append((inputs, np.log(by_band(errors)[:n_channels] / quiet + PEDESTAL).ravel()))
    return pairs


def fit(inputs: Array, targets: Array) -> list[Array]:
    """Return each layer as a matrix whose first row is the bias."""
    # Taking a clean picture for a noisy one costs in proportion to the power that is then removed.
    # The last input gives that power in grey levels.
    clean = np.isclose(targets, np.log(PEDESTAL)).all(axis=1)
    costs = np.where(clean, np.clip(np.exp(-inputs[:, -1]) / VISIBLE_POWER, 0.02, 5), 1)
    mean, spread = inputs.mean(axis=0), inputs.std(axis=0) + 0.3
    options = {"alpha": 2, "max_iter": 150, "n_iter_no_change": 150, "random_state": SEED}
    network = MLPRegressor(hidden_layer_sizes=HIDDEN, **options)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        network.fit(np.float32((inputs - mean) / spread), np.float32(targets), costs)
    weights, biases = network.coefs_, network.intercepts_
    weights[0] = weights[0] / spread[:, None]
    biases[0] = biases[0] - mean @ weights[0]
    return [np.vstack(layer).astype(np.float32) for layer in zip(biases, weights, strict=True)]


def simulate() -> list[list[tuple[Array, Array]]]:
    """Return the examples of every measurable picture."""
    # The images have grain of their own, which must not count as scene.
    grainy = (np.asarray(Image.open(path).convert("RGB")) for path in fetch("images/train"))
    originals = [Image.fromarray(denoise(one, sigma=4, prior="fast", workers=1)) for one in grainy]
    found = []
    with progress_bar("simulating") as progress:
        for index in range(N_PICTURES):
            found.append(examples(*picture(originals, np.random.default_rng([SEED, index]))))
            progress(index + 1, N_PICTURES)
    return [pairs for pairs in found if pairs]


def train(simulated: list[list[tuple[Array, Array]]]) -> None:
    """Fit both networks and write them into the package."""
    state = {"n_layers": len(HIDDEN) + 1}
    for n_channels, pairs in enumerate(zip(*simulated, strict=True), 1):
        layers = fit(*map(np.array, zip(*pairs, strict=True)))
        state |= {f"channels{n_channels}_layer{i}": layer for i, layer in enumerate(layers)}
    write_state(NETWORKS, "noise_networks", state)


if __name__ == "__main__":
    train(simulate())
