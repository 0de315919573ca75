import gzip
import os
import subprocess
import sys
from contextlib import suppress
from types import SimpleNamespace

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

import aspectual
from aspectual.corpus.discovery import find_files
from aspectual.corpus.options import ReadOptions
from aspectual.corpus.shards import Position, iter_shards
from aspectual.errors import InputError, ServerError
from aspectual.rpc import ray_cluster
from aspectual.rpc.ray_cluster import get_engine_resources, split_into_file_groups
from aspectual.system import count_usable_cpus
from tests.rpc.ray_head import run_ray_head
from tests.support import COMMAND, generate_sentences, run_cli, wait_until

FILLER = "\n\n" + "Nothing to see here. " * 700 + "\n\n"


@pytest.fixture(scope="module")
def head():
    with run_ray_head() as process:
        yield process


@pytest.fixture
def mock_ray(monkeypatch, tmp_path):
    """A `ray` module whose `init` records the environment, and fails."""

    def init(address, **_):
        module.environments.append(dict(os.environ))
        raise ValueError("Version mismatch: the cluster runs Ray 2.60")

    module = SimpleNamespace(init=init, is_initialized=lambda: False, environments=[])
    monkeypatch.setitem(sys.modules, "ray", module)
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("RAY_", "UV_"))
    }
    monkeypatch.setattr(os, "environ", environment)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.txt").write_text("I began it.")
    return module


def wait_for_process(head, driver, command_fragment):
    def find_process():
        assert driver.poll() is None
        for process in psutil.Process(head.pid).children(recursive=True):
            with suppress(psutil.Error):
                if command_fragment in " ".join(process.cmdline()):
                    return process
        return None

    return wait_until(find_process, 180)


def test_readers_open_the_files_and_survive_being_killed(head, scripted, tmp_path):
    sentences = generate_sentences(1200, "ray")
    (tmp_path / "a.txt.gz").write_bytes(gzip.compress(FILLER.join(sentences[:1100]).encode()))
    (tmp_path / "b.txt").write_text(FILLER.join(sentences[1100:]))
    arguments = ["extract", "a.txt.gz", "b.txt", "--server", scripted.address, "-o"]
    is_blocked = True
    scripted.during = lambda *_: wait_until(lambda: not is_blocked, 300)

    command = [*COMMAND, *arguments, "ray", "--ray", head.address]
    with subprocess.Popen(command, cwd=tmp_path, env=head.environment) as driver:
        try:
            reader = wait_for_process(head, driver, "ray::FileReader")
            wait_until(lambda: "a.txt.gz" in str(reader.open_files()))
            assert "a.txt.gz" not in str(psutil.Process(driver.pid).open_files())
            reader.kill()
        finally:
            is_blocked = False
    assert driver.returncode == 0
    run_cli(*arguments, "one", cwd=tmp_path)
    for suffix in ("", ".manifest.json"):
        assert (tmp_path / f"ray{suffix}").read_bytes() == (tmp_path / f"one{suffix}").read_bytes()
    assert len((tmp_path / "ray").read_bytes().splitlines()) == 1200


def test_engines_get_their_cpus_and_survive_a_killed_worker(head, server, tmp_path):
    text = FILLER.join(generate_sentences(160, "engines"))
    (tmp_path / "a.txt").write_text(text)
    command = [*COMMAND, "extract", "-", "-o", "ray.jsonl", "--ray", head.address]
    with (
        (tmp_path / "a.txt").open() as piped,  # which only the driver can read
        subprocess.Popen(command, cwd=tmp_path, stdin=piped, env=head.environment) as driver,
    ):
        engine = wait_for_process(head, driver, "--supervised")
        assert f"--threads={count_usable_cpus()}" in engine.cmdline()
        wait_for_process(head, driver, "ray::extract_shards").kill()
    assert driver.returncode == 0
    run_cli("extract", "-", "-o", "one.jsonl", "--server", server.address, cwd=tmp_path, input=text)
    assert (tmp_path / "ray.jsonl").read_bytes() == (tmp_path / "one.jsonl").read_bytes()
    assert len((tmp_path / "ray.jsonl").read_bytes().splitlines()) == 160


@pytest.mark.parametrize("address", ["local", "auto"])
def test_local_address_never_starts_a_cluster(mock_ray, scripted, address):
    os.environ["RAY_ADDRESS"] = "local"
    result = aspectual.extract("a.txt", "o.jsonl", ray=address, server=scripted.address)
    assert (result.counts.candidates, mock_ray.environments) == (1, [])


def test_failure_to_join_reports_its_cause_with_upload_and_statistics_off(mock_ray):
    with pytest.raises(ServerError, match="Version mismatch: the cluster runs"):
        aspectual.extract("a.txt", "o.jsonl", ray="auto")
    (environment,) = mock_ray.environments
    assert environment["RAY_ENABLE_UV_RUN_RUNTIME_ENV"] == "0"
    assert environment["RAY_USAGE_STATS_ENABLED"] == "0"


def test_ray_imported_earlier_under_uv_is_rejected(mock_ray):
    os.environ["UV_RUN_RECURSION_DEPTH"] = "1"
    with pytest.raises(InputError, match="upload the working directory"):
        aspectual.extract("a.txt", "o.jsonl", ray="auto")
    assert not mock_ray.environments


def test_each_gpu_gets_an_equal_number_of_cpus():
    assert get_engine_resources([{"CPU": 224, "GPU": 8}, {"CPU": 4}]) == {
        "num_gpus": 1,
        "num_cpus": 28,
    }
    assert get_engine_resources([{"CPU": 16}, {"CPU": 8}]) == {"num_cpus": 8}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    directory = tmp_path_factory.mktemp("groups")
    for name, repeats in (("a", 1), ("b", 0), ("c", 100), ("d", 1)):
        (directory / f"{name}.txt").write_text(FILLER * repeats)
    return find_files([directory])


@given(st.builds(Position, st.integers(0, 3), st.integers(0, 2), st.sampled_from([0, 5])))
def test_file_groups_resume_where_a_single_reader_would(files, start):
    options = ReadOptions()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ray_cluster, "_FILE_GROUP_BYTES", 1)
        groups = list(split_into_file_groups(files, start))
    expected = [shard.position for shard in iter_shards(files, options, start)]
    batches = [batch for group in groups for batch in group.iter_batches(options, 1)]
    assert [shard.position for batch in batches for shard in batch] == expected
