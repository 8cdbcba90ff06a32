"""REST routes for the user's datasets: the list, and with `--allow-writes` uploads and jobs."""

from dataclasses import dataclass
from typing import Annotated

import anyio
import msgspec
from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from kg_api.dependencies import City, ServedStore, reject_as_of
from kg_api.middleware.write_access import WriteRoute
from kg_core.errors import NotFoundError
from kg_services.dataset_catalogue import DatasetEntry, list_datasets
from kg_services.jobs import Job
from kg_services.uploads.files import DeclaredFile
from kg_services.uploads.options import DatasetOptions
from kg_services.uploads.workspace import UploadWorkspace

router = APIRouter(prefix="/v1", tags=["Datasets"], dependencies=[Depends(reject_as_of)])
_write_router = APIRouter(route_class=WriteRoute)


@dataclass(frozen=True)
class DatasetList:
    datasets: list[DatasetEntry]
    allow_writes: bool


class UploadFile(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str = Field(min_length=1, max_length=255, description="Its suffix selects the format.")
    size: int = Field(ge=0, le=1 << 60, description="In bytes.")


class UploadRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    files: list[UploadFile] = Field(max_length=20, description="One file, and any sidecar files.")


@dataclass(frozen=True)
class CreatedUpload:
    """`name` is that of the main file."""

    id: str
    name: str


async def _get_workspace(request: Request) -> UploadWorkspace:
    workspace: UploadWorkspace = request.app.state.workspace
    return workspace


def _find_city(store: ServedStore, city: City) -> str:
    return store.get_snapshot().find_city(city, exact=True)


Workspace = Annotated[UploadWorkspace, Depends(_get_workspace)]
CityId = Annotated[str, Depends(_find_city)]


@router.get("/cities/{city}/datasets", name="datasets")
def get_datasets(request: Request, store: ServedStore, city: City) -> DatasetList:
    """The city's store lists and region data, and whether this server can change them."""
    return DatasetList(list_datasets(store, city), request.app.state.workspace is not None)


@_write_router.post("/uploads", name="create_upload", status_code=201)
def create_upload(workspace: Workspace, body: UploadRequest) -> CreatedUpload:
    """Declare the files. One that is too large is refused here, before its content is sent."""
    upload = workspace.create_upload([DeclaredFile(file.name, file.size) for file in body.files])
    return CreatedUpload(upload.id, upload.name)


@_write_router.put(
    "/uploads/{upload_id}/files/{index}",
    name="put_upload_file",
    status_code=204,
    openapi_extra={"requestBody": {"content": {"application/octet-stream": {}}}},
)
async def put_upload_file(
    request: Request, workspace: Workspace, upload_id: str, index: int
) -> None:
    """Send the content of a declared file. `index` counts from 0."""
    with workspace.uploads.get_upload(upload_id).open_file(index) as write_chunk:
        async for chunk in request.stream():
            await anyio.to_thread.run_sync(write_chunk, chunk)


@_write_router.delete("/uploads/{upload_id}", name="delete_upload", status_code=204)
def delete_upload(workspace: Workspace, upload_id: str) -> None:
    """Cancel an upload, and delete its files."""
    workspace.delete_upload(workspace.uploads.get_upload(upload_id).id)


@_write_router.get(
    "/uploads/{upload_id}/matches",
    name="upload_matches",
    response_class=Response,
    responses={200: {"content": {"text/csv": {}}}},
)
def get_upload_matches(workspace: Workspace, upload_id: str) -> Response:
    """Each row's outcome in the latest dry run of a store list."""
    if (text := workspace.uploads.get_upload(upload_id).read_matches()) is None:
        raise NotFoundError("The upload has no matches yet. Start a dry run as a store list.")
    # Excel needs the byte order mark to decode the file as UTF-8.
    return Response("\ufeff" + text, media_type="text/csv")


@_write_router.post("/cities/{city}/datasets", name="add_dataset", status_code=202)
def add_dataset(
    workspace: Workspace,
    city_id: CityId,
    options: DatasetOptions,
    dry_run: Annotated[bool, Query(description="Preview and review, and change nothing.")] = False,
) -> Job:
    """Start a job that adds an upload as a dataset."""
    return (workspace.submit_dry_run if dry_run else workspace.submit_commit)(city_id, options)


@_write_router.delete("/cities/{city}/datasets", name="remove_dataset", status_code=202)
def remove_dataset(workspace: Workspace, city_id: CityId, name: str) -> Job:
    """Start a job that removes the dataset with exactly this name."""
    return workspace.submit_removal(city_id, name)


@_write_router.get("/jobs/{job_id}", name="job", response_model=Job)
def get_job(workspace: Workspace, job_id: str) -> Response:
    """A job's progress, and at its end its result or its error."""
    content = msgspec.json.encode(workspace.jobs.get_job(job_id))
    return Response(content, media_type="application/json")


router.include_router(_write_router)
