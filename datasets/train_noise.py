"""Refit the networks that tell noise from texture: ``python -m datasets.train_noise``.

They see only simulated pictures of the openly licensed training images: clean ones, shots from
random cameras, and Gaussian grain.
"""

import warnings

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFilter
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, MLPRegressor

from convcode.cli.terminal import progress_bar
from convcode.core.saved import write_state
from convcode.core.types import Array
from convcode.mrf import blocks, denoise
from convcode.mrf.noise_measurement import survey
from convcode.mrf.noise_spectrum import N_LAYERS, NETWORKS, PEDESTAL, SIDES, by_band, summarise
from datasets import fetch
from datasets.cameras import grain, jpeg, log_uniform, photograph

SEED = 0
N_PICTURES = 6000
N_NETWORKS = 3
HIDDEN = (48,) * (N_LAYERS - 1)


def scene(originals: list[Image.Image], zoom: float, n_tries: int, rng: Generator) -> Array:
    """Return the busiest of `n_tries` random squares of the images. Some are made grey or dim."""
    side = int(log_uniform(96, 280, rng) if rng.random() < 0.85 else rng.integers(33, 96))

    def square() -> Array:
        image = originals[rng.integers(len(originals))]
        width = min(side / zoom, *image.size)
        left, top = rng.uniform(0, np.array(image.size) - width)
        box = (left, top, left + width, top + width)
        return np.array(image.resize((side, side), Image.Resampling.LANCZOS, box), float)

    squares = [square() for _ in range(n_tries)]
    pixels = max(squares, key=lambda one: np.quantile(np.abs(np.diff(one, axis=0)), 0.3))
    # Objects in front: plain or textured, with outlines as sharp as the lens allows.
    for _ in range(rng.choice([0, 2, 6]) if n_tries == 1 else 0):
        corners = rng.uniform(-0.2 * side, 1.2 * side, 6).tolist()
        outline = Image.new("L", (side, side))
        if rng.random() < 0.5:
            ImageDraw.Draw(outline).polygon(corners, fill=255)
        else:
            ImageDraw.Draw(outline).line(corners, fill=255, width=int(rng.integers(2, 20)))
        cover = np.asarray(outline.filter(ImageFilter.GaussianBlur(rng.uniform(0.5, 2)))) / 255
        front = square() if rng.random() < 0.5 else rng.uniform(0, 255) + rng.normal(0, 30, 3)
        pixels += cover[..., None] * (np.clip(front, 0, 255) - pixels)
    if rng.random() < 0.1:
        pixels[:] = pixels.mean(axis=2, keepdims=True)
    return np.rot90(pixels * rng.choice([1, 1, rng.uniform(0.3, 1)]), rng.integers(4))


def picture(originals: list[Image.Image], rng: Generator) -> tuple[Array, Array]:
    """Return a picture and its ideal. Large sensors resolve more than their lenses: a zoom."""
    kind, n_tries = rng.random(), rng.choice([1, 1, 1, 4])
    if kind < 0.5:
        return photograph(scene(originals, log_uniform(0.8, 6, rng), n_tries, rng), rng)
    if kind < 0.72:
        ideal = scene(originals, log_uniform(0.5, 3, rng), n_tries, rng)
        noisy = grain(ideal, rng)
        if rng.random() < 0.1:
            noisy, ideal = (x.mean(axis=2, keepdims=True).repeat(3, 2) for x in (noisy, ideal))
        return noisy, ideal
    clean = scene(originals, log_uniform(0.4, 1.3, rng), rng.choice([1, 3, 12]), rng).round()
    clean = jpeg(clean, 75, rng) if rng.random() < 0.6 else clean
    return clean, clean


def removable(seen: Array, meant: Array, error: Array) -> Array:
    """Return the least noise power whose subtraction from each block does nearly all it can.

    For added Gaussian noise that is about its power. It is more for noise that comes in bursts,
    as JPEG's does, and less for lost detail, which no denoiser restores.
    """
    common = (seen + error - meant) / 2
    tried = np.geomspace(0.02, 30, 40)[:, None, None] * error.mean(axis=0)
    shares = np.minimum(tried[:, None] / (seen + 1e-20), 1)
    gains = np.sum(shares * (2 * common - shares * seen), axis=1)
    enough = np.argmax(gains >= 0.97 * gains.max(axis=0), axis=0)
    return np.take_along_axis(tried, enough[None], axis=0)[0]


def examples(noisy: Array, ideal: Array) -> list[tuple[Array, Array]]:
    """Return the network's input and target for one channel and for colour, if measurable."""
    found = survey([noisy], [None])
    if found is None:
        return []
    powers, noise = [], []
    for side in SIDES:
        seen, meant = (blocks.sample([image], [None], side, noisy.size) for image in (noisy, ideal))
        usable = found.screen.sort(seen)[0]
        if not usable.any():
            return []
        seen, meant = seen[usable], meant[usable]
        powers.append(found.powers(seen))
        noise.append(removable(powers[-1], *(found.powers(x, seen) for x in (meant, seen - meant))))
    pairs = []
    for n_channels in (1, 2):
        inputs, quiet = summarise([one[:, :n_channels] for one in powers], found.extents())
        pairs.append((inputs, np.log(by_band(noise)[:n_channels] / quiet + PEDESTAL).ravel()))
    return pairs


def fit(kind: type[MLPClassifier | MLPRegressor], inputs: Array, targets: Array) -> list[Array]:
    """Fit a few networks, and return each layer as ``(networks, 1 + inputs, outputs)``."""
    mean, spread = inputs.mean(axis=0), inputs.std(axis=0) + 0.3
    options = {"alpha": 1.5, "max_iter": 100, "n_iter_no_change": 100}
    networks = []
    for index in range(N_NETWORKS):
        network = kind(hidden_layer_sizes=HIDDEN, random_state=SEED + index, **options)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            network.fit(np.float32((inputs - mean) / spread), targets)
        weights, biases = network.coefs_, network.intercepts_
        weights[0] = weights[0] / spread[:, None]
        biases[0] = biases[0] - mean @ weights[0]
        networks.append([np.vstack(layer) for layer in zip(biases, weights, strict=True)])
    return [np.array(layers, np.float32) for layers in zip(*networks, strict=True)]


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
    """Fit the networks for one channel and for colour, and write them into the package."""
    state = {}
    for n_channels, pairs in enumerate(zip(*simulated, strict=True), 1):
        inputs, targets = map(np.array, zip(*pairs, strict=True))
        noisy = ~np.isclose(targets, np.log(PEDESTAL)).all(axis=1)
        # Noise that is lost in the texture is neither clean nor worth finding.
        clear = ~noisy | (targets[:, 2:5].mean(axis=1) > -1)
        for name, layers in (
            ("spectrum", fit(MLPRegressor, inputs[noisy], np.float32(targets[noisy]))),
            ("odds", fit(MLPClassifier, inputs[clear], noisy[clear])),
        ):
            state |= {f"{name}{n_channels}_layer{i}": layer for i, layer in enumerate(layers)}
    write_state(NETWORKS, "noise_networks", state)


if __name__ == "__main__":
    train(simulate())
