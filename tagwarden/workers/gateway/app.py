"""The gateway's routes, and the server that serves them."""

import asyncio
import importlib
import importlib.util
import socket
from contextlib import nullcontext

import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse

from tagwarden import __version__
from tagwarden.pipeline.domain.errors import Forbidden, NotFound, Outage, TagwardenError, WrongState
from tagwarden.pipeline.services.context import Pipeline
from tagwarden.workers.gateway.limits import BodyLimit

_STATUS = {NotFound: 404, Forbidden: 403, WrongState: 409, Outage: 503}
_API = (
    "api.updates",
    "api.controls",
    "api.targets",
    "api.audit",
    "api.permissions",
    "api.grants",
    "api.dead_letters",
)
_OTHERS = ("probes", "metrics", "slack", "hooks")


def create_app(pipeline: Pipeline | None) -> FastAPI:
    """With no pipeline, the app can only describe itself."""
    app = FastAPI(title="Tagwarden", version=__version__, docs_url=None, redoc_url=None, openapi_url=None)
    app.state.pipeline = pipeline
    app.add_middleware(BodyLimit)
    app.exception_handler(TagwardenError)(_refuse)
    for name in (*_OTHERS, *_API):
        if importlib.util.find_spec(f"{__package__}.{name}"):
            router = importlib.import_module(f"{__package__}.{name}").router
            app.include_router(router, prefix="/api/v1" if name in _API else "")
    for name in ("console", "description"):
        if importlib.util.find_spec(f"{__package__}.{name}"):
            importlib.import_module(f"{__package__}.{name}").install(app)
    return app


def status_of(error: TagwardenError) -> int:
    return next((status for kind, status in _STATUS.items() if isinstance(error, kind)), 400)


async def run(pipeline: Pipeline) -> None:
    # No access log: some senders can only put their secret in the URL.
    config = uvicorn.Config(
        create_app(pipeline),
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=5,
    )
    server = uvicorn.Server(config)
    # The process handles signals, for all its workers.
    server.capture_signals = nullcontext  # type: ignore[assignment,method-assign]
    with _listen(pipeline.settings.listen) as listener:
        serving = asyncio.create_task(server.serve([listener]))
        try:
            await asyncio.shield(serving)
        finally:
            server.should_exit = True
            await serving


def _listen(address: str) -> socket.socket:
    host, _, port = address.rpartition(":")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host.strip("[]"), int(port)), family=family, backlog=2048)
    except OSError as error:
        raise TagwardenError(
            f"cannot listen on {address}: {error.strerror}; change the `listen` setting"
        ) from error
    # Accepted connections inherit it. Without it, each answer would wait 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


async def _refuse(_: Request, error: TagwardenError) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, status_of(error))
