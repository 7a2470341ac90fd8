"""Runs the real command in a process of its own, forked from one that has the slow libraries loaded."""

import multiprocessing
import os
import sys
import tempfile
from pathlib import Path
from subprocess import CompletedProcess

forking = multiprocessing.get_context("forkserver")
forking.set_forkserver_preload(["pandas", "pyarrow.csv", "scipy.special", "great_expectations", "torch"])


def run_command(*arguments, folder=".", **environment):
    """As `subprocess.run` would give it. `environment` is added to this process's own."""
    command = ["studpred", *map(str, arguments)]
    with tempfile.TemporaryDirectory() as scratch:
        outputs = Path(scratch, "stdout"), Path(scratch, "stderr")
        process = forking.Process(
            target=_run_main, args=(command, {**os.environ, **environment}, folder, outputs)
        )
        process.start()
        process.join()
        return CompletedProcess(command, process.exitcode, *(path.read_text("utf-8") for path in outputs))


def _run_main(command, environment, folder, outputs):
    for descriptor, path in enumerate(outputs, start=1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), descriptor)
    os.environ.clear()
    os.environ.update({name: str(value) for name, value in environment.items()})
    os.chdir(folder)
    sys.argv = command
    from studpred.cli import main

    main()
