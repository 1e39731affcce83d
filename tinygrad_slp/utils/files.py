"""Replacing a file so that it is always either the old one or the new one, whole."""

import contextlib
import errno
import os
import stat
from collections.abc import Iterator


def check_is_file(path: str) -> None:
    """Refuse a folder, and anything else that is not an ordinary file."""
    if not os.path.basename(path) or os.path.isdir(path):
        raise IsADirectoryError(f"{path!r} is a folder. Name a file in it, such as 'model.pt'.")
    if os.path.exists(path) and not os.path.isfile(path):
        raise OSError(f"{path} is a pipe, a socket or a device. Name an ordinary file.")


@contextlib.contextmanager
def replacing(path: str) -> Iterator[str]:
    """Yield the path of a draft, which takes the file's place if the block succeeds.

    A link keeps pointing at the file, and the file keeps its permissions.
    """
    check_is_file(path)
    target = os.path.realpath(path)
    folder = os.path.dirname(target)
    _check_can_replace(path, folder)
    draft = os.path.join(folder, f".{os.urandom(8).hex()}.saving")
    try:
        with open(draft, "xb"):  # Also finds the permissions that a new file gets.
            mode = stat.S_IMODE(os.stat(target if os.path.exists(target) else draft).st_mode)
        os.chmod(draft, stat.S_IRUSR | stat.S_IWUSR)  # The file may be private.
        yield draft
        with open(draft, "r+b") as written:
            os.chmod(draft, mode)
            os.fsync(written.fileno())
        os.replace(draft, target)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.remove(draft)
    _sync_folder(folder)


def _check_can_replace(path: str, folder: str) -> None:
    if not os.path.isdir(folder):
        raise FileNotFoundError(
            f"Cannot save to {path}: the folder {folder} does not exist. Make it."
        )
    if not os.access(folder, os.W_OK):
        raise PermissionError(f"Cannot save to {path}: its folder is read-only. Save elsewhere.")
    # Renaming ignores the old file's permissions, and so does os.access for an administrator.
    if os.path.lexists(os.path.realpath(path)):
        is_writable = os.stat(path).st_mode & 0o222 and os.access(path, os.W_OK)
        if not is_writable:
            raise PermissionError(f"{path} is read-only. Make it writable, or save elsewhere.")


def _sync_folder(folder: str) -> None:
    """A rename outlasts a power cut only once its folder is on the disk too."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:  # Windows and some network drives cannot sync a folder.
        if error.errno not in (errno.EACCES, errno.EINVAL, errno.ENOTSUP):
            raise
