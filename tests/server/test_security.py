import os
import subprocess
import sys

import grpc
import pytest
import trustme
from grpc_health.v1 import health_pb2, health_pb2_grpc

import aspectual
from aspectual import Credentials
from aspectual.errors import InputError, ServerError
from aspectual.v1 import aspectual_pb2 as pb
from aspectual.v1.aspectual_pb2_grpc import AspectualServiceStub
from tests.support import EXAMPLE, run_cli, start_server


def test_onnxruntimes_telemetry_is_off_before_it_can_be_imported():
    script = (
        "import os, sys, aspectual_server;"
        " print(os.environ['ORT_DISABLE_TELEMETRY'], 'onnxruntime' in sys.modules)"
    )
    unset = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    assert subprocess.check_output([sys.executable, "-c", script], env=unset) == b"1 False\n"


def test_public_address_needs_a_guard():
    result = run_cli("serve", "--host", "0.0.0.0", "--port", "0", timeout=60)
    assert result.returncode == 1
    assert "--open-to-anyone" in result.stderr


def test_token_does_not_leave_the_machine_in_clear_text(monkeypatch):
    monkeypatch.setattr("socket.getaddrinfo", lambda *_: pytest.fail("it went on to connect"))
    with pytest.raises(InputError, match="clear text"):
        aspectual.connect("gpu.invalid:1", credentials=Credentials(token="secret"))


def test_token_guards_all_but_health(tmp_path, monkeypatch):
    (token := tmp_path / "token").write_text("secret\n")
    with start_server(f"--token-file={token}") as server:
        for wrong in (None, "guess"):
            with pytest.raises(ServerError, match="needs its token"):
                aspectual.connect(server.address, credentials=Credentials(token=wrong))
        with grpc.insecure_channel(server.address) as channel:
            health = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
            assert health.status == health.SERVING
            stub = AspectualServiceStub(channel)
            assert (
                stub.Extract.future(pb.ExtractRequest()).code() == grpc.StatusCode.UNAUTHENTICATED
            )
            assert stub.ExtractStream(iter([])).code() == grpc.StatusCode.UNAUTHENTICATED
        monkeypatch.setenv("ASPECTUAL_TOKEN", "secret")
        with aspectual.connect(server.address) as client:
            assert len(list(client.extract("I began the book."))) == 1


def test_mutual_tls(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(ca := tmp_path / "ca.pem")
    pair = authority.issue_cert("localhost")
    pair.cert_chain_pems[0].write_to_path(cert := tmp_path / "cert.pem")
    pair.private_key_pem.write_to_path(key := tmp_path / "key.pem")
    identity = [f"--tls-cert={cert}", f"--tls-key={key}"]
    with start_server(*identity, f"--tls-client-ca={ca}") as server:
        address = server.address.replace("127.0.0.1", "localhost")
        for credentials in (Credentials(), Credentials(tls_ca=ca)):
            with pytest.raises(ServerError, match="cannot reach"):
                aspectual.connect(address, credentials=credentials, patience=0)
        result = run_cli(
            "extract",
            EXAMPLE,
            "-o",
            tmp_path / "o",
            "--server",
            address,
            f"--tls-ca={ca}",
            *identity,
        )
        assert "Wrote 9 candidates" in result.stdout
