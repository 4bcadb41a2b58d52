"""Writes that are seen whole or not at all, even after a power cut."""

import ctypes
import errno
import os
import shutil
import sys
import tempfile

from scalegate.storage.location import Location
from scalegate.storage.scratch import locked, scratch

AT_FDCWD, RENAME_EXCHANGE = -100, 2  # from Linux's headers
NO_LINKS = (errno.EPERM, errno.EACCES, errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, errno.EMLINK)


def create(target: Location, content: bytes, workshop: Location | None = None) -> bool:
    """Make a file appear whole, unless it exists. Of many that race, exactly one gets True.

    On a disk it is drafted in `workshop`, or else beside itself.
    """
    target.require_writable()
    with target.faults():
        try:
            if target.is_local:
                _create_on_disk(target, content, workshop or target.parent)
            else:
                target.fs.pipe_file(target.path, content, mode="create")  # on S3, a conditional PUT
        except OSError as error:
            # s3fs knows AWS's wording of the refusal, but not that of other S3 servers.
            code = getattr(error.__cause__, "response", {}).get("Error", {}).get("Code")
            if (isinstance(error, FileExistsError) or code == "PreconditionFailed") and target.exists():
                return False
            raise
    return True


def move(source: Location, target: Location) -> None:
    """Put a file or a local folder in the target's place in one step. What was there may be left at the source."""
    with target.faults():
        if not source.is_local:
            _move_remote(source, target)
            return
        target.parent.make_folder()
        if os.path.isdir(source.path) and os.path.isdir(target.path):
            _exchange(source.path, target.path)
        else:
            os.replace(source.path, target.path)
        target.parent.sync()


def _move_remote(source: Location, target: Location) -> None:
    if source.speaks("sftp"):
        source.fs.move_file(source.path, target.path)
    elif source.speaks("abfs"):  # Azure's own copy returns before it ends, and fails if its source is then removed
        with tempfile.TemporaryDirectory() as folder:
            with source.open() as stream, open(path := os.path.join(folder, "copy"), "wb") as copy:
                shutil.copyfileobj(stream, copy)
            target.fs.put_file(path, target.path, overwrite=True)
    else:
        source.fs.cp_file(source.path, target.path)


def _create_on_disk(target: Location, content: bytes, workshop: Location) -> None:
    target.parent.make_folder()
    with scratch(workshop) as folder:
        (draft := folder / "draft").write(content)
        draft.sync()
        _name_if_free(draft.path, target)
    target.parent.sync()


def _name_if_free(draft: str, target: Location) -> None:
    """A hard link fails if its name is taken, and so does a rename on Windows. Without either, writers take turns."""
    if os.name == "nt":  # where a second link could not be removed while the target is being read
        os.rename(draft, target.path)
        return
    try:
        os.link(draft, target.path)
    except OSError as error:
        if error.errno not in NO_LINKS:
            raise
        with locked(target.sibling(f".{target.basename}")):
            if os.path.lexists(target.path):
                raise FileExistsError(target.path) from None
            os.rename(draft, target.path)


def _exchange(new: str, old: str) -> None:
    """Python has no call that swaps two folders. Where the system has none either, `old` is absent for a moment."""
    swap = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    if swap is None or swap(AT_FDCWD, os.fsencode(new), AT_FDCWD, os.fsencode(old), RENAME_EXCHANGE):
        os.rename(old, f"{new}.old")
        os.rename(new, old)
