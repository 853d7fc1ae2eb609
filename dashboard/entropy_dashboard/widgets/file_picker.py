"""Selection of one file, from under the launch directory or by upload."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import ipywidgets as widgets
import traitlets

from entropy_core.errors import InputError
from entropy_core.io.files import format_excerpt
from entropy_dashboard.file_access import UploadedFile, get_launch_directory, is_accessible, list_directory
from entropy_dashboard.widgets.controls import add_classes, create_dropdown
from entropy_dashboard.widgets.upload import UploadButton

_MAX_LISTED_ENTRIES = 5000


class FilePicker(widgets.Box):
    """A dropdown of files with an upload button. The browser sends only an option index, never a path."""

    value = traitlets.Instance(Path, allow_none=True)

    def __init__(
        self,
        name: str,
        help_text: str,
        on_error: Callable[[Exception], None],
        empty_label: str = "None",
        multiple: bool = False,
    ) -> None:
        """With `multiple`, several files can be uploaded into one directory, and the last one is selected."""
        self._root = self._directory = get_launch_directory()
        self._empty_label, self._on_error = empty_label, on_error
        self._uploaded: UploadedFile | None = None
        self._is_updating_menu = False
        self.menu = create_dropdown(name, help_text, {"": empty_label})
        self.upload = UploadButton(self._on_upload, on_error, multiple)
        super().__init__([self.menu, self.upload])
        add_classes(self, "el-file")
        self._update_menu(None)
        self.menu.observe(self._on_selection, "value")

    def get_validated_path(self) -> Path | None:
        """Return the selected path, after checking again that it is accessible. Call this just before reading it."""
        if self.upload.pending_file:
            raise InputError(f"{format_excerpt(self.upload.pending_file.path.name)} is still being uploaded.")
        if self.value and not self._is_upload(self.value) and not is_accessible(self.value, self._root):
            raise InputError(f"{format_excerpt(self.value.name)} is no longer under the launch directory.")
        return self.value

    def select_path(self, path: Path | None) -> None:
        """Select an earlier `value`, or nothing if that file is no longer listed."""
        if path and not self._is_upload(path):
            if path.is_relative_to(self._root) and is_accessible(path, self._root):
                self._directory = path.parent
            else:
                path = None
        self._update_menu(path)

    @property
    def label(self) -> str:
        """The path relative to the launch directory, or the file name of an upload."""
        if self.value is None:
            return ""
        return self.value.name if self._is_upload(self.value) else str(self.value.relative_to(self._root))

    def _is_upload(self, path: Path) -> bool:
        return self._uploaded is not None and path == self._uploaded.path

    def _on_upload(self, file: UploadedFile) -> None:
        previous_upload, self._uploaded = self._uploaded, file
        self._update_menu(file.path)
        if previous_upload:
            previous_upload.delete_file()

    def _on_selection(self, change: Any) -> None:
        if self._is_updating_menu:
            return
        if change.new and change.new.is_dir():
            self._directory = change.new
            self._update_menu(None)
        else:
            self.value = change.new or None

    def _update_menu(self, selected_path: Path | None) -> None:
        try:
            paths = list_directory(self._directory, self._root)
        except InputError as error:
            paths = []
            self._on_error(error)
        relative_directory = self._directory.relative_to(self._root)
        options: list[tuple[str, Path | str]] = [
            (f"Select from {relative_directory}/" if relative_directory.parts else self._empty_label, "")
        ]
        if self._uploaded:
            options.append((f"{self._uploaded.path.name} (uploaded)", self._uploaded.path))
        if relative_directory.parts:
            options.append(("../", self._directory.parent))
        options += [(path.name + "/" * path.is_dir(), path) for path in paths[:_MAX_LISTED_ENTRIES]]
        omitted_note = f", {len(paths) - _MAX_LISTED_ENTRIES:,} omitted" if len(paths) > _MAX_LISTED_ENTRIES else ""
        options.append((f"(refresh{omitted_note})", self._directory))
        self._is_updating_menu = True
        try:
            # A label must be valid UTF-8 to be sent to the browser.
            self.menu.options = [(label.encode(errors="replace").decode(), path) for label, path in options]
            self.menu.value = selected_path or ""
        finally:
            self._is_updating_menu = False
        self.value = selected_path
