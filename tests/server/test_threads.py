"""Where a request runs. The clock is a made-up one, so that nothing here depends on speed."""

import asyncio
import threading
from types import SimpleNamespace

import httpx
from starlette.responses import Response

from vecinos.server import guards, threads


def test_only_a_row_after_a_quick_row_runs_in_the_event_loop(monkeypatch):
    now, chooser = [0.0], threads.RequestThreads()
    monkeypatch.setattr(threads, "time", SimpleNamespace(thread_time=lambda: now[0]))

    def runs_in_the_loop(seconds, is_one_row=True):
        def work():
            now[0] += seconds
            return threading.current_thread()

        return asyncio.run(chooser.run(work, is_one_row)) is threading.current_thread()

    assert [runs_in_the_loop(one) for one in (0, 0, 1, 1, 0, 0)] == [0, 1, 1, 0, 0, 1]
    assert not runs_in_the_loop(1, is_one_row=False)
    assert runs_in_the_loop(0)
    chooser.close()


def test_quick_rows_still_count_in_the_queue(monkeypatch):
    monkeypatch.setattr(threads, "time", SimpleNamespace(thread_time=float))
    chooser = threads.RequestThreads()

    async def app(scope, receive, send):
        await (await chooser.run(Response, is_one_row=True))(scope, receive, send)

    async def statuses():
        transport = httpx.ASGITransport(guards.LimitQueue(app, 2))
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
            await client.get("/")
            replies = await asyncio.gather(*(client.get("/") for _ in range(3)))
        return sorted(reply.status_code for reply in replies)

    assert asyncio.run(statuses()) == [200, 200, 503]
    chooser.close()
