"""Jobs side by side: in processes, and on a real two-node Ray cluster with a real MLflow server."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pytest
from mlflow import MlflowClient

from cxrflow.cli import main
from cxrflow.data.phantoms import draw_phantoms

EPOCHS = 25
PARAMS = f"""
name: small
data: {{sources: {{phantoms: {{path: data/manifest.csv}}}}, size: 32}}
cohort:
validate:
split: {{validation: 0.2}}
phases: [{{name: main}}]
segment:
tune: {{trials: 2, epochs: 1, search: [dropout]}}
train:
  backbones: [{{name: mobilenet_v2, cut: blocks.2, head: pool, weights: random, members: 2}}]
  size: 32
  fit: {{epochs: {EPOCHS}, keep: last, precision: float32, augment: {{turn: 5}}}}
ensemble:
decision:
evaluate:
localize:
audit:
gate:
compute: {{threads: 1}}
"""
# `ray start` joins no second node to a cluster that is bound to loopback.
TWO_NODES = """
import sys, time
from ray.cluster_utils import Cluster
cluster, size = Cluster(), {"num_cpus": 1, "num_gpus": 0, "object_store_memory": 80_000_000}
cluster.add_node(gcs_server_port=int(sys.argv[1]), **size)
print(cluster.add_node(**size).all_processes["raylet"][0].process.pid, flush=True)
time.sleep(600)
"""
ENVIRONMENT = {key: value for key, value in os.environ.items() if key != "MLFLOW_TRACKING_URI"}
ENVIRONMENT["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def start(stack, command, environment, **options):
    process = psutil.Popen(command, env=environment, start_new_session=True, **options)
    stack.callback(kill, process)
    return process


def kill(process):
    with suppress(psutil.NoSuchProcess):
        for each in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                each.kill()


def results(study):
    files = [study / "out/tuned.json", *sorted(study.glob("out/train/*/weights.safetensors"))]
    return [file.read_bytes() for file in files]


def untrained_copy(study, folder, compute):
    shutil.copytree(study, folder, ignore=shutil.ignore_patterns("mobilenet_v2-*", "mlflow.db"))
    (folder / "params.yaml").write_text(PARAMS.replace("threads: 1", compute))
    return folder


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    """The study, trained one network at a time."""
    from cxrflow.models.device import threads

    root = tmp_path_factory.mktemp("local")
    draw_phantoms(root / "data", patients=50, size=64)
    (root / "params.yaml").write_text(PARAMS)
    with pytest.MonkeyPatch.context() as patch, threads(1):
        patch.chdir(root)
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        for stage in ("ingest", "validate", "split", "segment", "crop", "tune", "train"):
            assert main(["stage", stage]) == 0
    assert len(results(root)) == 3
    return root


@pytest.mark.skipif(len(psutil.Process().cpu_affinity()) < 2, reason="needs two cores")
def test_workers_die_with_a_killed_run_and_the_next_ends_with_the_same_weights(local, tmp_path):
    study, two = untrained_copy(local, tmp_path / "study", "threads: 1"), {"OMP_NUM_THREADS": "2"}
    shutil.copy(local / "mlflow.db", study)
    with ExitStack() as stack:
        run = start(stack, ["cxrflow", "stage", "train"], ENVIRONMENT | two, cwd=study)
        wait_for(lambda: list(study.glob("out/train/*/checkpoint.safetensors")))
        workers = [each for each in run.children() if "LokyProcess" in " ".join(each.cmdline())]
        assert len(workers) == 2
        run.kill()
        wait_for(
            lambda: not any(each.is_running() and each.status() != "zombie" for each in workers)
        )
    assert len(results(study)) < 3
    subprocess.run(["cxrflow", "stage", "train"], cwd=study, env=ENVIRONMENT | two, check=True)
    assert results(study) == results(local)


def test_ray_gives_a_local_runs_weights_and_a_lost_node_costs_one_epoch(local, tmp_path):
    pytest.importorskip("ray")
    head, server = free_port(), free_port()
    study = untrained_copy(local, tmp_path / "study", f"threads: 1, ray: '127.0.0.1:{head}'")
    # As in docs/scaling.md: with this file and no address to report to, Ray asks no outside host.
    (tmp_path / "ray_bootstrap_config.yaml").touch()
    environment = ENVIRONMENT | {
        "HOME": str(tmp_path),
        "RAY_USAGE_STATS_REPORT_URL": "",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # loopback only
        "RAY_AUTH_MODE": "token",
        "RAY_DEDUP_LOGS": "0",
        "RAY_health_check_period_ms": "500",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    token = ["ray", "get-auth-token", "--generate"]
    subprocess.run(token, env=environment, check=True, capture_output=True)
    with ExitStack() as stack:
        # Sockets need a shorter path than pytest's.
        environment["RAY_TMPDIR"] = stack.enter_context(
            TemporaryDirectory(ignore_cleanup_errors=True)
        )
        mlflow = ["mlflow", "server", "--host=127.0.0.1", f"--port={server}", "--workers=1"]
        start(stack, mlflow, environment, cwd=tmp_path)
        nodes = [sys.executable, "-c", TWO_NODES, str(head)]
        cluster = start(stack, nodes, environment, stdout=subprocess.PIPE)
        second = psutil.Process(int(cluster.stdout.readline()))
        wait_for(lambda: listens(server))
        environment["MLFLOW_TRACKING_URI"] = f"http://127.0.0.1:{server}"
        subprocess.run(["cxrflow", "stage", "tune"], cwd=study, env=environment, check=True)

        with (tmp_path / "log").open("w") as log:
            run = start(stack, ["cxrflow", "stage", "train"], environment, cwd=study, stdout=log)

        def second_nodes_member():
            pids = {str(each.pid) for each in second.children(recursive=True)}
            lines = re.findall(r"pid=(\d+).* (\S+): epoch 3 ", (tmp_path / "log").read_text())
            return [member for pid, member in lines if pid in pids]

        (member,) = wait_for(second_nodes_member)
        kill(second)
        assert not list(study.glob(f"out/train/{member}-*/result.json"))
        assert run.wait() == 0
        runs = MlflowClient(environment["MLFLOW_TRACKING_URI"]).search_runs(["1"])
    assert {member, "mobilenet_v2-trial-02"} <= {each.info.run_name for each in runs}
    assert results(study) == results(local)
    epochs = Counter(re.findall(r"(\S+): epoch (\d+) ", (tmp_path / "log").read_text()))
    assert epochs[member, "2"] == 1
    assert epochs.total() - len(epochs) <= 1
