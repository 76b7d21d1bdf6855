"""Matching pursuit and its learning: ``python -m benchmarks.spikegrams [PART ...]``.

The parts are ``speech``, ``shapes``, ``hour``, ``wind``, ``planted``, ``ecg``, ``learning`` and
``noise``; by default all run.
"""

import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
import soxr
from scipy import signal, stats

import convcode as cc
from benchmarks import spike_data
from benchmarks.common import CONVCODE, at_least, at_most, best_time, print_table, run_process
from benchmarks.spike_data import rms
from datasets import fetch

GAMMATONES = cc.gammatones(32, 16000)


def speakers():
    return [soundfile.read(path)[0] for path in fetch("sounds/speech")]


def mono(name):
    return soundfile.read(fetch(f"sounds/{name}")[0], always_2d=True)[0].mean(axis=1)


def timed(sound, kernels, rules, repeats=2):
    """Return T0 in seconds, then the seconds and the spikes of a pursuit for each set of rules."""
    result = [best_time(lambda: [signal.fftconvolve(sound, k) for k in kernels.kernels], repeats)]
    for rule in rules:
        codes = []

        def pursue(rule=rule, codes=codes):
            codes.append(cc.matching_pursuit(sound, kernels, workers=1, **rule))

        result += [best_time(pursue, repeats), len(codes[0])]
    return np.array(result)


TEXTBOOK, REVISED = {"snr_db": 20, "refine": False}, {"snr_db": 20}


def speech_rows():
    timed(speakers()[0][:16000], GAMMATONES, [TEXTBOOK, REVISED])
    for name, length, repeats in ("The first 5 s", 80_000, 2), ("Whole files", None, 1):
        clips = [speech[:length] for speech in speakers()]
        results = np.array(
            [timed(clip, GAMMATONES, [TEXTBOOK, REVISED], repeats) for clip in clips]
        )
        t0, textbook, n_textbook, revised, n_revised = results.T
        for measure, values, target, verdict in (
            ("textbook, T0", textbook / t0, 1, at_most),
            ("default, T0", revised / t0, 5, at_most),
            ("spikes saved, %", 100 * (1 - n_revised / n_textbook), 22, at_least),
            ("T0, ms", 1e3 * t0, None, None),
        ):
            median = np.median(values)
            outcome = f"{target}: {verdict(median, target)}" if verdict else ""
            yield [f"{name}: {measure}", median, values.min(), values.max(), outcome]


def shape_rows():
    speech, robin = speakers()[4][:80_000], mono("animals/robin.ogg")
    cases = {f"Speech, {n} kernels": ([speech], cc.gammatones(n, 16000)) for n in (32, 64, 128)}
    cases["Speech, 0.1 s"] = [each[20_000:21_600] for each in speakers()], GAMMATONES
    for name in ("animals/robin.ogg", "music/trumpet.ogg", "esc10/rain", "esc10/dog_bark"):
        label = f"{Path(name).stem.capitalize().replace('_', ' ')}, 44.1 kHz"
        cases[label] = [mono(name)], cc.gammatones(sample_rate=44100)
    fast = cc.gammatones(sample_rate=250_000)
    cases["Robin played at 250 kHz"] = [np.tile(robin, 2)], fast
    cases["Speech resampled to 250 kHz"] = [soxr.resample(speech[:32_000], 16000, 250_000)], fast
    warnings.filterwarnings("ignore", "little stands above")
    for name, (sounds, kernels) in cases.items():
        results = [timed(sound, kernels, [TEXTBOOK, REVISED, {}]) for sound in sounds]
        t0, *rest = np.mean(results, axis=0)
        pairs = zip(rest[::2], rest[1::2], strict=True)
        yield [name, 1e3 * t0, *(f"{seconds / t0:.2f} ({n:,.0f})" for seconds, n in pairs)]


def hour_rows():
    six_minutes, first = np.concatenate(speakers())[: 360 * 16000], None
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "speech.wav")
        for minutes in 6, 60:
            with soundfile.SoundFile(path, "w", 16000, 1) as file:
                for _ in range(minutes // 6):
                    file.write(six_minutes)
            output = path.with_name(f"{minutes}.npz")
            used = run_process([*CONVCODE, "spikegram", path, "-o", output, "--snr", 20])
            code, first = cc.load(output), first or used
            growth = used.cpu_seconds / first.cpu_seconds, used.seconds / first.seconds
            verdicts = f"{at_most(max(growth), 11)}, {at_most(used.peak_mb, 1000)}"
            yield [minutes, f"{len(code):,}", code.snr_db, *used, max(growth), verdicts]


def wind_rows():
    robin, rng = mono("animals/robin.ogg"), np.random.default_rng(0)
    code = partial(cc.matching_pursuit, sample_rate=44100)
    gusts = 10 ** (25 / 20) * rms(robin) * spike_data.wind(rng, len(robin), 44100)
    warnings.filterwarnings("ignore", "little stands above")
    for quieter in 10, 20, 40:
        hiss = rng.normal(0, rms(robin) * 10 ** (-quieter / 20), len(robin))
        calm, windy = (int(np.sum(code(robin + hiss + w).frequency > 1500)) for w in (0, gusts))
        stray = len(code(rng.normal(0, rms(hiss), 441_000))) / 10
        verdicts = f"{at_least(windy / calm, 0.8)}, {at_most(stray, 10)}"
        yield [quieter, calm, windy, 100 * windy / calm, stray, verdicts]


def planted_rows():
    for init, seeds in ("data", range(200, 210)), ("noise", range(210, 220)):
        worst, start = [], time.perf_counter()
        for seed in seeds:
            rng = np.random.default_rng(seed)
            planted = spike_data.planted_kernels(rng)
            mixture = spike_data.mixture(rng, planted, 200_000)
            learned = cc.learn_dictionary([mixture], 6, 100, init=init, random_state=seed)
            worst.append(spike_data.recovery(planted, learned).min())
        seconds, whole = (time.perf_counter() - start) / len(seeds), sum(w > 0.95 for w in worst)
        yield [init, seconds, f"{whole} of {len(seeds)}", min(worst), at_least(min(worst), 0.95)]


def ecg_rows():
    lead = np.load(fetch("series/mitdb100_adc.npy")[0])[:, 0]
    beats = np.loadtxt(fetch("series/mitdb100_beats.csv")[0], delimiter=",", skiprows=1, usecols=0)
    labelled = beats[beats >= 300 * 360] / 360
    for seed in range(5):
        start = time.perf_counter()
        found = spike_data.heartbeats(lead, 360, 300, n_steps=100, random_state=seed)[1]
        found = found[found >= 300]
        score = spike_data.f1_score(found, labelled, 0.05)
        counts = len(found), len(labelled)
        yield [seed, time.perf_counter() - start, *counts, score, at_least(score, 0.995)]


def learning_rows(init):
    speech = [spike_data.high_passed(each, 16000) for each in speakers()]
    training, held_out = [each for n, each in enumerate(speech) if n % 3], speech[::3]
    learn = partial(cc.learn_dictionary, training, 32, init=init, sample_rate=16000, random_state=0)

    def spikes(kernels):
        rules = TEXTBOOK, REVISED
        codes = [[cc.matching_pursuit(x, kernels, **rule) for x in held_out] for rule in rules]
        assert min(code.snr_db for row in codes for code in row) > 19.99
        return np.array([list(map(len, row)) for row in codes])

    baseline = spikes(GAMMATONES)
    for above_background in 4, 0:
        start = time.perf_counter()
        learned = learn(above_background=above_background)
        row = [above_background, time.perf_counter() - start]
        row.append(stats.spearmanr(learned.frequencies, learned.bandwidths).statistic)
        for saved in 100 * (1 - spikes(learned) / baseline):
            median, spread = np.median(saved), f"{saved.min():.1f} to {saved.max():.1f}"
            row += [f"{median:.1f} ({spread})", f"7: {at_least(median, 7)}"]
        yield row


_LEARNING = "above_background|Seconds|Rank correlation|Textbook, %|Target|Default, %|Target"
PARTS = {
    "speech": (speech_rows, "36 speakers|Median|Least|Most|Target"),
    "shapes": (shape_rows, "Sound|T0, ms|Textbook, 20 dB|Default, 20 dB|Above background"),
    "hour": (hour_rows, "Minutes|Spikes|SNR|Seconds|CPU seconds|Peak MB|Growth|Targets"),
    "wind": (wind_rows, "Hiss below robin, dB|Calm|Windy|Kept, %|Hiss alone, a second|Targets"),
    "planted": (planted_rows, "Start|Seconds|Mixtures solved|Least correlation|Target"),
    "ecg": (ecg_rows, "Seed|Seconds|Found|Labelled|F1|Target"),
    "learning": (partial(learning_rows, "gammatones"), _LEARNING),
    "noise": (partial(learning_rows, "noise"), _LEARNING),
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        rows, header = PARTS[part]
        print_table(header.split("|"), rows())
