"""``convcode spikegram``, ``encode`` and ``reconstruct``."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from convcode.cli.common import BATCH, BatchOptions, Inputs, Output, run_job
from convcode.cli.signals import TABLES, TableOptions

if TYPE_CHECKING:
    from convcode.batch import Encode, Gammatones, Matching
    from convcode.batch.coding import Coder
    from convcode.sparse import Dictionary

Flag = Annotated[bool, Parameter(negative=())]
Method = Literal["matching-pursuit", "basis-pursuit"]
Format = Literal["npz", "csv", "raven", "audacity", "png", "pdf", "svg"]


@Parameter(name="*", group="Pursuit")
@dataclass(frozen=True, kw_only=True)
class PursuitOptions:
    """When to stop. The first rule that is met ends the pursuit.

    Parameters
    ----------
    snr
        Stop at this signal-to-noise ratio, in dB.
    threshold
        Stop at this amplitude, in the file's units. Sounds have a full scale of 1.
    n_spikes
        Stop at this many spikes.
    above_background
        Keep spikes this many times stronger than the steady background: 5 if no rule is given.
    refine
        Revise earlier spikes, for a sparser code. --no-refine is the textbook algorithm.
    nonnegative
        Keep amplitudes positive.
    """

    snr: float | None = None
    threshold: float | None = None
    n_spikes: int | None = None
    above_background: float | None = None
    refine: bool = True
    nonnegative: Flag = False

    def matching(self) -> "Matching":
        """Return matching pursuit with these settings."""
        from convcode.batch import Matching

        rules = self.snr, self.threshold, self.n_spikes, self.above_background
        return Matching(*rules, self.refine, self.nonnegative)


@Parameter(name="*", group="Basis pursuit")
@dataclass(frozen=True, kw_only=True)
class BasisOptions:
    """What to minimise, and how closely.

    Parameters
    ----------
    penalty
        What a unit of amplitude costs, in the file's units, against half the squared residual.
    relative_penalty
        The penalty as a share of the smallest that gives an empty code: 0.05 if neither is given.
    stride
        Place kernels at multiples of this only. By default as they were learned.
    smooth
        Keep the slow part as a spline with knots this many samples apart. By default the kernels'
        size for images; 0 codes everything with the kernels.
    prior
        The Cauchy prior shrinks large amplitudes less, and makes none exactly zero.
    tolerance
        How far above the optimum to stop, as a share of it.
    certify
        Prove the tolerance with a duality gap.
    """

    penalty: float | None = None
    relative_penalty: float | None = None
    stride: int | None = None
    smooth: int | None = None
    prior: Literal["laplace", "cauchy"] = "laplace"
    tolerance: float = 1e-3
    certify: Flag = False


@Parameter(name="*", group="Inputs")
@dataclass(frozen=True, kw_only=True)
class InputOptions:
    """What to take of each sound or time series.

    Parameters
    ----------
    start
        Begin this many seconds into the file.
    end
        End this many seconds into the file.
    resample
        Bring it to this rate in Hz first.
    """

    start: float | None = None
    end: float | None = None
    resample: float | None = None
    tables: TableOptions = TABLES


@Parameter(name="*", group="Outputs")
@dataclass(frozen=True, kw_only=True)
class OutputOptions:
    """What to write.

    Parameters
    ----------
    format
        What to write into a folder, by default npz, or beside a named file. Repeat it for several.
    figure
        Also draw a PNG.
    gap
        For Raven and Audacity, the longest pause within a sound event, in seconds.
    min_spikes
        For Raven and Audacity, the fewest spikes that make an event.
    """

    format: tuple[Format, ...] = ()
    figure: Flag = False
    gap: float = 0.05
    min_spikes: int = 3

    def endings(self, output: Path) -> tuple[str, ...]:
        """Return the endings of the outputs. That of a file which `output` names comes first."""
        from convcode.batch.coding import AUDACITY, ENDINGS, RAVEN

        texts = {"raven": RAVEN, "audacity": AUDACITY}
        asked = [texts.get(name, f".{name}") for name in self.format]
        name = "" if output.is_dir() else output.name.lower()
        named = [ending for ending in ENDINGS if name.endswith(ending)]
        if name.endswith(".txt") and not named:
            named = [ending for ending in asked if ending in texts.values()][:1]
            if not named:
                raise ValueError(f"output is {output}; add --format raven or --format audacity")
        return tuple(dict.fromkeys([*(named + asked or [".npz"]), *[".png"] * self.figure]))


PURSUIT, BASIS, READING, WRITING = PursuitOptions(), BasisOptions(), InputOptions(), OutputOptions()


def spikegram(
    inputs: Inputs,
    /,
    *,
    output: Output,
    kernels: Path | None = None,
    band: tuple[float, float] | None = None,
    n_kernels: int | None = None,
    bandwidth: float | None = None,
    pursuit: PursuitOptions = PURSUIT,
    reading: InputOptions = READING,
    writing: OutputOptions = WRITING,
    batch: BatchOptions = BATCH,
) -> int:
    """Code sounds or time series as spikes. With no rule, those above the steady background.

    The output's name picks what is written: the code (.npz), a table of spikes (.csv), a figure
    (.png, .pdf, .svg), or sound events for Raven (.selections.txt) or Audacity (.labels.txt).
    An input that is a saved code is written in that form without being coded again.

    Parameters
    ----------
    kernels
        A file from 'convcode learn kernels', in place of gammatones.
    band
        The lowest and highest centre frequency of the gammatones in Hz, by default the file's band.
    n_kernels
        The number of gammatones, by default one for each bandwidth.
    bandwidth
        Of the gammatones, in ERBs, by default 1. Less suits whistles, and more suits clicks.
    """
    from convcode.batch import Gammatones

    if kernels is not None and (band, n_kernels, bandwidth) != (None, None, None):
        raise ValueError("--band, --n-kernels and --bandwidth are for gammatones, not --kernels")
    design = Gammatones(n_kernels, band, 1.0 if bandwidth is None else bandwidth)
    chosen = design if kernels is None else _dictionary(kernels, output)
    job = _job(chosen, pursuit.matching(), reading, writing, output)
    return run_job(job, inputs, output, batch)


def encode(
    inputs: Inputs,
    /,
    *,
    output: Output,
    kernels: Path,
    method: Method | None = None,
    pursuit: PursuitOptions = PURSUIT,
    basis: BasisOptions = BASIS,
    reading: InputOptions = READING,
    writing: OutputOptions = WRITING,
    batch: BatchOptions = BATCH,
) -> int:
    """Code images, sounds or time series with given kernels.

    The output's name picks what is written, as for 'convcode spikegram'.

    Parameters
    ----------
    kernels
        A file from 'convcode learn kernels', or a code whose kernels to use.
    method
        By default the one whose options are given; else basis pursuit for images and for kernels
        with a stride, and matching pursuit for the rest.
    """
    from convcode.batch import Basis

    chosen = _dictionary(kernels, output)
    matching = method == "matching-pursuit" or replace(pursuit, nonnegative=False) != PURSUIT
    by_basis = method == "basis-pursuit" or basis != BASIS
    if matching and by_basis:
        raise ValueError(
            "the options ask for both pursuits: --snr, --threshold, --n-spikes, --above-background "
            "and --no-refine are matching pursuit's; leave out these or those of basis pursuit"
        )
    coder: Coder = pursuit.matching()
    if by_basis or (not matching and (chosen.n_axes > 1 or chosen.stride != 1)):
        coder = Basis(**vars(basis), nonnegative=pursuit.nonnegative)
    return run_job(_job(chosen, coder, reading, writing, output), inputs, output, batch)


def reconstruct(
    inputs: Inputs,
    /,
    *,
    output: Output,
    format: str | None = None,
    start: float | None = None,
    end: float | None = None,
    batch: BatchOptions = BATCH,
) -> int:
    """Turn sparse codes back into their signals.

    The output's name picks the format: that of a sound, .csv or .npy, or that of an image.

    Parameters
    ----------
    format
        For a folder. By default wav for sounds, npy for slower series and tif for images.
    start
        Begin at this time, in seconds.
    end
        End at this time, in seconds.
    """
    from convcode.batch import Reconstruct

    job = Reconstruct(format and f".{format.lower().lstrip('.')}", start, end)
    return run_job(job, inputs, output, batch)


def _job(
    kernels: "Dictionary | Gammatones",
    coder: "Coder",
    reading: InputOptions,
    writing: OutputOptions,
    output: Path,
) -> "Encode":
    from convcode.batch import Encode

    return Encode(
        kernels=kernels,
        coder=coder,
        endings=writing.endings(output),
        series=reading.tables.series(),
        start=reading.start,
        end=reading.end,
        resample=reading.resample,
        gap=writing.gap,
        min_spikes=writing.min_spikes,
    )


def _dictionary(path: Path, output: Path) -> "Dictionary":
    from convcode.batch.coding import read_dictionary

    kernels = read_dictionary(path)
    if output.exists() and output.samefile(path):
        raise ValueError(f"output is {output}, which holds the kernels; name another file")
    return kernels
