import errno
import os
import subprocess

import distributed
import psutil
import pytest

from benchmarks.crashes import kill_and_resume
from grasp_data import open_build, open_generation, verify
from hardgrasp.pipeline.config.run import RunSettings
from hardgrasp.pipeline.errors import BuildError, explain
from hardgrasp.pipeline.pages import write_report
from hardgrasp.pipeline.runtime.arrays import load_arrays
from hardgrasp.pipeline.runtime.isolation import Failure
from hardgrasp.pipeline.runtime.workers import cluster_workers, local_workers
from hardgrasp.pipeline.search.builder import build, open_builder
from tests.faulty import Cursed, misbehave
from tests.support import alive, data_of, free_port, run, running, tiny, tiny_flags, wait_for

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def test_a_build_killed_again_and_again_ends_with_the_same_data(built, tmp_path, no_workers):
    moments = [
        lambda: len(list(tmp_path.glob(".journal/*.npz"))) >= 2,  # Among generation 0's sweeps.
        lambda: any(tmp_path.glob("meshes/*")),  # While it is being written.
        lambda: (tmp_path / "gen_0001.h5").exists(),  # Around the manifest's update.
    ]
    for workers, moment in zip((1, 2, 3), moments, strict=True):
        assert kill_and_resume(tiny_flags(tmp_path, workers=workers), tmp_path, moment)
    build(tiny(tmp_path))
    assert data_of(tmp_path) == data_of(built)


def test_a_worker_that_crashes_hangs_or_raises_is_replaced(tmp_path):
    kinds = [("crash", 2), ("hang", 1), ("crash", 9), ("raise", 9), ("crash", 0)]
    jobs = [(how, times, tmp_path / str(i)) for i, (how, times) in enumerate(kinds)]
    with local_workers(RunSettings(workers=2, sweep_timeout=12)) as workers:
        results = dict(workers(misbehave, jobs))
    assert [len(tally.read_text()) for *_, tally in jobs] == [3, 2, 3, 3, 1]
    assert results[2] == Failure("its worker crashed")
    assert results[3] == Failure("ArithmeticError: diverged")
    assert not any(psutil.pid_exists(results[i]) for i in (0, 1, 4))


def test_an_object_that_keeps_crashing_is_set_aside_and_reported(built, tmp_path):
    victim = open_generation(built, 0)[0]
    with open_builder(tiny(tmp_path, method="ga", workers=2), Cursed(victim.voxels)) as builder:
        assert builder.advance()["set_aside"] == {victim.id: "its worker crashed"}
    kept = open_generation(tmp_path).ids
    assert len(kept) == 4
    assert victim.id not in kept
    assert (load_arrays(tmp_path / f"set_aside/{victim.id}.npz")["voxels"] == victim.voxels).all()
    assert f"{victim.id}</code>: its worker crashed" in write_report(tmp_path).read_text()


def test_a_full_disk_leaves_finished_generations_whole(built, tmp_path, monkeypatch, no_workers):
    def fsync(_):
        if (tmp_path / ".gen_0001.h5.partial").exists():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        with pytest.raises(OSError, match="No space") as caught:
            build(tiny(tmp_path))
    assert f"the disk is full, writing {tmp_path}/gen_0001.h5" in explain(caught.value)
    assert (verify(tmp_path), len(open_build(tmp_path))) == ([], 1)
    assert not list(tmp_path.rglob("*.partial"))

    with open_builder(tiny(tmp_path)) as builder:  # The journal has all of generation 1's sweeps.
        evaluator, jobs = builder.evolution.evaluator, []
        workers = evaluator.workers
        evaluator.workers = lambda f, batch: (
            jobs.append((getattr(f, "__name__", ""), len(batch))) or workers(f, batch)
        )
        builder.advance()
    assert {job for job in jobs if job[0] in ("draft", "confirm")} == {("draft", 0), ("confirm", 0)}
    assert data_of(tmp_path) == data_of(built)[:2]


def test_a_second_build_into_the_same_folder_is_refused(tmp_path):
    with open_builder(tiny(tmp_path, method="ga")):
        second = run("hardgrasp", "build", *tiny_flags(tmp_path, method="ga"))
    assert (second.returncode, second.stderr) == (
        2,
        f"hardgrasp: another build is running in {tmp_path}\n",
    )


def test_a_cluster_that_loses_a_node_gives_the_same_data(built, tmp_path):
    address, out = f"tcp://127.0.0.1:{free_port()}", tmp_path / "build"
    local = ("--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    node = ("worker", address, "--host", "127.0.0.1", "--nthreads", 1, *local)
    (elsewhere := tmp_path / "node").mkdir()
    with (
        running("dask", "scheduler", "--host", address, *local, cwd=elsewhere, **QUIET),
        running("dask", *node, cwd=elsewhere, **QUIET),
        running("dask", *node, "--no-nanny", "--name", "doomed", cwd=elsewhere, **QUIET) as doomed,
        running(
            "hardgrasp", "build", "--no-prefect", *tiny_flags(out, scheduler=address, generations=1)
        ) as job,
    ):
        wait_for(
            lambda: any("popen_loky_posix" in " ".join(p.cmdline()) for p in doomed.children())
        )
        orphans = doomed.children(recursive=True)
        for orphan in orphans:
            orphan.suspend()  # So that the node is lost in the middle of a job.
        with distributed.Client(address, set_as_default=False) as client:
            wait_for(lambda: any(client.processing(["doomed"]).values()))
        doomed.kill()
        for orphan in orphans:
            orphan.resume()
        assert job.poll() is None
        assert job.wait(120) == 0
        wait_for(lambda: not alive(orphans), 10)
    assert data_of(out) == data_of(built)[:2]
    assert not list(elsewhere.iterdir())


def test_a_node_that_joins_late_with_other_versions_is_refused(monkeypatch):
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=1, processes=False, **options) as cluster,
        cluster_workers(cluster.scheduler_address, 60) as workers,
    ):
        answers = iter([{"pybullet": "3.2.7"}, {"pybullet": "3.2.5"}])  # Ours, and then the node's.
        monkeypatch.setattr("hardgrasp.pipeline.runtime.workers.versions", lambda: next(answers))
        with pytest.raises(BuildError, match=r"tcp://127.* must have .*3\.2\.7.* gave .*3\.2\.5"):
            list(workers(abs, [-1]))


def test_an_absent_scheduler_is_named(monkeypatch):
    monkeypatch.setattr("hardgrasp.pipeline.runtime.workers.SCHEDULER_WAIT_SECONDS", 0.5)
    address = f"tcp://127.0.0.1:{free_port()}"
    with pytest.raises(BuildError, match=f"scheduler at {address}"), cluster_workers(address, 1):
        pass
