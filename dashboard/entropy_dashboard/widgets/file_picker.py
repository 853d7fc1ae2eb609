"""Selection of one file, from under the launch directory or by upload."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import ipywidgets as widgets
import traitlets

from entropy_core.errors import InputError
from entropy_core.io.files import format_excerpt
from entropy_dashboard.file_access import UploadedFile, find_upload, get_launch_directory, is_accessible, list_directory
from entropy_dashboard.widgets.controls import add_classes, create_dropdown
from entropy_dashboard.widgets.upload import UploadButton

_MAX_LISTED_ENTRIES = 5000
_REFRESH = "refresh"


class FilePicker(widgets.Box):
    """A dropdown of files with an upload button. The browser sends only an option index, never a path."""

    value = traitlets.Instance(Path, allow_none=True)
    """The selected file, or a directory that has been opened and in which no file is selected yet."""

    def __init__(
        self, key: str, on_error: Callable[[Exception], None], empty_label: str = "None", multiple: bool = False
    ) -> None:
        """With `multiple`, several files can be uploaded into one directory, and the last one is selected."""
        self._root = self._directory = get_launch_directory()
        self._empty_label, self._on_error = empty_label, on_error
        self._uploaded: UploadedFile | None = None
        self._is_updating_menu = False
        self.menu = create_dropdown(key, {"": empty_label})
        self.label_text, self.parameters = self.menu.label_text, self.menu.parameters
        self.upload = UploadButton(self._on_upload, on_error, multiple)
        super().__init__([self.menu, self.upload])
        add_classes(self, "el-file")
        self._update_menu(None)
        self.menu.observe(self._on_selection, "value")

    @property
    def is_browsing(self) -> bool:
        return self.value == self._directory

    def get_validated_path(self) -> Path | None:
        """Return the selected path, after checking again that it is accessible. Call this just before reading it."""
        problem = ""
        if self.upload.pending_file:
            problem = f"{format_excerpt(self.upload.pending_file.path.name)} is still being uploaded."
        elif self.is_browsing:
            problem = f"{format_excerpt(self.label)} is a directory. Choose a file in it, or “{self._empty_label}”."
        elif self.value and not find_upload(self.value) and not is_accessible(self.value, self._root):
            problem = f"{format_excerpt(self.value.name)} is no longer under the launch directory."
        if problem:
            raise InputError(problem, self.parameters[0], self.value)
        return self.value

    def select_path(self, path: Path | None) -> None:
        """Select a `value` of this or another picker, or nothing if that file is no longer listed."""
        if path and (upload := find_upload(path)):
            self._uploaded = upload
        elif path and path.is_relative_to(self._root) and is_accessible(path, self._root):
            self._directory = path if path.is_dir() else path.parent
        else:
            path = None
        self._update_menu(path)

    def set_empty_label(self, label: str) -> None:
        """Say what is used if no file is selected."""
        if label != self._empty_label:
            self._empty_label = label
            self._update_menu(self.value)

    @property
    def label(self) -> str:
        """The path relative to the launch directory, or the file name of an upload."""
        if self.value is None:
            return ""
        return self.value.name if find_upload(self.value) else str(self.value.relative_to(self._root))

    def _on_upload(self, file: UploadedFile) -> None:
        self.add_class("el-has-work")
        self.select_path(file.path)

    def _on_selection(self, change: Any) -> None:
        if self._is_updating_menu:
            return
        if change.new == _REFRESH:
            self.select_path(self.value)
        elif change.new == self._root:
            self._directory = self._root
            self._update_menu(None)
        else:
            self.select_path(change.new or None)

    def _update_menu(self, selected_path: Path | None) -> None:
        try:
            paths = list_directory(self._directory, self._root)
        except InputError as error:
            paths = []
            self._on_error(error)
        options: list[tuple[str, Path | str]] = [(self._empty_label, "")]
        if self._uploaded:
            options.append((f"{self._uploaded.path.name} (uploaded)", self._uploaded.path))
        if self._directory != self._root:
            options.append((f"Choose a file in {self._directory.relative_to(self._root)}/", self._directory))
            options.append(("../", self._directory.parent))
        options += [(path.name + "/" * path.is_dir(), path) for path in paths[:_MAX_LISTED_ENTRIES]]
        omitted_note = f", {len(paths) - _MAX_LISTED_ENTRIES:,} omitted" if len(paths) > _MAX_LISTED_ENTRIES else ""
        options.append((f"(refresh{omitted_note})", _REFRESH))
        self._is_updating_menu = True
        try:
            # A label must be valid UTF-8 to be sent to the browser.
            self.menu.options = [(label.encode(errors="replace").decode(), path) for label, path in options]
            self.menu.value = selected_path or ""
        finally:
            self._is_updating_menu = False
        self.value = selected_path
