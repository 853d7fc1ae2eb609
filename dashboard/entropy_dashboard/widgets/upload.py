"""An upload button that writes to disk in acknowledged chunks. `ipywidgets.FileUpload` drops files above 10 MB."""

from collections.abc import Callable
from typing import Any

import anywidget
import traitlets
from IPython.core.getipython import get_ipython

from entropy_core.errors import InputError
from entropy_dashboard.file_access import UploadedFile, delete_uploads
from entropy_dashboard.widgets.assets import read_asset


def _delete_uploads_on_exit(_: Any) -> None:
    """A busy kernel is terminated before its exit handlers run, so this observes the request to exit."""
    delete_uploads()


class UploadButton(anywidget.AnyWidget):
    _esm = read_asset("upload.js")
    multiple = traitlets.Bool().tag(sync=True)

    def __init__(
        self, on_file: Callable[[UploadedFile], None], on_error: Callable[[Exception], None], multiple: bool = False
    ) -> None:
        super().__init__(multiple=multiple)
        self._is_last_file = True
        self._on_file, self._on_error = on_file, on_error
        self.pending_file: UploadedFile | None = None
        self.on_msg(self._on_message)

    def _on_message(self, _: Any, message: dict[str, Any], buffers: list[memoryview]) -> None:
        try:
            self._handle_request(message, buffers)
        except Exception as error:
            self._cancel_upload()
            self.send({"accepted": False})
            self._on_error(error)
        else:
            self.send({"accepted": True})

    def _handle_request(self, message: dict[str, Any], buffers: list[memoryview]) -> None:
        if message["kind"] == "begin":
            if not (self.multiple and message.get("index")):
                self._cancel_upload()
            self.pending_file = UploadedFile(str(message["name"]), int(message["size"]), self.pending_file)
            if shell := get_ipython():
                shell.observe(_delete_uploads_on_exit, "exit_now")
            self._is_last_file = message.get("isLast", True)
        elif message["kind"] == "cancel":
            self._cancel_upload()
        elif message["kind"] == "chunk" and (file := self.pending_file):
            file.append_chunk(message["offset"], buffers[0] if buffers else b"")
            if file.received_bytes == file.size and self._is_last_file:
                self.pending_file = None
                self._on_file(file)
        else:
            raise InputError("The browser could not read the file. Upload it again.")

    def _cancel_upload(self) -> None:
        if self.pending_file:
            self.pending_file.delete_file()
        self.pending_file = None
