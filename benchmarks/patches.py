"""The patch models beside their peers and their published findings.

python -m benchmarks.patches [speed convergence recovery likelihood cells sounds overlap]
"""

import sys
import time
import warnings
from functools import cache

import numpy as np
from sklearn.base import clone
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

import convcode as cc
from benchmarks import planted
from benchmarks.common import at_least, at_most, print_table
from convcode.analysis import fit_gabor, measure_tuning
from convcode.patches import Whitener, search_subspaces
from convcode.patches.topographic import torus_neighbors
from datasets import fetch

SEEDS = range(5)
RECORDINGS = (
    "sounds/speech/103-1240-0000.flac",
    "sounds/speech/1034-121119-0000.flac",
    "sounds/music/brahms_strings.ogg",
    "sounds/music/trumpet.ogg",
)


@cache
def photographs(folder="bsds300/train"):
    """Return a folder's images in 8-bit grey."""
    images = cc.files.ImageFolder(fetch(f"images/{folder}"), color=False)
    return [np.rint(image).astype(np.uint8) for image in images]


def large_patches():
    return cc.sample_patches(photographs(), (16, 16), 50_000, random_state=0)


def timed(function, *arguments):
    """Return the result and the CPU seconds it took."""
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def log_cosh(sources):
    y = sources.astype(float) / sources.std(0, dtype=float)
    return float(np.sum(np.mean(np.logaddexp(y, -y) - np.log(2), axis=0)))


def isa_objective(isa, patches):
    energies = np.square(isa.transform(patches).astype(float)) @ isa.pooling_.T
    return float(np.sqrt(0.1 + energies).mean(0).sum())


def speed():
    from picard import picard

    patches = large_patches()
    theirs, ours, subspaces = [], [], []
    for seed in SEEDS:
        for results, model in [
            (theirs, FastICA(128, random_state=seed)),
            (ours, cc.ICA(128, random_state=seed, workers=1)),
        ]:
            seconds = timed(model.fit, patches)[1]
            results.append((seconds, log_cosh(model.transform(patches))))
        subspaces.append(timed(cc.ISA(128, random_state=seed, workers=1).fit, patches))
    (peer_time, goal), (our_time, reached) = np.median(theirs, 0), np.median(ours, 0)
    worst = max(objective for _, objective in ours)
    verdict = at_most(our_time, peer_time / 5) if worst <= goal else "MISSED"
    rows = [
        ("scikit-learn FastICA", peer_time, f"{goal:.3f}", ""),
        ("convcode ICA", our_time, f"{reached:.3f} (worst {worst:.3f})", verdict),
    ]
    for n_steps in (50, 100, 200):  # Picard runs on far longer, so stop it at the goal
        with warnings.catch_warnings(action="ignore"):
            result, seconds = timed(
                lambda n: picard(patches.T, n_components=128, max_iter=n, random_state=0), n_steps
            )
        rows.append((f"Picard-O, {n_steps} steps", seconds, f"{log_cosh(result[2].T):.3f}", ""))
        if log_cosh(result[2].T) <= goal:
            break
    print_table(["ICA", "CPU s", "log cosh objective", "Target"], rows)

    def isa_rows():
        for seed, (isa, seconds) in enumerate(subspaces):
            objective = f"{isa_objective(isa, patches):.3f}"
            yield seed, seconds, objective, at_most(seconds, peer_time / 2)

    print_table(["ISA, seed", "CPU s", "Objective", "Target"], isa_rows())


def convergence():
    patches = large_patches()

    def rows():
        for seed in SEEDS[:3]:
            isa, seconds = timed(cc.ISA(128, random_state=seed, workers=1).fit, patches)
            # Steps on all patches cost several times those on batches, which the default takes.
            longer = clone(isa).set_params(tol=0, max_iter=isa.n_iter_ + 700)
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                factor = timed(longer.fit, patches)[1] / seconds
            reached, best = isa_objective(isa, patches), isa_objective(longer, patches)
            gap = 100 * (reached / best - 1)
            cells = f"{reached:.3f}", f"{best:.3f}", f"{factor:.1f}", f"{gap:.3f}"
            yield seed, *cells, at_most(gap, 0.1) if factor >= 10 else "run too short"

    print_table(["ISA, seed", "Default", "Long run", "Times as long", "Gap, %", "Target"], rows())


def recovery():
    def rows():
        for n_subspaces, size, n_patches in [(4, 4, 5000), (10, 4, 20_000)]:
            n_found = 0
            for seed in range(50):
                rng = np.random.default_rng(seed)
                mixed, mixing = planted.subspaces(rng, n_patches, n_subspaces, size)
                isa = cc.ISA(subspace_size=size, norm=2, random_state=seed).fit(mixed)
                n_found += planted.purity(isa.components_, mixing, size) > 0.95
            what = f"{n_subspaces} subspaces of {size}, {n_patches:,} samples"
            yield what, f"{n_found} of 50 seeds", at_least(n_found, 49)
        worst = 1.0
        for seed in SEEDS:
            patches, masks = planted.masked(np.random.default_rng(seed), 20_000, 8)
            model = cc.HorizontalProductModel(n_masks=4, random_state=seed).fit(patches)
            worst = min(worst, planted.matched_correlations(model.masks_, masks).min())
        yield "4 masks of 8×8, 5 seeds", f"least correlation {worst:.3f}", at_least(worst, 0.9)

    print_table(["Planted", "Recovered", "Target"], rows())


def likelihood():
    rng = np.random.default_rng(0)

    def patches(folder, n_patches):
        images = ((image + rng.random(image.shape)) / 256 for image in photographs(folder))
        return cc.sample_patches(images, (8, 8), n_patches, random_state=rng)[:, :-1]

    train, test = patches("bsds300/train", 200_000), patches("bsds300/test", 300_000)
    gaussian = Whitener().fit(train).score(test)
    ica, infomax = (
        cc.ICA(algorithm=algorithm, random_state=0).fit(train).score(test)
        for algorithm in ("fixed_point", "infomax")
    )
    isa = cc.ISA(subspace_size=7, random_state=0).fit(train).score(test)
    print_table(
        ["Model", "Held-out nats", "Target"],
        [
            ("Gaussian", f"{gaussian:.2f}", at_most(abs(gaussian - 96.67), 0.7)),
            ("ICA", f"{ica:.2f}", at_least(ica, 125)),
            ("ICA, Infomax", f"{infomax:.2f}", at_least(infomax, 125)),
            ("ISA, k = 7", f"{isa:.2f}", at_least(isa, 141)),
        ],
    )
    sizes = (1, 3, 7, 21, 63)

    def rows():
        for epsilon in (None, 0.01, 0.1):
            model = cc.ISA(gain_control=bool(epsilon), gain_epsilon=epsilon or 1, random_state=0)
            found = search_subspaces(train[:100_000], model, sizes=sizes, held_out=test[:100_000])
            gains = found.scores - found.gaussian_score
            cells = [f"{gain:.2f} ({p:.1f})" for gain, p in zip(gains, found.norms, strict=True)]
            yield epsilon or "none", f"{found.gaussian_score:.1f}", *cells, found.best.subspace_size

    print_table(["Gain control's ε", "Gaussian", *(f"k = {k}" for k in sizes), "Best"], rows())


def cells():
    patches = cc.sample_patches(photographs(), (12, 12), 50_000, random_state=0)
    kinds = cc.ICA, cc.ISA, cc.TwoLayerModel, cc.TopographicICA, cc.HorizontalProductModel
    fitted = [timed(kind(100, random_state=0, workers=1).fit, patches) for kind in kinds]
    ica, isa, two_layer, topographic, horizontal = (model for model, _ in fitted)
    print_table(
        ["Model", "CPU s", "Converged"],
        [(type(model).__name__, f"{seconds:.1f}", model.converged_) for model, seconds in fitted],
    )

    def phase_rows():
        for name, respond, meets in [
            ("rectified ICA", lambda x: np.maximum(ica.transform(x), 0), at_least),
            ("ISA, pools of 4", isa.pool, at_most),
            ("two-layer", two_layer.pool, at_most),
            ("magnitude of one ICA filter", ica.pool, None),
        ]:
            tuning = measure_tuning(respond, (12, 12), amplitude=30, background=ica.mean_)
            ratio, depth = np.median([tuning.f1_f0, tuning.modulation], axis=1)
            yield name, f"{ratio:.2f}", f"{depth:.2f}", meets(ratio, 1) if meets else ""

    print_table(["Units", "Median F1/F0", "Median modulation", "Target"], phase_rows())

    fits = [fit_gabor(basis) for basis in topographic.basis_]
    pairs = np.nonzero(np.triu(torus_neighbors(topographic.grid_shape_, 3), 1))
    rng = np.random.default_rng(0)

    def map_rows():
        # Angles are doubled where they repeat after half a turn, and a filter's sign is arbitrary.
        for name in ("orientation", "phase"):
            angles = 2 * np.array([getattr(fit, name) for fit in fits])
            orders = [angles, *(rng.permutation(angles) for _ in range(1000))]
            found, *chance = (np.cos(a[pairs[0]] - a[pairs[1]]).mean() for a in orders)
            yield name, f"{found:.2f}", f"{np.mean(chance):.2f} ± {np.std(chance):.2f}"

    print_table(["Agreement of neighbours", "Topographic ICA", "Shuffled"], map_rows())

    def shape_rows():
        for model in (ica, horizontal):
            fits = [fit_gabor(basis) for basis in model.basis_]
            medians = np.median([(fit.explained, fit.length, fit.width) for fit in fits], axis=0)
            yield type(model).__name__, *(f"{median:.2f}" for median in medians)

    print_table(["Median Gabor fit", "Explained", "Length σ", "Width σ"], shape_rows())


def sounds():
    paths = [fetch(name)[0] for name in RECORDINGS]
    recordings = [np.asarray(sound) for sound in cc.files.SoundFolder(paths, resample=16_000)]
    sources = np.column_stack([x.reshape(len(x), -1)[:80_000, 0] for x in recordings])
    sources /= sources.std(0)

    def rows():
        for algorithm in ("fixed_point", "infomax"):
            ratios = []
            for seed in range(10):
                mixing = np.random.default_rng(seed).standard_normal((4, 4))
                ica = cc.ICA(algorithm=algorithm, random_state=seed).fit(sources @ mixing.T)
                ratios.append(planted.interference_ratios(ica.components_, mixing))
            worst = np.min(ratios, axis=0)
            yield algorithm, *(f"{ratio:.1f}" for ratio in worst), at_least(worst.min(), 20)

    print_table(["Least SIR, dB", "Speech 1", "Speech 2", "Strings", "Trumpet", "Target"], rows())


def mean_psnr(prior):
    """Denoise a crop of every fourth image of BSD68, at σ = 25."""
    rng, errors = np.random.default_rng(0), []
    for image in photographs("bsd68")[::4]:
        clean = image[100:228, 100:228]
        restored = cc.denoise(clean + rng.normal(0, 25, clean.shape), sigma=25, prior=prior)
        errors.append(np.mean((restored.clip(0, 255) - clean) ** 2))
    return np.mean(10 * np.log10(255**2 / np.array(errors)))


def overlap():
    train = photographs()
    patches = cc.sample_patches(train, (8, 8), 50_000, random_state=0)
    ica = cc.ICA(random_state=0).fit(patches)
    isa = cc.ISA(subspace_size=7, random_state=0).fit(patches)
    priors = {
        "ICA on blocks": ica.to_mrf(),
        "ISA on blocks": isa.to_mrf(),
        "ICA, convolutional": ica.to_mrf(stride=1),
        "ISA, convolutional": isa.to_mrf(stride=1),
        "score-matched MRF": cc.learn_mrf(train, estimator="score_matching", random_state=0),
        "pooled MRF (the default prior)": "default",
    }
    rows = ((name, f"{mean_psnr(prior):.2f}") for name, prior in priors.items())
    print_table(["Prior", "PSNR, dB"], rows)


PARTS = {
    part.__name__: part
    for part in (speed, convergence, recovery, likelihood, cells, sounds, overlap)
}

if __name__ == "__main__":
    with threadpool_limits(1):
        for name in sys.argv[1:] or PARTS:
            PARTS[name]()
