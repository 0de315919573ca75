import json
import os
import re
import subprocess
import sys
from pathlib import Path
from urllib.error import HTTPError, URLError
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest
import trustme
import yaml

import aspectual
from tests.support import COMMAND, ROOT, find_free_port, find_tool, generate_sentences, wait_until

DOCKER = ROOT / "docker"


def get_output(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def call_grpcurl(server, text):
    body = json.dumps({"passages": [{"text": text}]})
    method = "aspectual.v1.AspectualService/Extract"
    return json.loads(
        get_output(find_tool("grpcurl"), "-plaintext", "-d", body, server.address, method)
    )


def test_proto_is_lint_free_and_the_stubs_match_it(tmp_path):
    get_output("make", "stubs", f"STUBS={tmp_path}")
    stubs = [path.relative_to(tmp_path) for path in tmp_path.rglob("*.py*")]
    assert len(stubs) == 3
    assert all(
        (tmp_path / stub).read_text() == (ROOT / "client" / stub).read_text() for stub in stubs
    )
    assert get_output(find_tool("buf"), "lint", "proto") == ""


def test_grpcurl_calls_through_reflection(server):
    (result,) = call_grpcurl(server, "I started reading a book.")["results"]
    assert result["sentences"][0]["candidates"][0]["premise"] == "I started a book."


def test_prometheus_answers_every_query_of_the_dashboard(server, tmp_path):
    config = yaml.safe_load((DOCKER / "prometheus.yaml").read_text())
    config["global"]["scrape_interval"] = "500ms"
    config["rule_files"] = [str(DOCKER / name) for name in config["rule_files"]]
    config["scrape_configs"][0]["static_configs"][0]["targets"] = [
        f"127.0.0.1:{server.metrics_port}"
    ]
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
    panels = json.loads((DOCKER / "grafana" / "dashboard.json").read_text())["panels"]
    unanswered = {target["expr"] for panel in panels for target in panel["targets"]}
    address, traffic = f"127.0.0.1:{find_free_port()}", iter(generate_sentences(2000, "prometheus"))

    def is_answered(query):
        try:
            with urlopen(f"http://{address}/api/v1/query?{urlencode({'query': query})}") as page:
                series = json.load(page)["data"]["result"]
        except URLError:
            return False
        return series and all(entry["value"][1] != "NaN" for entry in series)

    def are_all_answered():
        call_grpcurl(server, next(traffic))
        unanswered.difference_update(list(filter(is_answered, unanswered)))
        return not unanswered

    with subprocess.Popen(
        [find_tool("prometheus"), f"--web.listen-address={address}"], cwd=tmp_path
    ) as prometheus:
        try:
            assert wait_until(are_all_answered)
        finally:
            prometheus.terminate()


def test_alerts():
    assert "SUCCESS" in get_output(
        find_tool("promtool"), "test", "rules", Path(__file__).with_name("alerts.test.yaml")
    )


def test_compose_publishes_on_loopback_alone():
    secrets = {**os.environ, "ASPECTUAL_TOKEN": "a", "GRAFANA_PASSWORD": "b"}
    command = [
        find_tool("docker-compose"),
        "-f",
        DOCKER / "compose.yaml",
        "--profile=gpu",
        "config",
    ]
    services = yaml.safe_load(get_output(*command, env=secrets))["services"].values()
    assert {port["host_ip"] for service in services for port in service.get("ports", [])} == {
        "127.0.0.1"
    }
    mounts = [
        mount for service in services for mount in service["volumes"] if mount["type"] == "bind"
    ]
    assert all(Path(mount["source"]).is_file() for mount in mounts)


def test_images_health_check_passes_on_a_real_server(server):
    check = re.search(
        r"HEALTHCHECK .*?CMD (\[.*?\"\])\n", (DOCKER / "Dockerfile").read_text(), re.S
    )[1]
    _, *arguments = json.loads(check.replace("\\\n", ""))
    assert (
        get_output(
            sys.executable, *arguments, env={"ASPECTUAL_METRICS_PORT": str(server.metrics_port)}
        )
        == ""
    )


def test_pod_of_the_manifest_passes_its_probes_and_takes_its_token_over_tls(tmp_path):
    deployment, _ = yaml.safe_load_all((DOCKER / "kubernetes.yaml").read_text())
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    (mount,) = [entry["mountPath"] for entry in container["volumeMounts"] if entry["name"] == "tls"]
    variables = {
        entry["name"]: entry.get("value", "secret").replace(f"{mount}/", f"{tmp_path}/")
        for entry in container["env"]
    }
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    pair = authority.issue_cert("localhost")
    pair.cert_chain_pems[0].write_to_path(tmp_path / "tls.crt")
    pair.private_key_pem.write_to_path(tmp_path / "tls.key")
    port, metrics_port = find_free_port(), find_free_port()
    (path,) = {probe["httpGet"]["path"] for name, probe in container.items() if "Probe" in name}
    answers = set()

    def is_ready():
        assert pod.poll() is None
        try:
            with urlopen(f"http://127.0.0.1:{metrics_port}{path}") as page:
                answers.add(page.status)
        except HTTPError as error:
            answers.add(error.code)
        except URLError:
            pass
        return 200 in answers

    on_loopback = [f"--port={port}", "--metrics-host=127.0.0.1", f"--metrics-port={metrics_port}"]
    command = [*COMMAND, "serve", "--device=cpu", *on_loopback]
    with subprocess.Popen(command, env={**os.environ, **variables}) as pod:
        try:
            wait_until(is_ready, seconds=300)
            credentials = aspectual.Credentials(token="secret", tls_ca=tmp_path / "ca.pem")
            with aspectual.connect(f"localhost:{port}", credentials=credentials) as client:
                assert len(list(client.extract("I began the book."))) == 1
        finally:
            pod.terminate()
    assert answers == {503, 200}


@pytest.mark.parametrize("python", [sys.executable, "3.15"], ids=["own", "3.15"])
def test_thin_install_from_a_wheel(server, tmp_path, python):
    uv, binaries = Path(sys.executable).with_name("uv"), tmp_path / "env" / "bin"
    get_output(uv, "build", "--wheel", "--python", sys.executable, "-o", tmp_path)
    get_output(uv, "venv", "--python", python, binaries.parent)
    get_output(uv, "pip", "install", "--python", binaries / "python", *tmp_path.glob("*.whl"))
    assert not re.search(
        "spacy|torch|cupy", get_output(uv, "pip", "list", "--python", binaries / "python")
    )
    extract = [binaries / "aspectual", "extract", ROOT / "examples", "-o", tmp_path / "out.jsonl"]
    alone = subprocess.run(extract, capture_output=True, text=True)
    assert (alone.returncode, alone.stderr.count("\n")) == (1, 1)
    assert "the 'server' extra" in alone.stderr
    assert "Wrote 9 candidates" in get_output(*extract, "--server", server.address)
