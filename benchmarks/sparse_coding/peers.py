"""The peers, each on one thread in a process of its own: ``python peers.py TASK IN.npz OUT.npz``.

This file imports nothing of convcode, since alphacsc needs an environment with an older NumPy.
Times are CPU seconds, without those spent on recording the progress.
"""

import sys
import time

import numpy as np


class Stopwatch:
    """Adds up the CPU time spent outside its ``with`` blocks."""

    def __init__(self):
        self.seconds, self._since = 0.0, time.process_time()

    def __enter__(self):
        self.seconds += time.process_time() - self._since
        return self.seconds

    def __exit__(self, *error):
        self._since = time.process_time()


def _sporco_on_one_thread():
    import sporco.fft

    assert sporco.fft.have_pyfftw
    sporco.fft.pyfftw_threads = 1


def sporco_code(image, kernels, penalty, goal):
    """Run ConvBPDN until its sparse iterate's objective is below `goal`. FFT planning is free."""
    _sporco_on_one_thread()
    from sporco.admm.cbpdn import ConvBPDN

    def solver(n_iterations, callback=None):
        settings = {"MaxMainIter": n_iterations, "RelStopTol": 0, "FastSolve": True}
        options = ConvBPDN.Options(settings | {"Callback": callback})
        return ConvBPDN(np.moveaxis(kernels, 0, -1), image, float(penalty), options, dimK=0)

    def record(state):
        with watch as seconds:
            residual = (state.reconstruct().squeeze() - image).astype(float)
            times.append(seconds)
            objectives.append(np.sum(residual**2) / 2 + penalty * np.abs(state.Y).sum(dtype=float))
        return objectives[-1] <= goal

    solver(1).solve()
    times, objectives, watch = [], [], Stopwatch()
    solver(1000, record).solve()
    return {"times": times, "objectives": objectives}


def sporco_batch(images, start, penalty, budget):
    """Learn by ADMM consensus for `budget` seconds."""
    _sporco_on_one_thread()
    from sporco.dictlrn.cbpdndl import ConvBPDNDictLearn

    def record(state):
        with watch as seconds:
            times.append(seconds)
            found.append(np.moveaxis(state.getdict().squeeze(), -1, 0).copy())
        return seconds > budget

    settings = {"MaxMainIter": 10_000, "Callback": record, "CCMOD": {"rho": 10.0, "ZeroMean": True}}
    options = ConvBPDNDictLearn.Options(
        settings | {"CBPDN": {"rho": 50 * float(penalty) + 0.5}}, dmethod="cns"
    )
    times, found, watch = [], [], Stopwatch()
    start, images = np.moveaxis(start, 0, -1), np.moveaxis(images, 0, -1).copy()
    ConvBPDNDictLearn(start, images, float(penalty), options, dmethod="cns").solve()
    return {"times": times, "kernels": found}


def sporco_online(images, start, penalty, budget):
    """Learn by stochastic gradient descent, an image a step, for `budget` seconds."""
    _sporco_on_one_thread()
    from sporco.dictlrn.onlinecdl import OnlineConvBPDNDictLearn

    coding = {"rho": 5.0, "AutoRho": {"Enabled": True}, "MaxMainIter": 50, "FastSolve": True}
    options = OnlineConvBPDNDictLearn.Options(
        {"ZeroMean": True, "eta_a": 10.0, "eta_b": 20.0, "DataType": np.float32, "CBPDN": coding}
    )
    times, found, watch = [], [], Stopwatch()
    learner = OnlineConvBPDNDictLearn(np.moveaxis(start, 0, -1), float(penalty), options, dimK=0)
    while watch.seconds <= budget:
        kernels = learner.solve(images[len(times) % len(images)])
        with watch as seconds:
            times.append(seconds)
            found.append(np.moveaxis(kernels.squeeze(), -1, 0).copy())
    return {"times": times, "kernels": found}


def alphacsc_learn(series, n_kernels, length, penalty, seed):
    """Learn with BatchCDL's defaults, and then code. Compiling is free."""
    from alphacsc import BatchCDL

    def fit(samples, **options):
        # It learns on the signal divided by its standard deviation, and applies `reg` there.
        unit, signals = samples.std(), samples.reshape(1, 1, -1)
        learner = BatchCDL(
            int(n_kernels), int(length), reg=penalty / unit, lmbd_max="fixed", rank1=False,
            D_init="chunk", random_state=int(seed), verbose=0, **options,
        )  # fmt: skip
        trace, start = [], time.process_time()
        learner.callback = lambda _, objectives: trace.append(
            (time.process_time() - start, (objectives or [np.inf])[-1] * unit**2)
        )
        amplitudes = learner.fit(signals).transform(signals)
        seconds = time.process_time() - start
        residual = samples - learner.transform_inverse(amplitudes).ravel()
        objective = np.sum(residual**2) / 2 + penalty * np.abs(amplitudes).sum()
        times, objectives = np.transpose(trace)
        return {
            "seconds": seconds,
            "objective": objective,
            "times": times,
            "objectives": objectives,
        }

    fit(series[:3000], n_iter=2)
    return fit(series)


if __name__ == "__main__":
    task, source, target = sys.argv[1:]
    np.savez(target, **globals()[task](**np.load(source)))
