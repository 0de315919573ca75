import pytest
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, PlainTextResponse
from starlette.routing import Route
from starlette.testclient import TestClient

from aspectual.errors import InputError, InvalidParameterError, OutputError
from aspectual.web.app import MAX_FORM_BYTES, create_app, read_form
from aspectual.web.server import get_origin, open_listener

ERRORS = {
    "input": InputError("bad input"),
    "output": OutputError("disk full"),
    "forbidden": HTTPException(403, "wrong token"),
}


@pytest.fixture
def http_client():
    async def echo_form(request):
        return JSONResponse(await read_form(request))

    async def raise_error(request):
        raise ERRORS[request.path_params["name"]]

    def render_error(request, status_code, message):
        return PlainTextResponse(message, status_code)

    routes = [Route("/", echo_form, methods=["POST"]), Route("/error/{name}", raise_error)]
    return TestClient(create_app(routes, "aspectual.studies", render_error))


@pytest.mark.parametrize(
    ("path", "status_code", "message"),
    [
        ("/error/input", 400, "bad input"),
        ("/error/output", 500, "disk full"),
        ("/error/forbidden", 403, "wrong token"),
        ("/missing", 404, "There is no such page"),
    ],
)
def test_error_response_has_status_and_security_headers(http_client, path, status_code, message):
    response = http_client.get(path)
    assert response.status_code == status_code
    assert message in response.text
    assert response.headers["Cache-Control"] == "no-store"
    assert "default-src 'none'" in response.headers["Content-Security-Policy"]


def test_static_files_are_cacheable(http_client):
    assert "max-age" in http_client.get("/static/study.css").headers["Cache-Control"]


def test_form_size_is_limited(http_client):
    assert http_client.post("/", data={"verb": "é"}).json() == {"verb": "é"}
    assert http_client.post("/", data={"verb": "x" * MAX_FORM_BYTES}).status_code == 413


def test_listener_rejects_port_in_use():
    with open_listener("127.0.0.1", 0) as listener:
        port = listener.getsockname()[1]
        assert get_origin(listener) == f"http://127.0.0.1:{port}"
        with pytest.raises(InvalidParameterError, match=f"port is {port}"):
            open_listener("127.0.0.1", port)
