"""The signals that both sides are given."""

import numpy as np
import skimage.color
import skimage.data
from scipy.signal import butter, sosfiltfilt
from sporco.signal import tikhonov_filter
from sporco.util import convdicts

from convcode.files import ImageFolder
from datasets import fetch


def high_passed(image, margin):
    """Filter an image in 0..1 as SPORCO's examples do, and set its margin to zero."""
    detail = tikhonov_filter(image.astype(np.float32), 5, 16)[1].astype(np.float32)
    result = np.zeros_like(detail)
    result[margin:-margin, margin:-margin] = detail[margin:-margin, margin:-margin]
    return result


def photograph(name, color=False):
    """Return one of scikit-image's 512×512 photographs."""
    image = getattr(skimage.data, name)() / 255
    return high_passed(image if color or image.ndim == 2 else skimage.color.rgb2gray(image), 12)


def shipped_kernels(name):
    """Return one of SPORCO's dictionaries, with unit norms and the kernels along the first axis."""
    kernels = np.moveaxis(convdicts()[name], -1, 0)
    return np.array([kernel / np.linalg.norm(kernel) for kernel in kernels], np.float32)


def crops(folder, count):
    """Return the middle 256×256 pixels of the first Berkeley photographs of a folder."""
    images = ImageFolder(fetch(f"images/bsds300/{folder}")[:count], color=False)
    middles = [x[len(x) // 2 - 128 :, x.shape[1] // 2 - 128 :][:256, :256] for x in images]
    return np.array([high_passed(middle / 255, 8) for middle in middles])


def ecg(margin):
    """Return five minutes of the first lead in mV, high-passed at 0.5 Hz, with a zero margin."""
    series = (np.load(fetch("series/mitdb100_adc.npy")[0])[: 300 * 360, 0] - 1024) / 200
    series = sosfiltfilt(butter(2, 0.5, "highpass", fs=360, output="sos"), series)
    return np.pad(series, margin)
