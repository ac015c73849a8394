"""The server under real DVC, with stages that do little but say what they are."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from workspace import environment

import cxrflow

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="other systems do not fork")
STAGE = """
import json, os, sys, time
from pathlib import Path
from cxrflow.cli import fork_server

def run(name):
    facts = {"pid": os.getpid(), "parent": os.getppid(), "preloaded": preloaded}
    facts["note"] = os.environ.get("NOTE")
    Path("facts").write_text(json.dumps(facts))
    Path("facts").rename(f"{name}.json")
    print(f"{name} speaks")
    if name == "edit":
        Path(fork_server.__file__).touch()
    if name == "workers":
        from joblib import Parallel, delayed
        print(Parallel(2)(delayed(abs)(each) for each in (-1, -2)))
    if name == "crash":
        raise ZeroDivisionError
    try:
        time.sleep(60 if name == "long" else 0)
    except KeyboardInterrupt:
        time.sleep(0.3)
        Path("tidied").touch()
    return 3 if name == "fail" else 0

preloaded = []
code = fork_server.run_forked(sys.argv[1], fork_server.Work(preloaded.append, run, {}, "last"))
sys.exit(run(sys.argv[1]) if code is None else code)
"""


class Run:
    """`dvc repro` of one stage with several commands, on a copy of the server's source."""

    def __init__(self, folder, sockets):
        self.folder, self.sockets = folder, Path(sockets)
        for name in ("__init__", "digest", "errors", "log", "cli/fork_server"):
            (copy := folder / f"cxrflow/{name}.py").parent.mkdir(exist_ok=True)
            shutil.copy(Path(cxrflow.__file__).parent / f"{name}.py", copy)
        (folder / "stage.py").write_text(STAGE)
        (folder / ".dvc").mkdir()
        (folder / ".dvc/config").write_text("[core]\nno_scm = true\ncheck_update = false\n")

    def start(self, *commands):
        commands = [each.replace("stage ", "python stage.py ") for each in commands]
        (self.folder / "dvc.yaml").write_text(json.dumps({"stages": {"all": {"cmd": commands}}}))
        self.dvc = psutil.Popen(
            ["dvc", "repro"],
            cwd=self.folder,
            env=environment() | {"TMPDIR": str(self.sockets)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def facts(self, name):
        deadline = time.monotonic() + 60
        while not (file := self.folder / f"{name}.json").exists():
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return json.loads(file.read_text())

    def finish(self):
        """The output ends only once no process holds the pipe, so none has outlived the run."""
        return self.dvc.communicate(timeout=30)[0]


@pytest.fixture
def run(tmp_path):
    with tempfile.TemporaryDirectory() as sockets:  # They need a shorter path than pytest's.
        yield (run := Run(tmp_path, sockets))
        with suppress(ProcessLookupError, AttributeError):
            os.killpg(run.dvc.pid, signal.SIGKILL)


def test_stages_share_a_server_until_the_code_or_the_environment_changes(run):
    run.start("stage one", "stage two", "NOTE=own stage other", "stage edit", "stage after")
    output = run.finish()
    one, two, other, edit, after = map(run.facts, ("one", "two", "other", "edit", "after"))
    assert run.dvc.returncode == 0 and output.count(" speaks") == 5
    assert one["parent"] == two["parent"] == edit["parent"] and "one" in two["preloaded"]
    assert (other["preloaded"], other["note"]) == (["other"], "own")
    assert after["preloaded"] == ["after"]
    assert not list(run.sockets.glob("cxrflow-*"))


@pytest.mark.parametrize(("name", "said"), [("fail", "exited with 3"), ("crash", "ZeroDivision")])
def test_a_stages_failure_reaches_dvc(run, name, said):
    run.start(f"stage {name}", "stage next")
    assert said in run.finish()
    assert run.dvc.returncode and not (run.folder / "next.json").exists()


@pytest.mark.parametrize("victim", ["dvc", "command", "server", "stage"])
def test_killing_any_process_of_a_run_ends_all_the_others(run, victim):
    run.start("stage long")
    stage = run.facts("long")
    (folder,) = run.sockets.glob("cxrflow-*")
    assert folder.stat().st_mode & 0o777 == 0o700
    command = psutil.Process(stage["parent"]).ppid()
    pids = {"dvc": run.dvc.pid, "command": command, "server": stage["parent"]}
    os.kill(pids.get(victim, stage["pid"]), signal.SIGKILL)
    run.finish()
    assert run.dvc.returncode != 0


def test_a_stages_workers_end_with_it_quietly(run):
    run.start("stage workers")
    output = run.finish()
    assert run.dvc.returncode == 0 and "[1, 2]" in output and "leaked" not in output


def test_ctrl_c_lets_the_stage_tidy_up_and_stops_the_run(run):
    run.start("stage long", "stage next")
    run.facts("long")
    time.sleep(0.2)
    os.killpg(run.dvc.pid, signal.SIGINT)
    run.finish()
    assert (run.folder / "tidied").exists() and not (run.folder / "next.json").exists()


def test_a_stage_run_alone_starts_no_server(run):
    subprocess.run([sys.executable, "stage.py", "alone"], cwd=run.folder, check=True)
    assert (run.facts("alone")["parent"], run.facts("alone")["preloaded"]) == (os.getpid(), [])
