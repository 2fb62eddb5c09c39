"""Against a real server, with the real `prefect` command, away from the checkout.

The tests share one `hardgrasp serve`, and pass in any order: each has its own runs and folders, and
leaves the same deployments being served.
"""

import json
import os
import re
import time
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import partial

import httpx
import psutil
import pytest
import tomli_w
from prefect.client.base import PrefectHttpxSyncClient
from prefect.schedules import Cron
from prefect.settings import temporary_settings

from grasp_data import Selection, open_build, verify
from hardgrasp.flows.bench import bench_planner
from hardgrasp.flows.build import build_dataset
from hardgrasp.flows.deployments import deployments
from hardgrasp.flows.scenes import label_scenes
from hardgrasp.flows.schedules import Schedules
from hardgrasp.flows.validation import FLOWS
from hardgrasp.pipeline.config.settings import Settings
from hardgrasp.pipeline.runtime.workers import in_this_process
from hardgrasp.pipeline.search.builder import build
from hardgrasp.pipeline.search.islands.coordinator import Coordinator
from hardgrasp.pipeline.studies import neuroevolution
from hardgrasp.pipeline.studies.study import RECORDED
from tests import support
from tests.shell import ROOT, SMALL
from tests.support import (
    TINY,
    alive,
    data_of,
    free_port,
    run,
    running,
    tiny_flags,
    tiny_values,
)
from tests.user import planners

PARAMETERS = [text for name, value in TINY.items() for text in ("-p", f"{name}={value}")]
QUICK = {"method": "ga", "grasps": 8, "population": 2, "grid": 6, "extent": 0.07}
OUTAGE = 20
LEAP_DAY = "0 0 29 2 *"
PASSWORD = "swordfish"
STORE = f"me:{PASSWORD}@store"
"""A place to publish to, with a password in it.

After `file://` it is only a folder's name, so the new folder shows which password was used.
"""
DEPLOYMENTS = {f"{one.flow_name}/{one.name}" for one in deployments(Schedules(Cron(LEAP_DAY), {}))}

wait_for = partial(support.wait_for, pause=0.5)
"""Each look costs this process and the server some CPU time, which the runs then lack."""


class Server:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.url = f"http://127.0.0.1:{self.port}/api"
        self.env = {k: v for k, v in os.environ.items() if k != "PREFECT_API_URL"}
        self.env |= {"PREFECT_HOME": str(folder / "home"), "COLUMNS": "200"}
        self.stack = ExitStack()
        # While SQLite is locked the server answers 503, and Prefect's client asks again.
        own = {"base_url": self.url, "timeout": 60, "headers": {"Connection": "close"}}
        self.api = self.stack.enter_context(PrefectHttpxSyncClient(**own))
        self.client = {"cwd": folder, "env": self.env | {"PREFECT_API_URL": self.url}}

    def prefect(self, *arguments):
        return run("prefect", "--no-prompt", *arguments, **self.client)

    def post(self, path, **body):
        return self.api.post(path, json=body)

    def list(self, kind, **filters):
        with suppress(httpx.TransportError):
            return self.post(f"{kind}/filter", **filters).json()
        return []

    def runs(self, **filters):
        return self.list("flow_runs", flow_runs={k: {"any_": [v]} for k, v in filters.items()})

    def run_named(self, name):
        return next(iter(self.runs(name=name)), {"state_type": None})

    def start(self, deployment, name, **parameters):
        path = f"deployments/{self.deployments()[deployment]['id']}/create_flow_run"
        return self.post(path, name=name, parameters=parameters, idempotency_key=name).json()["id"]

    def call(self, flow, name, **parameters):
        """Runs a flow in this process, which has done its imports, and returns the run's id."""
        with temporary_settings({"api.url": self.url, "home": self.folder / "home"}):
            flow.with_options(flow_run_name=name)(**parameters, return_state=True)
        return self.run_named(name)["id"]

    def state(self, name):
        """Once it has ended."""
        ended = ("COMPLETED", "FAILED", "CANCELLED", "CRASHED")
        return wait_for(lambda: (run := self.run_named(name))["state_type"] in ended and run)[
            "state"
        ]

    def artifacts(self, flow_run):
        """The latest version of each."""
        found = self.list("artifacts", flow_runs={"id": {"any_": [flow_run]}})
        found.sort(key=lambda artifact: artifact["created"])
        return {artifact["key"]: artifact["data"] for artifact in found}

    def serve(self, cron):
        log = self.stack.enter_context((self.folder / "serve.log").open("a"))
        options = {"cwd": self.folder, "env": self.env, "stdout": log, "stderr": log}
        nightly = ("--nightly-settings", "night.toml", "--nightly-out", "nights")
        nightly += ("--nightly-publish", f"file://{STORE}")
        improving = ("--improve-settings", "improve.toml", "--improve-cron", LEAP_DAY)
        flags = "--port", self.port, "--cron", cron, *nightly, *improving
        command = running("hardgrasp", "serve", *flags, **options)
        self.process = self.stack.enter_context(command)

    def own_server(self):
        (found,) = (
            p for p in alive(self.process.children()) if "hardgrasp.flows.server" in p.cmdline()
        )
        return found

    def deployments(self):
        found = self.list("deployments")
        flows = {flow["id"]: flow["name"] for flow in self.list("flows")}
        return {f"{flows[d['flow_id']]}/{d['name']}": d for d in found}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Its nightly schedule has fired and made a set, and has then been paused."""
    server = Server(tmp_path_factory.mktemp("serve"))
    for name in ("flows.py", "pipeline.py"):
        (server.folder / name).write_text("raise ImportError('the user has this name')")
    small = tiny_values(**QUICK, generations=0, workers=1)
    (server.folder / "night.toml").write_text("\n".join(f"{k} = {v!r}" for k, v in small.items()))
    pupil = {"planner": f"{planners.__file__}:pupil", "workers": 1}
    pupil["planner_train"] = pupil["planner"].replace(":pupil", ":lower")
    (server.folder / "improve.toml").write_text(tomli_w.dumps(SMALL["improve"] | pupil))
    with server.stack:
        server.serve("* * * * * */10")
        wait_for(lambda: set(server.deployments()) == DEPLOYMENTS, 240)
        started = {"state": {"type": {"any_": ["PENDING", "RUNNING"]}}}
        wait_for(lambda: server.list("flow_runs", flow_runs=started), 240)
        nightly = server.deployments()["build-dataset/nightly"]
        server.post(f"deployments/{nightly['id']}/pause_deployment")
        wait_for((server.folder / STORE / "latest").exists, 240)
        wait_for(lambda: not server.list("flow_runs", flow_runs=started), 240)
        yield server
        print((server.folder / "serve.log").read_text())


def test_the_server_listens_on_loopback_only(server):
    processes = alive(server.process.children(recursive=True))
    sockets = [c for p in processes for c in p.net_connections() if c.status == psutil.CONN_LISTEN]
    assert {tuple(c.laddr) for c in sockets} == {("127.0.0.1", server.port)}


def test_the_schedule_fires_and_moves_latest(server):
    latest, nightly = server.folder / "nights/latest", server.deployments()["build-dataset/nightly"]
    assert (verify(latest), len(open_build(latest))) == ([], 1)
    assert nightly["global_concurrency_limit"] is None
    wait_for(lambda: any(f"nights/{latest.resolve().name}" in r["tags"] for r in server.runs()))


def test_a_night_is_published_with_a_password_that_is_neither_stored_nor_printed(server):
    name = (server.folder / STORE / "latest").read_text()
    assert verify(server.folder / STORE / name) == []
    nightly = server.deployments()["build-dataset/nightly"]
    assert nightly["parameters"]["publish"] == "file://me:***@store"
    files = [path for path in server.folder.glob("home/prefect.db*") if "-shm" not in path.name]
    files += [server.folder / "serve.log", *server.folder.glob("nights/*/*.*")]
    files += (server.folder / STORE).glob("*/*.*")
    assert not [path for path in files if PASSWORD.encode() in path.read_bytes()]


def test_a_password_that_is_given_to_a_run_is_taken_out_of_its_record(server):
    server.call(build_dataset, "careless", publish="ftp://me:hunter2@store")  # It has no series.
    record = server.run_named("careless")
    assert record["parameters"]["publish"] == "ftp://me:***@store"
    assert "hunter2" not in str(record) + str(server.list("logs"))


def test_a_deployment_builds_the_same_data_and_shows_it(server, built):
    named = ("--flow-run-name", "whole", "-p", "preset=demo", *PARAMETERS, "-p", "generations=1")
    for as_in_built in ("min_resemblance=0.6", "policy_share=0.75", "max_fill=0.23"):
        named += ("-p", as_in_built)
    done = server.prefect("deployment", "run", "build-dataset/default", *named, "--watch")
    assert done.returncode == 0, done.stdout + done.stderr
    assert data_of(folder := server.folder / "data/builds/demo") == data_of(built)[:2]
    artifacts = server.artifacts(flow_run := server.run_named("whole")["id"])
    assert artifacts["progress"] == 100
    assert "mean fitness" in artifacts["results"]
    assert artifacts["gallery"].startswith("data:image/")
    assert f"Folder: {folder}\nReport: {folder}/report.html" in artifacts["paths"]
    ours, names = {"flow_runs": {"id": {"any_": [flow_run]}}}, {"generation-0", "generation-1"}
    wait_for(lambda: {task["name"] for task in server.list("task_runs", **ours)} == names)


def test_a_study_that_regresses_fails_its_run(server, monkeypatch):
    """It runs in this process, where the study can be made small."""
    monkeypatch.setitem(
        neuroevolution.SIZES, "quick", neuroevolution.Size(1, {neuroevolution.CART: 60})
    )
    monkeypatch.setattr(
        "hardgrasp.pipeline.studies.study.local_workers",
        lambda *_, **__: nullcontext(in_this_process),
    )
    results = json.loads((RECORDED / "neuroevolution-quick.json").read_text())
    results["measures"] = {"a lost measure": {"values": [0], "slack": 0}}
    (better := server.folder / "better.json").write_text(json.dumps(results))
    values = {"size": "quick", "out": str(server.folder / "study"), "against": str(better)}
    flow_run = server.call(FLOWS["neuroevolution"], "study", **values)
    state = server.state("study")
    assert (state["type"], state["message"][:25]) == ("FAILED", "regressed: a lost measure")
    keys = {"neuroevolution-results", "neuroevolution-plot"}
    assert set(server.artifacts(flow_run)) == keys


def test_the_flow_benchmarks_a_planner(server, built, no_workers, monkeypatch):
    monkeypatch.chdir(server.folder)
    values = {"sets": str(built), "planner": "antipodal", "placements": 1}
    flow_run = server.call(bench_planner, "bench", **values)
    assert server.state("bench")["type"] == "COMPLETED"
    assert "success" in server.artifacts(flow_run)["bench"]
    assert len((server.folder / "data/bench/default/picks.csv").read_text().splitlines()) == 5


def test_a_large_set_shows_progress_logs_and_results_before_its_first_part(
    server, no_workers, monkeypatch
):
    """It runs in this process, where the second island can wait until the first has been shown."""
    next_island, shown = Coordinator._next, {}

    def patient(coordinator):
        if coordinator.writer.waiting and not shown:
            ours = server.run_named("large")["id"]
            wait_for(lambda: "results" in server.artifacts(ours))
            shown.update(server.artifacts(ours))
            logs = {"logs": {"flow_run_id": {"any_": [ours]}}}
            wait_for(lambda: "Objects made: 2 of 3" in str(server.list("logs", **logs)))
        return next_island(coordinator)

    monkeypatch.setattr(Coordinator, "_next", patient)
    out, file = server.folder / "large", str(server.folder / "night.toml")
    flow_run = server.call(build_dataset, "large", settings_file=file, objects=3, out=str(out))
    assert server.state("large")["type"] == "COMPLETED"
    assert len(open_build(out)[0]) == 3
    assert shown["progress"] == pytest.approx(200 / 3)
    assert [(row["part"], row["objects"]) for row in json.loads(shown["results"])] == [
        ("0, under way", 2)
    ]
    assert server.artifacts(flow_run)["progress"] == 100


def test_the_flow_labels_scenes(server, built, no_workers):
    out, small = server.folder / "scenes", {"scenes": 1, "per_scene": 2, "grasps": 8}
    server.call(label_scenes, "scenes", sets=[str(built)], out=str(out), **small)
    assert server.state("scenes")["type"] == "COMPLETED"
    assert (verify(out), len(Selection(out).scenes)) == ([], 1)


def test_the_scheduled_improvement_adds_a_round(server):
    (schedule,) = server.deployments()["improve-planner/default"]["schedules"]
    flow_run = server.start("improve-planner/default", "improve", **schedule["parameters"])
    assert server.state("improve")["type"] == "COMPLETED"
    assert [row["round"] for row in json.loads(server.artifacts(flow_run)["rounds"])] == [0, 1]


def test_a_misspelt_parameter_is_refused(server):
    done = server.prefect("deployment", "run", "build-dataset/default", "-p", "populaton=3")
    assert done.returncode != 0
    assert "not found on the deployment: 'populaton'" in done.stdout + done.stderr


@contextmanager
def suspended(process):
    process.suspend()
    try:
        yield
    finally:
        process.resume()


def processes_of(server, flow_run):
    theirs = []
    for process in server.process.children(recursive=True):
        with suppress(psutil.Error):
            theirs += [process] * (process.environ().get("PREFECT__FLOW_RUN_ID") == flow_run)
    assert len(theirs) >= 2
    return theirs


def test_serve_restarts_its_server_and_a_cancel_works_after_an_outage(server, tmp_path, no_workers):
    out = server.folder / "cancelled"
    endless = tiny_values(**QUICK, out=str(out), generations=5000, workers=1)
    flow_run = server.start("build-dataset/default", "long", **endless)
    wait_for((out / "gen_0001.h5").exists)
    theirs, first = processes_of(server, flow_run), server.own_server()
    first.kill()
    wait_for(
        lambda: (
            not alive([first])
            and any(
                "hardgrasp.flows.server" in p.cmdline() for p in alive(server.process.children())
            )
        )
    )
    with suspended(server.own_server()):
        time.sleep(OUTAGE)
    wait_for(server.deployments)
    assert server.run_named("long")["state_type"] == "RUNNING"

    with suspended(server.process):  # The runner may have stopped listening. Now it surely has.
        server.post(f"flow_runs/{flow_run}/set_state", state={"type": "CANCELLING"})
        wait_for(lambda: server.run_named("long")["state_type"] == "CANCELLED")
        wait_for(lambda: not alive(theirs))
    more = len(open_build(out))
    build(Settings.of(**endless | {"generations": max(more, 2)}))
    assert len(data_of(out)) > more
    build(Settings.of(**endless | {"generations": 2, "out": str(tmp_path)}))
    assert data_of(out)[:3] == data_of(tmp_path)
    assert server.run_named("long")["state_type"] == "CANCELLED"


def test_after_kill_9_the_next_night_resumes_and_the_dead_run_has_crashed(server):
    night = {"out": "killed", "generations": 5000, "publish": None}
    flow_run = server.start("build-dataset/nightly", "first night", **night)
    (file,) = wait_for(lambda: list(server.folder.glob("killed/2*/gen_0001.h5")))
    server.start("build-dataset/nightly", "overlap", **night)
    assert server.state("overlap")["type"] == "CANCELLED"

    theirs, own = processes_of(server, flow_run), server.own_server()
    for process in (server.process, *theirs):
        process.kill()
    wait_for(lambda: not alive([own]), 15)  # The server does not outlive `serve`.
    server.serve(LEAP_DAY)
    assert server.state("first night")["type"] == "CRASHED"
    done = len(open_build(file.parent))
    server.start("build-dataset/nightly", "next night", **night | {"generations": done})
    assert server.state("next night")["type"] == "COMPLETED"
    assert (server.folder / "killed/latest").resolve() == file.parent
    assert (verify(file.parent), len(open_build(file.parent))) == ([], done + 1)


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


def test_prefect_yaml_gives_the_same_deployments_to_a_worker(server, cleanup):
    """They get other names here, so that they do not replace those that are served."""
    renamed = (ROOT / "prefect.yaml").read_text().replace("- name: ", "- name: pooled-")
    (server.folder / "prefect.yaml").write_text(renamed)
    server.prefect("work-pool", "create", "hardgrasp", "--type", "process")
    deployed = server.prefect("deploy", "--all")
    served = server.deployments()
    pooled = {name.replace("pooled-", ""): served[name] for name in served if "pooled-" in name}
    for deployment in pooled.values():
        cleanup.callback(server.api.delete, f"deployments/{deployment['id']}")
    assert set(pooled) == DEPLOYMENTS
    for name, deployment in pooled.items():
        assert deployment["work_pool_name"] == "hardgrasp", deployed.stdout + deployed.stderr
        assert deployment["entrypoint"] == served[name]["entrypoint"]
        names = [
            set(d["parameter_openapi_schema"]["properties"]) for d in (deployment, served[name])
        ]
        assert names[0] == names[1]

    (folder := server.folder / "worker").mkdir()
    small = tiny_values(**QUICK, generations=0, workers=1)
    server.start("build-dataset/pooled-default", "pooled", **small)
    with running(
        "prefect", "worker", "start", "-p", "hardgrasp", **server.client | {"cwd": folder}
    ):
        assert server.state("pooled")["type"] == "COMPLETED"
    assert verify(folder / "data/builds/default") == []


def test_with_no_server_an_error_in_the_flow_is_one_plain_line(server, tmp_path):
    flags = tiny_flags(tmp_path, method="ga", population=2, min_fill=0.9, max_fill=0.901, workers=1)
    done = run("hardgrasp", "build", *flags, env=server.env)
    assert done.returncode == 2
    assert "Traceback" not in done.stderr
    assert re.match(r"hardgrasp: found only \d of 2 starting", done.stderr.splitlines()[-1])
