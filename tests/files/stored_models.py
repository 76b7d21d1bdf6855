"""Small models of every kind, saved once so that later versions must still open them.

``python -m tests.files.stored_models`` saves the ones that are missing, with what each computes.
A file from a release is never saved again: when the format changes, add the new one beside it.
"""

import json
import warnings
from pathlib import Path

import numpy as np

import convcode as cc
from convcode.core.saved import FORMAT_VERSION

FOLDER = Path(__file__).with_name("stored")
EXPECTED = FOLDER / "expected.json"
IMAGE = 10 * np.sin(np.arange(256.0) ** 2).reshape(16, 16)


def probe(model):
    """Return a few numbers that depend on all of what a model does."""
    if isinstance(model, cc.MRF):
        result = model.energy_gradient(IMAGE, sigma=5 if model.is_conditional else None)
    elif isinstance(model, cc.SparseCode):
        result = np.append(model.reconstruct(), model.time)
    elif isinstance(model, cc.Dictionary):
        result = np.concatenate([*model.kernels, [model.sample_rate / 1000]])
    elif isinstance(model, cc.Layers):
        result = np.concatenate(model.features().kernels)
    elif hasattr(model, "transform"):
        result = model.transform(IMAGE.reshape(-1, 4)[:8])
    else:
        result = model.apply(IMAGE)
    values = np.ravel(result.real + 2 * result.imag).astype(float)
    waves = np.cos(np.outer([0, 1, 2, 3], np.arange(len(values))))
    return [float(np.linalg.norm(values)), *(waves @ values).tolist()]


def models():
    from convcode.mrf.design import Design, initial_rates, initial_scale

    rng = np.random.default_rng(0)
    kernels = rng.normal(size=(4, 3, 3))
    design = Design((4, 4), (3, 3), kernel_size=3, n_layers=1, n_steps=2, n_channels=1)
    scales = [initial_scale(design, level, rng) for level in range(2)]
    pyramid = cc.mrf.Pyramid.from_state(cc.mrf.Pyramid(scales, initial_rates(2)).to_state())
    dictionary = cc.Dictionary([rng.normal(size=5), rng.normal(size=8)], sample_rate=1000)
    patches = rng.laplace(size=(400, 4)) @ rng.normal(size=(4, 4))
    learners = {
        "whitener": cc.patches.Whitener(),
        "ica": cc.ICA(random_state=0),
        "isa": cc.ISA(subspace_size=2, random_state=0),
        "topographic_ica": cc.TopographicICA(grid_shape=(1, 4), random_state=0),
        "two_layer_model": cc.TwoLayerModel(random_state=0),
        "horizontal_product_model": cc.HorizontalProductModel(n_masks=2, random_state=0),
    }
    return {
        "mrf-log_cosh": cc.MRF(kernels, cc.mrf.LogCosh([1, 2, 3, 4]), contrast=3, weight=0.5),
        "mrf-student_t": cc.MRF(kernels, cc.mrf.StudentT([1, 2, 3, 4]), stride=3),
        "mrf-pooled": cc.MRF(kernels, cc.mrf.Pooled(rng.uniform(size=(2, 4)))),
        "mrf-conditional": cc.MRF.conditional(pyramid),
        "dictionary": dictionary,
        "sparse_code": cc.SparseCode(dictionary, (30,), [1, 0], [-2, 11], [3.0, -1.5], offset=0.5),
        "layers": cc.Layers([dictionary, cc.Dictionary(kernels[..., :2], channels=True)]),
        "filter_bank": cc.FilterBank([kernels[0] + 1j * kernels[1], kernels[2, :2]]),
        "whitening": cc.filters.Whitening.ramp(size=9),
    } | {name: learner.fit(patches) for name, learner in learners.items()}


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # convergence does not matter here
    expected = json.loads(EXPECTED.read_text()) if EXPECTED.exists() else {}
    for name, model in models().items():
        if not (path := FOLDER / f"{name}-v{FORMAT_VERSION}.npz").exists():
            cc.save(path, model)
            expected[path.name] = [float(f"{value:.7g}") for value in probe(model)]
    lines = (f'  "{name}": {values}' for name, values in sorted(expected.items()))
    EXPECTED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
