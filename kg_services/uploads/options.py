"""How an upload is read and added. The fields are the options of `sitekg add`."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from kg_store.manifest import DatasetKind

Text = Annotated[str, Field(max_length=10_000)]


class DatasetOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    upload: Text = Field(description="The id of the upload to read.")
    kind: DatasetKind
    name: Text | None = Field(None, description="The dataset's identity. Default: the file's name.")
    replace: bool = Field(False, description="Whether it may replace the dataset of that name.")
    columns: dict[Text, Text] = Field({}, description="A header for each role, as in `--column`.")
    sheet: Text | None = None
    crs: Text | None = None
    encoding: Text | None = None

    brand: Text | None = None
    category: Text | None = None
    complete: bool = False
    match_radius: float | None = Field(None, description="In metres.")

    geometry: Text | None = Field(None, description="The id of an upload with the rows' outlines.")
    measures: dict[Text, Literal["count", "mean"]] | None = Field(
        None, description="The only columns to add, with their kinds. Default: those detected."
    )
    decimal: Text | None = None
