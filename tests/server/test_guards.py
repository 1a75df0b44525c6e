"""The guards, the replies to failures, and the socket, around a small application."""

import asyncio
import subprocess
import sys
import threading

import httpx
import pytest
from fastapi import Request

from vecinos import VecinosError
from vecinos.server import guards, running
from vecinos.server.replies import new_app


@pytest.fixture
def app():
    app = new_app()
    app.state.go = asyncio.Event()

    @app.post("/size")
    async def size(request: Request):
        return len(await request.body())

    @app.post("/typed")
    async def typed(numbers: list[int]):
        return sum(numbers)

    @app.get("/wait")
    async def wait():
        await app.state.go.wait()

    @app.get("/fail/{how}")
    def fail(how: str, cell: str):
        raise {"input": VecinosError, "bug": KeyError, "memory": MemoryError}[how](cell)

    return app


def client_of(app):
    return httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://127.0.0.1:8000")


def ask(app, path="/size", method="POST", **request):
    return asyncio.run(client_of(app).request(method, path, **request))


def outcome(reply):
    return reply.json()["kind"] if reply.is_error else reply.status_code


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ({}, 200),
        ({"host": "LocalHost"}, 200),
        ({"host": "[::1]:80", "origin": "http://[::1]:80"}, 200),
        ({"origin": "http://127.0.0.1:8000"}, 200),
        ({"host": "other.example"}, "wrong_host"),
        ({"host": "localhost.other.example:8000"}, "wrong_host"),
        ({"host": "other.example@localhost"}, "wrong_host"),
        ({"host": ""}, "wrong_host"),
        ({"origin": "http://127.0.0.1:8001"}, "wrong_origin"),
        ({"origin": "null"}, "wrong_origin"),
    ],
)
def test_host_and_origin(app, headers, expected):
    assert outcome(ask(guards.CheckSite(app), headers=headers)) == expected


def test_token(app):
    guarded = guards.RequireToken(app, "right", open_paths={"/typed"})
    for wrong in (b"", b"Bearer", b"Bearer righ", b"Bearer rightt", b"Basic right", b"Bearer \xf1"):
        assert outcome(ask(guarded, headers={"authorization": wrong})) == "wrong_token"
    assert outcome(ask(guarded, headers={"authorization": "bearer right"})) == 200
    assert ask(guarded, "/typed", json=[1, 2]).json() == 3
    assert "right" not in repr(guarded)


def test_secret(app):
    guarded = guards.RequireSecret(app, "right")
    for wrong in ("/", "/size", "/righ/size", "/rightt/size", "/ñ/size"):
        assert outcome(ask(guarded, wrong)) == "wrong_secret"
    assert outcome(ask(guarded, "/right/size")) == 200
    assert ask(guarded, "/right", "GET").headers["location"] == "/right/"


@pytest.mark.parametrize("path", ["/size", "/typed"])
@pytest.mark.parametrize(("size", "expected"), [(10, 200), (11, "too_large")])
def test_body_is_limited_with_and_without_a_length(app, path, size, expected):
    body = b"[1]".ljust(size)

    async def chunks():
        for byte in body:
            yield bytes([byte])

    for content in (body, chunks()):
        headers = {"content-type": "application/json"}
        reply = ask(guards.LimitBody(app, 10), path, content=content, headers=headers)
        assert outcome(reply) == expected


def test_a_stalled_body_is_refused(app):
    async def chunks():
        yield b"1"
        await asyncio.Event().wait()

    assert outcome(ask(guards.LimitBody(app, 10, 0.01), content=chunks())) == "stalled"


def test_a_full_queue_refuses_and_then_empties(app):
    async def crowd():
        client = client_of(guards.LimitQueue(app, 2, open_paths={"/size"}))
        waiting = [asyncio.create_task(client.get("/wait")) for _ in range(3)]
        assert outcome(await next(asyncio.as_completed(waiting))) == "busy"
        assert outcome(await client.post("/size")) == 200
        app.state.go.set()
        replies = [*await asyncio.gather(*waiting), await client.get("/wait")]
        assert sorted(reply.status_code for reply in replies) == [200, 200, 200, 503]

    asyncio.run(crowd())


def test_every_failure_is_json_and_logs_no_cell(app, caplog):
    reply = ask(app, "/fail/input?cell=Ana", "GET")
    assert (reply.status_code, reply.json()) == (422, {"error": "Ana", "kind": "invalid_input"})
    reply = ask(app, "/fail/bug?cell=Ana", "GET")
    assert outcome(reply) == "internal_error"
    assert "KeyError" in caplog.text and "Ana" not in caplog.text + reply.text
    assert outcome(ask(app, "/fail/memory?cell=Ana", "GET")) == "out_of_memory"
    assert outcome(ask(app, "/docs", "GET")) == "not_found"
    assert outcome(ask(app, "/size", "GET")) == "wrong_method"
    assert outcome(ask(app, "/typed", json=["a"])) == "bad_request"


def test_a_server_answers_on_a_free_port_and_frees_it(app):
    listener = running.listen()
    address, port = running.address_of(listener), listener.getsockname()[1]
    with pytest.raises(VecinosError, match=f"port {port} is in use"):
        running.listen(port=port)
    server = running.Server(guards.LimitBody(app, 10), listener)
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        with httpx.Client(base_url=address, trust_env=False) as client:
            assert outcome(client.post("/size", content=iter([b"x" * 10**6] * 5))) == "too_large"
            assert client.post("/size", content=b"abc").json() == 3
    finally:
        server.stop()
        thread.join()
    running.listen(port=port).close()


def test_only_loopback_addresses_count_as_loopback():
    assert all(map(running.is_loopback, ["127.0.0.1", "127.8.8.8", "::1", "localhost"]))
    assert not any(map(running.is_loopback, ["0.0.0.0", "::", "", "10.0.0.1", "localhost.example"]))


def test_a_missing_extra_is_named():
    code = "import sys; sys.modules['uvicorn'] = None; import vecinos.server.guards"
    said = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert "uvicorn is not installed" in said and "[app]" in said
