import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from aspectual.errors import ModelError
from aspectual_server.models import cache, hub
from aspectual_server.models.conversion import get_conversion


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("ASPECTUAL_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def weights(tmp_path):
    (tmp_path / "weights").write_bytes(b"1 2 3")
    return tmp_path / "weights"


def copy_weights(model, target, *, runtime):
    shutil.copyfile(model, target / f"network.{runtime}")


def exit_process(model, target, *, runtime):
    os._exit(1)


def raise_error(model, target, *, runtime):
    raise ValueError("header too small")


def convert(weights, converter="copy_weights"):
    return get_conversion(
        "parser", weights, converter=f"{__name__}:{converter}", device="cpu", key=[weights, 1]
    )


def test_interrupted_build_is_redone_and_concurrent_callers_build_once():
    def interrupted(directory):
        (directory / "half").touch()
        raise KeyboardInterrupt

    def build(directory):
        builds.append(directory)
        time.sleep(0.1)
        (directory / "whole").touch()

    builds = []
    with pytest.raises(KeyboardInterrupt):
        cache.get_or_build_directory("model", interrupted)
    with ThreadPoolExecutor() as threads:
        (directory,) = set(threads.map(cache.get_or_build_directory, ["model"] * 3, [build] * 3))
    assert len(builds) == 1
    assert (directory / "whole").exists() and not (directory / "half").exists()


def test_copied_cache_is_used_and_changed_weights_are_not(weights, root, tmp_path, monkeypatch):
    name = convert(weights).name
    copy = shutil.copytree(root, tmp_path / "copy", copy_function=shutil.copyfile)
    moved = shutil.copyfile(weights, tmp_path / "moved")
    monkeypatch.setenv("ASPECTUAL_CACHE_DIR", str(copy))
    assert convert(moved, "exit_process") == copy / name

    moved.write_bytes(b"1 2 3 4")
    assert (convert(moved) / "network.onnx").read_bytes() == b"1 2 3 4"


def test_weights_are_read_once(weights, monkeypatch):
    first = cache.compute_digest(weights)
    monkeypatch.delattr(cache.hashlib, "file_digest")
    assert cache.compute_digest(weights) == first


@pytest.mark.parametrize("name", ["lookups/table", "sizes.json"])
def test_truncated_file_is_named_with_its_directory_and_the_hint(name):
    def build(directory):
        (directory / "lookups").mkdir()
        (directory / "lookups" / "table").write_bytes(b"1 2 3")

    directory = cache.get_or_build_directory("model", build)
    os.truncate(directory / name, 2)
    with pytest.raises(ModelError, match=f"{name} .* delete it") as raised:
        cache.get_or_build_directory("model", build)
    assert str(directory) in str(raised.value)


@pytest.mark.parametrize(
    ("converter", "hint"),
    [("exit_process", "3 GB of memory"), ("raise_error", r"weights \(header too small\).*delete")],
)
def test_failed_conversion_names_its_cause_and_leaves_nothing(weights, root, converter, hint):
    with pytest.raises(ModelError, match=hint):
        convert(weights, converter)
    assert not [path for path in root.glob("parser-*") if path.is_dir()]


def test_default_ranker_is_one_revision_and_any_other_can_be_named(weights):
    _, revision = hub.get_conversion_key("FacebookAI/roberta-base", [])
    snapshot = hub.download_model("FacebookAI/roberta-base", ["config.json"])
    assert snapshot.name == revision != "main"
    assert hub.get_local_directory("FacebookAI/roberta-base") in snapshot.parents
    assert hub.get_conversion_key("lab/model@v2", []) == ["lab/model", "v2"]
    assert hub.get_conversion_key(str(weights.parent), ["weights", "absent"]) == [weights]
