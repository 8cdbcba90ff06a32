import asyncio
import threading

from fastapi import FastAPI

from kg_api.error_handlers import register_error_handlers
from kg_api.middleware.response_cache import ResponseCacheMiddleware
from kg_core.cancellation import raise_if_cancelled


def test_rest_requests_of_disconnected_clients_are_cancelled_dequeued_and_not_cached(store):
    app, started_requests, finish_event = FastAPI(), [], threading.Event()
    register_error_handlers(app)
    app.add_middleware(ResponseCacheMiddleware)

    @app.get("/v1/plan")
    def compute_plan(index: int):
        started_requests.append(index)
        while not finish_event.wait(0.001):
            raise_if_cancelled()

    async def get_status(index, disconnect_event):
        messages = []

        async def receive():
            await disconnect_event.wait()
            return {"type": "http.disconnect"}

        async def send(message):
            messages.append(message)

        scope = {"type": "http", "method": "GET", "path": "/v1/plan", "headers": []}
        scope |= {"query_string": b"index=%d" % index, "state": {"store": store}}
        await app(scope, receive, send)
        return messages[0]["status"]

    async def run_requests():
        disconnect_event = asyncio.Event()
        statuses = asyncio.gather(*(get_status(index, disconnect_event) for index in range(10)))
        try:
            async with asyncio.timeout(20):
                while len(started_requests) < 4:
                    await asyncio.sleep(0.001)
                disconnect_event.set()
                assert await statuses == [499] * 10
        finally:
            finish_event.set()
        assert sorted(started_requests) == [0, 1, 2, 3]
        assert await get_status(0, asyncio.Event()) == 200

    asyncio.run(run_requests())
