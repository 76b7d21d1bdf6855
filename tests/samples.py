"""The small files and arrays that the manual's snippets take as given."""

import numpy as np
import PIL.Image
import soundfile
from skimage import data

import convcode as cc

SAMPLE_RATE = 16_000


def sound(seed=0):
    """Return half a second of gliding, ringing tones."""
    rng, times = np.random.default_rng(seed), np.arange(SAMPLE_RATE // 2) / SAMPLE_RATE
    notes = (
        np.sin(2 * np.pi * pitch * times * (1 + times)) * np.exp(-30 * ((times - start) % 0.25))
        for pitch, start in zip(rng.uniform(200, 2000, 4), rng.uniform(0, 0.25, 4), strict=True)
    )
    return 0.2 * sum(notes) + rng.normal(0, 1e-3, len(times))


def names():
    """Return what a page's Python starts with."""
    images = [load()[100:228, 150:278] for load in (data.camera, data.grass, data.brick)]
    arrays = {"image": images[0][:64, :64], "images": images, "sound": sound()}
    return {"__name__": "__main__", "cc": cc, "np": np, "sample_rate": SAMPLE_RATE} | arrays


def write_files(folder):
    """Fill `folder` with the files that the pages name."""
    rng = np.random.default_rng(0)
    for name in ("photos", "recordings"):
        (folder / name).mkdir()
    photo = data.astronaut()[40:136, 170:266]
    mask = np.zeros(photo.shape[:2], np.uint8)
    mask[40:43] = 255
    pictures = {
        "photos/cat.jpg": data.chelsea()[60:156, 120:240],
        "photos/coffee.jpg": data.coffee()[100:196, 200:320],
        "photos/camera.png": data.camera()[60:156, 180:300],
        "photo.png": photo,
        "photo.jpg": photo,
        "noisy.png": rng.normal(photo, 20).round().clip(0, 255).astype(np.uint8),
        "mask.png": mask,
    }
    for name, pixels in pictures.items():
        PIL.Image.fromarray(pixels).save(folder / name)
    np.save(folder / "psf.npy", np.outer([1, 2, 1], [1, 2, 1]) / 16)
    for seed, name in enumerate(["speech.wav", "recordings/dawn.wav", "recordings/dusk.wav"]):
        soundfile.write(folder / name, sound(seed), SAMPLE_RATE)
    times = np.arange(3600) / 360
    beats = np.exp(-(((times % 0.8 - 0.3) / 0.015) ** 2)) + rng.normal(0, 0.01, len(times))
    table = np.column_stack([times, beats])
    np.savetxt(folder / "ecg.csv", table, "%.6f", ",", header="time (s),mV", comments="")
