"""From a release's name to its report: all that bilby_memory_catalog does, in one call."""

import logging
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from ..event.batch.condor import check_dag
from ..files.fit_files import REPORT, SUMMARY, check_outdir, own_files
from ..files.fit_folder import read_folder
from ..files.fit_summary import Forecast, Summary
from ..population.joint.settings import JointSettings
from ..population.sampling_priors.recorded import AssumedPriors
from ..release.cost import Estimate
from ..release.folder import RunFolder
from ..release.inputs import inputs_digest, load_inputs
from ..release.records import find_release
from ..release.request import MAX_SAMPLES, SAMPLES_PER_JOB, Request
from ..release.run import ReleaseRun
from .outputs import add_forecast, write_fit

logger = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class CatalogRun:
    """What `run_catalog` did.

    Attributes
    ----------
    estimate
        The events, and the gigabytes and core-hours that were left when the call began.
    summary, forecast
        The content of ``summary.json`` and ``forecast.json``. None for a dry run or a DAG.
    dag
        The file to give to ``condor_submit_dag``, if one was asked for.
    """

    estimate: Estimate
    summary: Summary | None = None
    forecast: Forecast | None = None
    dag: Path | None = None


def run_catalog(
    release: str,
    outdir: PathLike = "memory_catalog",
    *,
    dry_run: bool = False,
    events: str | Iterable[str] | None = None,
    ignore: str | Iterable[str] = (),
    max_samples: int = MAX_SAMPLES,
    npool: int = 1,
    local: PathLike | Iterable[PathLike] = (),
    drop_downloads: bool = False,
    mirror: str | None = None,
    records: PathLike | None = None,
    memory_only: bool = False,
    mass_prior: str | None = None,
    distance_prior: str | None = None,
    spin_prior: str | None = None,
    joint_options: Mapping[str, Any] | None = None,
    condor: bool | PathLike = False,
    samples_per_job: int = SAMPLES_PER_JOB,
    condor_options: Mapping[str, str] | None = None,
    progress: bool = True,
) -> CatalogRun:
    """Download a public catalog, reweight its events, fit them, and write the report.

    The same call resumes a run that was stopped, and does nothing again that is done.

    Parameters
    ----------
    release
        ``GWTC-3``, ``GWTC-4.0``, ``GWTC-4.1`` or ``GWTC-5.0``. Each includes those before it.
    outdir
        The folder for the downloads, the slim copies and the fit.
    dry_run
        Only make the estimate, and write nothing.
    events, ignore
        The events to keep, and those to leave out. The report then says that it is not the whole
        release's.
    max_samples
        The most samples to reweight of each event.
    npool
        The number of processes.
    local
        Folders whose files are used where they lie, in place of downloads.
    drop_downloads
        Delete an event's downloads once it is done.
    mirror
        The address of a mirror of Zenodo. The variable ``GWOSC_SERVER_URL`` names GWOSC's.
    records
        A TOML file that changes or adds to the table of Zenodo's records.
    memory_only
        Skip the injections and the joint fit.
    mass_prior, distance_prior, spin_prior
        As for `load_posteriors`.
    joint_options
        The sampler's settings, as for `fit_joint`.
    condor
        Download, write an HTCondor DAG for the rest, and stop. A path names its folder, which is
        otherwise ``dag`` in ``outdir``.
    samples_per_job, condor_options
        The size of the DAG's jobs, and further lines for its submit files.
    progress
        Show progress bars.

    Returns
    -------
    CatalogRun
        A joint fit that cannot be trusted is written too: see ``summary["joint"]["problems"]``.

    Raises
    ------
    InputError
        If any event fails, once the others are done. Nothing is fitted then.
    """
    request = Request(
        release=release,
        outdir=_absolute(outdir),
        events=None if events is None else _listed(events),
        ignore=_listed(ignore),
        max_samples=max_samples,
        npool=npool,
        local=[_absolute(folder) for folder in _listed(local)],
        drop_downloads=drop_downloads,
        mirror=mirror,
        records=None if records is None else _absolute(records),
        memory_only=memory_only,
        mass_prior=mass_prior,
        distance_prior=distance_prior,
        spin_prior=spin_prior,
        joint_options=dict(joint_options or {}),
        progress=progress,
    )
    found = find_release(release, None if records is None else Path(records))
    _check(request, dry_run)
    folder = RunFolder(Path(request.outdir))
    dag_folder = Path(condor) if isinstance(condor, str | os.PathLike) else folder.path / "dag"
    if condor:
        if samples_per_job < 1:
            raise InputError(f"samples_per_job must be 1 or more, not {samples_per_job}.")
        check_dag(dag_folder, condor_options or {})
    if dry_run:
        return CatalogRun(ReleaseRun(request, found, folder).estimate())
    with folder.held():
        check_outdir(folder.path, joint=not memory_only, forecast=True)
        run = ReleaseRun(request, found, folder)
        run.check(estimate := run.estimate())
        logger.info(
            "%s: %d events, %.3g GB to download, and about %.2g core-hours.",
            *(found.name, len(estimate.events), estimate.gigabytes, estimate.core_hours),
        )
        if condor:
            dag = run.write_dag(dag_folder, samples_per_job, condor_options or {})
            return CatalogRun(estimate, dag=dag)
        run.reweight()
        return CatalogRun(estimate, *_fit(run))


def _listed(given: Any) -> list[Any]:
    return [given] if isinstance(given, str | os.PathLike) else list(given)


def _absolute(path: PathLike) -> str:
    return str(Path(path).expanduser().absolute())


def _check(request: Request, dry_run: bool) -> None:
    """Refuse bad options and missing packages before anything is downloaded."""
    for folder in request.local:
        if not os.path.isdir(folder):
            raise InputError(f"--local takes folders, and {folder} is not one.")
    priors = AssumedPriors(request.mass_prior, request.distance_prior, request.spin_prior)
    if request.memory_only:
        if request.joint_options or priors != AssumedPriors():
            raise InputError(
                "--memory-only has no use for a sampler's settings or sampling priors."
            )
        return
    settings = JointSettings(**request.joint_options)
    try:
        settings.check_installed()
    except InputError as error:
        advice = (
            f"{error}\nWith what is installed, you can use --sampler dynesty on the default "
            "backend, which is slower, or --memory-only."
        )
        if not dry_run:
            raise InputError(advice) from error
        logger.warning("warning: %s", advice)


def _fit(run: ReleaseRun) -> tuple[Summary, Forecast]:
    """Both fits and the forecast, unless the folder has them for these very inputs."""
    request, outdir, digest = run.request, run.folder.path, inputs_digest(run)
    is_whole = own_files(outdir, [SUMMARY, REPORT]) == {SUMMARY, REPORT}
    earlier = read_folder(outdir) if is_whole else None
    if earlier and earlier.summary["cuts"].get("inputs_sha256") == digest:
        return earlier.summary, earlier.forecast or add_forecast(outdir)
    catalog, injections = load_inputs(run)
    catalog.cuts["inputs_sha256"] = digest
    logger.info("Fitting %d events", len(catalog.posteriors))
    options = {"progress": request.progress, "checkpoint": outdir, **request.joint_options}
    if options.get("sampler") == "dynesty" and options.get("backend", "numpy") == "numpy":
        options.setdefault("npool", request.npool)
    summary = write_fit(
        catalog, outdir, injections=injections, joint_options=options if injections else None
    )
    return summary, add_forecast(outdir)
