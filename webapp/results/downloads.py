"""Files on their way to a browser or an API client."""

import tempfile
from pathlib import Path

from django.http import FileResponse

from warehouse.exports.files import export, find_format
from warehouse.store import Store


def job_download(store: Store, job_id: int, format_name: str) -> FileResponse:
    chosen = find_format(format_name)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"job-{job_id}.{chosen.suffix}")
        export(store, format_name, path, job=job_id, suite=None)
        stream = path.open("rb")  # An open file outlives its folder.
    return FileResponse(stream, as_attachment=True, content_type=chosen.media_type)


def inert_file(path: Path) -> FileResponse:
    """What an agent wrote is shown as plain text or saved, and never run as a page."""
    stream = path.open("rb")
    binary = b"\0" in stream.read(8192)
    stream.seek(0)
    media_type = "application/octet-stream" if binary else "text/plain; charset=utf-8"
    response = FileResponse(stream, as_attachment=binary, content_type=media_type)
    response["Content-Security-Policy"] = "sandbox; default-src 'none'"
    return response
