"""Tables in, and the answer in the forms that Python's tools take."""

from __future__ import annotations

import csv
import json
import os
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from . import _core

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class Identification:
    """The answer of identify(). `report` has the keys of the program's JSON."""

    report: dict[str, Any]
    measured: NDArray[np.float64]
    free_run: NDArray[np.float64]
    state_space: dict[str, Any] | None = None
    controller: _core.Controller | None = None
    c_header: str | None = None
    model: _core.Model | None = None

    @property
    def verdict(self) -> str:
        """'certified' and 'validated' have a controller, and 'uncertified' a model alone."""
        return str(self.report["verdict"])

    @property
    def reason(self) -> str:
        """Why, and what to do next."""
        return str(self.report["reason"])

    def to_control(self) -> Any:
        """The linear model as a python-control StateSpace, in deviations from its offsets."""
        import control

        if self.state_space is None:
            raise _core.Error(f"there is no state-space model: {self.reason}")
        return control.ss(*(self.state_space[key] for key in ("A", "B", "C", "D", "dt")))

    def plot(self) -> Figure:
        """The model's free run beside the log, or beside the validation log if there is one."""
        from matplotlib import pyplot

        names = self.report["states"]
        figure, axes = pyplot.subplots(len(names), sharex=True, squeeze=False, layout="constrained")
        for panel, name, measured, free in zip(axes.flat, names, self.measured, self.free_run, strict=False):
            panel.plot(measured, label="measured")
            panel.plot(free, "--", label="free run")
            panel.set_ylabel(name, parse_math=False)
            panel.legend()
        axes[-1, 0].set_xlabel("sample")
        return figure

    def __repr__(self) -> str:
        return f"<Identification: {self.verdict}. {self.reason}>"


def _as_files(logs: Any, stem: Path) -> list[str | os.PathLike[str]]:
    """Tables go through files, so that the library reads their clocks and gaps as it does any log's."""
    files: list[str | os.PathLike[str]] = []
    for log in logs if isinstance(logs, list | tuple) else [logs]:
        file = stem.with_name(f"{stem.name} {len(files) + 1}")
        if isinstance(log, Mapping):
            with file.open("w", newline="", encoding="utf-8") as stream:
                csv.writer(stream).writerows([list(log), *zip(*log.values(), strict=True)])
        elif hasattr(log, "to_csv"):
            if log.index.dtype.kind == "m":
                log = log.set_axis(log.index.total_seconds())
            clock = log.index.name or ("time" if log.index.dtype.kind in "fM" else None)
            log.to_csv(file, index=clock is not None and clock not in log, index_label=clock)
        elif not isinstance(log, str | os.PathLike):
            raise TypeError(f"a log is a DataFrame, a mapping of columns or a path, not {type(log).__name__}")
        files.append(file if file.exists() else log)
    return files


def _show(share: float) -> None:
    if share > 0:
        print(f"\rFitting: {share:.0%}", end="\r", file=sys.stderr, flush=True)


def identify(
    logs: Any, states: Sequence[str], inputs: Sequence[str], *, validate: Any = (), **options: Any
) -> Identification:
    """From logs to a checked controller, or to a refusal that says what to do next.

    `logs` and `validate` are each a DataFrame, a mapping of columns, a path, or a list of those. A frame's
    index is its clock if it is named, or holds times or floats. The options are the program's flags:
    disturbances, angles, turn, time, dt, start, stop, set_point, Q, R, max_input, input_min, input_max,
    max_change, safe_input, order, delays, lags, delta, plain_gain, model, actuated, effort, threads, seed and
    name. `progress` is told the share of a nonlinear fit that is done.
    """
    options.setdefault("progress", _show if sys.stderr.isatty() else None)
    with tempfile.TemporaryDirectory() as folder:
        hidden = folder + os.sep
        fitted, held_out = (
            _as_files(logs, Path(folder, "table")),
            _as_files(validate, Path(folder, "validation")),
        )
        try:
            found = _core.identify_files(fitted, states, inputs, validate=held_out, **options)
        except _core.Error as error:
            raise _core.Error(str(error).replace(hidden, "")) from None
    found["report"] = json.loads(found["report"].replace(json.dumps(hidden)[1:-1], ""))
    found["state_space"] = json.loads(found.get("state_space", "null"))
    found.update({key: np.array(found[key]) for key in ("measured", "free_run")})
    return Identification(**found)
