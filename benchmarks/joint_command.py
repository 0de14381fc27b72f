"""A whole joint fit with the command's defaults, on a simulated catalog of the paper's size.

python benchmarks/joint_command.py [OUTDIR]

It takes about half an hour of CPU time.
"""

import json
import resource
import sys
import tempfile
from pathlib import Path

import timing  # noqa: F401 (puts the tests' builders on the path)

from bilby_memory_hier.cli import fit
from bilby_memory_hier.population.simulate import simulate_catalog, simulate_injections
from tests.population.event_builders import write_injections

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        events, found = Path(folder, "events"), Path(folder, "found.hdf")
        outdir = Path(sys.argv[1] if len(sys.argv) > 1 else Path(folder, "fit"))
        events.mkdir()
        for event in simulate_catalog(152, 4000, memory_snr=0.03, seed=7):
            event.to_csv(events / f"{event.attrs['name']}.csv", index=False)
        write_injections(found, simulate_injections(600_000, seed=7))
        status = fit.main([str(events), "--injections", str(found), "--outdir", str(outdir)])
        diagnostics = json.loads((outdir / "summary.json").read_text())["joint"]["diagnostics"]
    usage = resource.getrusage(resource.RUSAGE_SELF)
    print({key: value for key, value in diagnostics.items() if isinstance(value, int | float)})
    print(f"Exit status {status}; {usage.ru_utime:.0f} s of CPU, {usage.ru_maxrss / 1e6:.1f} GB")
