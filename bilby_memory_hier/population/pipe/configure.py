"""Add the memory model to a gwpopulation_pipe configuration."""

import glob
import json
import logging
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ...core.amplitude import COLUMNS
from ...core.columns import COMPLETED, template_name
from ...core.errors import InputError
from ...files.atomic import check_writable, replacing
from ...files.pipe_config import PipeConfig, path_for_pipe, prior_names, with_uniform_priors
from ...files.tables import read_text
from ..bounds import MemoryBounds
from ..sampling_priors.choices import PRIOR_CHOICES
from ..sampling_priors.recorded import check_not_aligned, column_contradicts, contradicted
from .events import PipeEvent, check_events, collected_events, export_event, matching_columns
from .join import pipe_analysis

logger = logging.getLogger(__name__)

_OLD_PRIOR_NAMES = {
    "flat-detector": "flat-detector-components",
    "chirp-mass": "flat-detector-chirp-mass-ratio",
}
# Before a job runs, the pipe makes its files: empty ones, or pickles of an empty dict.
_PLACEHOLDER_BYTES = 32


def configure_pipe(
    ini: Path,
    output: Path,
    *,
    bounds: Mapping[str, tuple[float, float]],
    export: Path | None = None,
    overwrite: bool = False,
    template: str = COMPLETED,
) -> str:
    """Check the events and settings, then write the new INI, its prior and its model file.

    ``bounds`` holds the ones that the user gave, ``mu`` and ``sigma``. Any other keeps the prior
    file's own line, or else gets the default. Returns what was written, and how to run it.
    """
    config, template = PipeConfig(ini), template_name(template)
    _check_settings(config)
    base = _working_folder(config)
    prior = _prior_file(config, base)
    _check_no_memory(config, base)
    # The pipe labels a job by what follows the model file's last dot.
    job = "gaussian" if template == COMPLETED else f"{template}_gaussian"
    _check_no_earlier_run(config, base, job)
    model = output.with_name(f"{output.stem}.{job}.json")
    new_prior = output.with_name(f"{output.stem}.memory{prior.suffix}")
    _check_outputs([output, model, new_prior], [ini, prior], overwrite)

    limits, present = MemoryBounds(**bounds), prior_names(prior)
    ranges = {}
    for part in ("mu", "sigma"):
        if part in bounds or f"{part}_memory" not in present:
            ranges[f"{part}_memory"] = getattr(limits, part)
        else:
            logger.info("Keeping the prior on %s_memory that %s has.", part, prior)
    models = config.models | {"memory": [path_for_pipe(model)]}
    entries = ", ".join(f"{key}: [{', '.join(names)}]" for key, names in models.items())
    changed = config.with_value("all-models", f"{{{entries}}}")
    changed = changed.with_value("prior-file", path_for_pipe(new_prior))

    events = collected_events(config, base)
    columns = matching_columns(config, events)
    _check_formats(config, events, export)
    check_events(events, columns, template)
    _compare_sampling_priors(config, events)
    if export is not None:
        changed, events = _export(changed, events, export, overwrite)

    kwargs = {
        "files": [glob.escape(str(event.analysis.path.absolute())) for event in events],
        "labels": config.items("preferred-labels"),
        "columns": columns,
        "template": template,
    }
    entry = {"module": "bilby_memory_hier", "class": "GaussianMemory", "kwargs": kwargs}
    for path, text in (
        (model, json.dumps(entry, indent=2) + "\n"),
        (new_prior, with_uniform_priors(prior, ranges)),
        (output, changed.text),
    ):
        with replacing(path) as draft:
            draft.write_text(text, encoding="utf-8")
    if config.value("pool") != "local":
        logger.warning("The jobs read the event files. Under HTCondor, set pool = local for that.")
    return (
        f"Checked {len(events)} events. Wrote {output}, {new_prior} and {model}.\n"
        f"From {base.absolute()}, run: gwpopulation_pipe {output.absolute()}"
    )


def _check_settings(config: PipeConfig) -> None:
    """Refuse settings under which the pipe would call the memory model on data without memory."""
    simulated = "makes the pipe simulate posteriors, which have no memory columns. Remove it"
    problems = {
        "vt-parameters has memory, which would call the memory model on injections. Memory does "
        "not enter the selection function: remove it": "memory" in config.items("vt-parameters"),
        "all-models already has an entry memory. Start from the INI without it": (
            "memory" in config.models
        ),
        "draw-population-samples = True would call the memory model on draws that have no memory "
        "columns. Set it to False": config.is_true("draw-population-samples"),
        f"injection-file {simulated}": config.value("injection-file") is not None,
        f"sample-from-prior {simulated}": config.is_true("sample-from-prior"),
        "`parameters` has a memory column, which the injections lack and the model does not need "
        "there. Remove it": any(name.endswith(COLUMNS) for name in config.items("parameters")),
    }
    if found := [problem for problem, is_there in problems.items() if is_there]:
        raise InputError(f"{config.path}: {'. Also, '.join(found)}.")


def _check_no_memory(config: PipeConfig, base: Path) -> None:
    """Refuse an INI that has the memory model under a name other than ``memory``."""
    for key, names in config.models.items():
        for name in map(str, names):
            is_entry = name.endswith(".json") and (base / name).is_file()
            if "GaussianMemory" in (read_text(base / name) if is_entry else name):
                raise InputError(
                    f"{config.path}: the entry {key} of all-models is a model of the memory, which "
                    "would then count twice. Start from the INI without it."
                )


def _check_no_earlier_run(config: PipeConfig, base: Path, job: str) -> None:
    """Refuse jobs that have run, since the sampler would resume them whatever has changed."""
    results = base / (config.value("run-dir") or "outdir") / "result"
    start = glob.escape(f"{config.value('label') or 'label'}_{next(iter(config.models), '')}")
    for found in sorted(results.glob(f"{start}_*_memory_{job}_*")):
        files = found.rglob("*") if found.is_dir() else [found]
        if any(path.is_file() and path.stat().st_size > _PLACEHOLDER_BYTES for path in files):
            raise InputError(
                f"{found} is from a run of the same name, which the pipe would resume or replace. "
                f"Give {config.path} another label or run-dir, or move that run's files."
            )


def _working_folder(config: PipeConfig) -> Path:
    """Where the pipe is to run: here, unless its relative paths work only beside the INI."""
    paths = [*config.mapping("sample-regex").values(), config.required("prior-file")]
    relative = [path for path in paths if not os.path.isabs(path)]
    return max(
        (Path(), config.path.parent),
        key=lambda base: sum(bool(glob.glob(path, root_dir=base)) for path in relative),
    )


def _prior_file(config: PipeConfig, base: Path) -> Path:
    given = Path(config.required("prior-file"))
    # The pipe too falls back on the bare name.
    for path in (base / given, base / given.name):
        if path.is_file():
            return path
    raise InputError(f"{config.path}: its prior-file, {given}, does not exist.")


def _check_outputs(outputs: list[Path], originals: list[Path], overwrite: bool) -> None:
    for path in outputs:
        check_writable(path)
        if path.exists() and any(path.samefile(original) for original in originals):
            raise InputError(f"{path} is an original, which is left alone. Give another --output.")
        if path.exists() and not overwrite:
            raise InputError(f"{path} exists. Give another --output, or --overwrite.")


def _check_formats(config: PipeConfig, events: list[PipeEvent], export: Path | None) -> None:
    """Refuse files that the pipe cannot read, unless they are to be exported."""
    if export is not None:
        if not all(event.dataset for event in events):
            raise InputError("--export has no effect while existing-data-directory is set.")
        return
    unreadable = [
        str(event.analysis.path)
        for event in events
        if event.analysis.label is None or event.analysis.path.suffix not in (".h5", ".hdf5")
    ]
    if unreadable:
        raise InputError(
            "gwpopulation_pipe drops or fails on native bilby results, tables, and any file not "
            "named .h5 or .hdf5. Give --export FOLDER to write copies that it reads:\n  "
            + "\n  ".join(unreadable)
        )


def _compare_sampling_priors(config: PipeConfig, events: list[PipeEvent]) -> None:
    """Compare each event's own sampling prior with the one that the pipe will assume.

    The pipe divides every event by one prior: that of the last entry of ``sample-regex``.
    """
    choices = {}
    for part, known in PRIOR_CHOICES.items():
        text = config.value(f"{part}-prior") or next(iter(known))
        if "{" in text:
            last = list(config.mapping("sample-regex"))[-1]
            text = config.mapping(f"{part}-prior").get(last, "")
        choice = _OLD_PRIOR_NAMES.get(text.lower(), text.lower())
        if choice in known:
            choices[part] = choice
    for event in events:
        check_not_aligned(event.analysis, config.items("parameters"))
        if column_contradicts(event.analysis, choices):
            assumed = ", ".join(f"{part}-prior = {choice}" for part, choice in choices.items())
            raise InputError(
                f"{event.analysis.name} has a column prior, which the pipe would replace with a "
                f"different one of its own ({assumed or 'none'}). Set those to the table's prior, "
                "or use bilby_memory_fit --injections, which takes the column as it is."
            )
        # An event without spins or masses has no prior here to compare.
        with suppress(InputError):
            for part in contradicted(event.analysis, choices):
                logger.warning(
                    f"Warning: the pipe will assume {part}-prior = {choices[part]} for "
                    f"{event.analysis.name}, which records another prior."
                )


def _export(
    config: PipeConfig, events: list[PipeEvent], folder: Path, overwrite: bool
) -> tuple[PipeConfig, list[PipeEvent]]:
    """Copy every event, and point ``sample-regex`` at the copies under the same keys."""
    # A key without events stays too, since the last key chooses the pipe's sampling prior.
    folders = {key: folder / key for key in config.mapping("sample-regex")}
    patterns = ", ".join(f"{key}: {path_for_pipe(path)}/*.h5" for key, path in folders.items())
    config = config.with_value("sample-regex", f"{{{patterns}}}")
    targets = [folders[event.dataset] / f"{event.name}.h5" for event in events]
    for target in targets:
        spelt = path_for_pipe(target)
        if hit := next((part for part in config.items("ignore") if part in spelt), None):
            raise InputError(f"the pipe would skip {spelt}, since `ignore` has {hit}.")
    for path in folders.values():
        if strays := sorted(set(path.glob("*.h5")) - set(targets)):
            raise InputError(f"the pipe would collect {strays[0]} too. Export to an empty folder.")
        path.mkdir(parents=True, exist_ok=True)
    _check_outputs(targets, [event.analysis.path for event in events], overwrite)
    copies = []
    for event, target in zip(events, targets, strict=True):
        export_event(event, target)
        copies.append(replace(event, analysis=pipe_analysis(target, ())))
    return config, copies
