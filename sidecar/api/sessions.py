"""The method that writes a session's metadata."""

from typing import Annotated, Any

from sidecar.api.method import doc
from sidecar.api.service import Service
from sidecar.caller import Caller
from sidecar.record import Record
from sidecar.sessions import metadata


class MetadataParams(Record):
    artifacts_dir: Annotated[str, doc("A relative folder starts at the process's working directory.")]
    metadata: Annotated[dict[str, Any], doc("`sessionId`, and optionally `tags`, `build`, `launch` and `createdAt`.")]


class MetadataWritten(Record):
    path: str
    warnings: list[str]


def write_metadata(service: Service, params: MetadataParams, caller: Caller) -> MetadataWritten:
    """Atomically write `<artifactsDir>/<sessionId>/session.json`. Unknown fields are left out with a warning."""
    path, warnings = metadata.write(params.artifacts_dir, params.metadata, service.now())
    return MetadataWritten(str(path), warnings)
