"""Write an HTCondor DAG: jobs that each compute some rows, and for each file one that writes them.

Jobs get only numbers as arguments. Users' paths and labels are in ``jobs.json``, where
HTCondor cannot take them for its own syntax.
"""

import json
import os
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from ...core.errors import InputError
from ...files.atomic import replacing
from ...files.results.analysis import FORMAT_VERSION
from .plan import Plan

_DAG_NAME = "memory"
# What DAGMan leaves beside a DAG. It would skip the jobs that a rescue file names, though a new DAG
# gives those names to other work, and it refuses to start while the rest are there.
_LEFTOVERS = ("rescue[0-9][0-9][0-9]", "condor.sub", "lib.out", "lib.err", "dagman.log")
_PLAIN_PATH = re.compile(r"[\w./+@=-]+")
_ENVIRONMENT = "HOME, PATH, PYTHONPATH, LAL_DATA_PATH, XDG_CACHE_HOME, GWOSC_SERVER_URL"


def check_dag(folder: Path, submit_lines: Mapping[str, str]) -> None:
    """Refuse a folder whose DAG is running, and what cannot go into a submit file as plain text."""
    if (lock := folder / f"{_DAG_NAME}.submit.lock").exists():
        raise InputError(
            f"the DAG in {folder} is running, and its jobs read their work from there. Wait for "
            f"it, or stop it with condor_rm. If it has ended, delete {lock}."
        )
    for path in (folder.resolve(), sys.executable):
        if not _PLAIN_PATH.fullmatch(str(path)):
            raise InputError(f"HTCondor cannot take the path {path}. Use letters, digits and ./_-.")
    if any(re.search(r"[\r\n]", key + value) for key, value in submit_lines.items()):
        raise InputError("a --condor-option must be one line.")


def write_dag(
    plans: Sequence[Plan],
    folder: Path,
    samples_per_job: int,
    submit_lines: Mapping[str, str],
    last_job: tuple[str, int] | None = None,
    environment: Mapping[str, str] | None = None,
) -> tuple[Path, int]:
    """Write the DAG, and return its path and its number of jobs.

    The machines must share this file system. ``last_job`` gives Python's arguments and the number
    of cores for a job that waits for all the others. Those others run with ``environment`` set.
    """
    import pycondor

    check_dag(folder, submit_lines)
    folder = folder.resolve()
    for name in ("submit", "logs"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    listing = folder / "jobs.json"
    lines = {
        "getenv": _ENVIRONMENT,
        "transfer_executable": "False",
        "should_transfer_files": "NO",
        **submit_lines,
    }
    dag = pycondor.Dagman(_DAG_NAME, submit=str(folder))
    tasks: list[dict] = []

    def new_job(name: str, arguments: str, cpus: int, retry: int | None) -> pycondor.Job:
        return pycondor.Job(
            name,
            sys.executable,
            arguments=arguments,
            universe="vanilla",
            request_cpus=cpus,
            request_memory=f"{1 + cpus} GB",
            request_disk="100 MB",
            retry=retry,
            extra_lines=[f"{key} = {value}" for key, value in lines.items()],
            dag=dag,
            submit=str(folder / "submit"),
            **dict.fromkeys(("log", "output", "error"), str(folder / "logs")),
        )

    def add_job(plan: Plan, cpus: int, **task: object) -> pycondor.Job:
        options, number = asdict(replace(plan.options, npool=cpus)), len(tasks)
        tasks.append({"path": plan.path, "options": options, **task})
        arguments = f"-m bilby_memory_hier.cli.reweight_job {listing} {number}"
        return new_job(
            f"{'rows' if task else 'write'}_{number}", arguments, cpus, 2 if task else None
        )

    last = new_job("fit", *last_job, None) if last_job else None
    for plan in plans:
        writer = add_job(plan, 1)
        if last is not None:
            last.add_parent(writer)
        todo = [a for a in plan.pending if not a.is_mixed and plan.needs_computing(a)]
        sizes = {a.label: min(a.size, plan.options.max_samples or a.size) for a in todo}
        if plan.options.best_label and sizes:
            # Each job finds the label for itself, and all find the same one.
            sizes = {None: max(sizes.values())}
        for label, count in sizes.items():
            for start in range(0, count, samples_per_job):
                rows = [start, start + samples_per_job]
                writer.add_parent(add_job(plan, plan.options.npool, label=label, rows=rows))
    content = {"format_version": FORMAT_VERSION, "folder": os.getcwd(), "jobs": tasks}
    content |= {"environment": environment} if environment else {}
    for suffix in _LEFTOVERS:
        for leftover in folder.glob(f"{_DAG_NAME}.submit.{suffix}"):
            leftover.unlink()
    with replacing(listing) as draft:
        draft.write_text(json.dumps(content, indent=1, default=os.fspath))
    dag.build(fancyname=False)
    return Path(dag.submit_file), len(tasks) + bool(last_job)


def read_job(listing: Path, number: int) -> dict:
    """One job of ``jobs.json``, with the ``folder`` that its paths are relative to."""
    try:
        content = json.loads(listing.read_text())
        if content["format_version"] > FORMAT_VERSION:
            raise InputError(f"{listing} is in a newer format. Upgrade bilby_memory_hier.")
        shared = {"folder": content["folder"], "environment": content.get("environment", {})}
        return {**shared, **content["jobs"][number]}
    except (json.JSONDecodeError, LookupError) as error:
        raise InputError(f"{listing} has no job {number}. Write the DAG again.") from error
