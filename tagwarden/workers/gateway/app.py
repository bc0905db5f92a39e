"""The gateway's routes, and the server that serves them."""

import importlib
import importlib.util

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse

from tagwarden import __version__
from tagwarden.pipeline.domain.errors import Forbidden, NotFound, Outage, TagwardenError, WrongState
from tagwarden.pipeline.services.context import Pipeline
from tagwarden.workers.gateway.intake import Intake
from tagwarden.workers.gateway.limits import BodyLimit
from tagwarden.workers.gateway.server import listen, serve_http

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
    app.add_middleware(Intake)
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
    await serve_http(create_app(pipeline), listen(pipeline.settings.listen))


async def _refuse(_: Request, error: TagwardenError) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, status_of(error))
