import pytest

import aspectual
from aspectual.errors import ModelError
from aspectual_server.models import spacy_download


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ASPECTUAL_CACHE_DIR", str(tmp_path))


def test_download_that_fails_its_checksum_is_not_kept(empty_cache, tmp_path, monkeypatch):
    async def fetch(_, archive):
        archive.write_bytes(b"tampered")
        return bytes(32)

    monkeypatch.setattr(spacy_download, "_download_package", fetch)
    with pytest.raises(ModelError, match="checksum"):
        spacy_download.find_model("en_core_web_sm")
    assert not (tmp_path / "en_core_web_sm-3.8.0").exists()


def test_real_download_then_works_as_a_directory_and_as_a_package(empty_cache, monkeypatch):
    directory = spacy_download.find_model("en_core_web_sm")
    with aspectual.connect(model=str(directory), device="cpu") as client:
        assert (client.info().engine, client.info().model) == ("stock", "en_core_web_sm")
        assert [c.premise for c in client.extract("I began reading a book.")] == ["I began a book."]
    (directory / "__init__.py").touch()
    directory.rename(package := directory.with_name("my_pipeline"))
    monkeypatch.syspath_prepend(package.parent)
    assert spacy_download.find_model("my_pipeline") == package


def test_unknown_model():
    with pytest.raises(aspectual.AspectualError, match="not a directory or an installed package"):
        aspectual.connect(model="no_such_model")
