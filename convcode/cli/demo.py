"""``convcode demo``."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from convcode.cli.common import Workers
from convcode.cli.terminal import say

_SIGMA = 25


def demo(
    *,
    output: Annotated[Path, Parameter(name=["--output", "-o"])] = Path("convcode-demo"),
    workers: Workers = None,
) -> int:
    """Add noise to a sample photograph, remove it with no settings, and draw the result.

    Parameters
    ----------
    output
        The folder to write denoising-demo.png to.
    """
    import numpy as np
    from skimage.data import astronaut
    from skimage.metrics import peak_signal_noise_ratio

    from convcode.mrf import denoise, estimate_noise
    from convcode.plot.figures import save_figure
    from convcode.plot.restoration import comparison

    clean = astronaut()
    noisy = np.random.default_rng(0).normal(clean, _SIGMA).round().clip(0, 255).astype(np.uint8)
    noise = estimate_noise(noisy)
    restored = denoise(noisy, noise=noise, workers=workers)
    before, after = (peak_signal_noise_ratio(clean, image) for image in (noisy, restored))
    result = f"PSNR {before:.2f} dB before, {after:.2f} dB after"
    print(f"added noise of sigma {_SIGMA}; measured {noise}\n{result}")
    path = output / "denoising-demo.png"
    save_figure(comparison(noisy, restored, title=result, subtitle=f"Measured: {noise}"), path)
    say(f"wrote {path}")
    return 0
