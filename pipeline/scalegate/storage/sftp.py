"""Files on an SSH server.

fsspec's own class shares one channel among threads, never reconnects, has no timeout, trusts a changed host key, and
cannot create a file only if it is absent.
"""

import re
import secrets
import socket
import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any
from urllib.parse import unquote, urlsplit

import fsspec
import paramiko
from fsspec.spec import AbstractBufferedFile

SILENT_SECONDS = 60


class Sftp(fsspec.AbstractFileSystem):  # type: ignore[misc]
    protocol = ("sftp", "ssh")

    def __init__(self, address: str) -> None:
        """`address` is user:password@host:port. Without a password, the SSH agent and the user's keys are tried."""
        super().__init__()
        self._address = urlsplit(f"//{address}")
        if not re.fullmatch(r"(.*@)?([^:@]+|\[.*\])(:\d{1,5})?", address):  # the rest may be part of a password
            raise ValueError("write it as sftp://user:password@host:port/path, with %2F for a / in the password")
        self._lock = threading.RLock()
        self._ssh = paramiko.SSHClient()
        self._client: Any = None

    @contextmanager
    def client(self) -> Iterator[Any]:
        """One thread's turn. A connection that was lost is made again by the next."""
        with self._lock:
            try:
                if not self._client or self._client.get_channel().closed:
                    self._connect()
                yield self._client
            except (EOFError, TimeoutError, paramiko.SSHException) as error:
                self._ssh.close()
                raise ConnectionError(str(error) or "the server did not answer") from None

    def _connect(self) -> None:
        address = self._address
        self._ssh.close()
        self._ssh.load_system_host_keys()
        self._ssh.set_missing_host_key_policy(paramiko.AutoAddPolicy())
        user, password = (text and unquote(text) for text in (address.username, address.password))
        self._ssh.connect(address.hostname, address.port or 22, user, password, timeout=SILENT_SECONDS)
        self._ssh.get_transport().sock.setsockopt(
            socket.IPPROTO_TCP, socket.TCP_NODELAY, 1
        )  # or each call may wait 40 ms
        self._client = self._ssh.open_sftp()
        self._client.get_channel().settimeout(SILENT_SECONDS)

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        with self.client() as client:
            return _described(path, client.stat(path))

    def ls(self, path: str, detail: bool = True, **_: Any) -> list[Any]:
        with self.client() as client:
            if (info := self.info(path))["type"] == "file":
                return [info if detail else path]
            entries = {f"{path.rstrip('/')}/{entry.filename}": entry for entry in client.listdir_attr(path)}
        if not detail:
            return list(entries)
        infos = []
        for name, entry in entries.items():
            with suppress(FileNotFoundError):  # a link that leads nowhere
                infos.append(self.info(name) if stat.S_ISLNK(entry.st_mode) else _described(name, entry))
        return infos

    def pipe_file(self, path: str, value: bytes, mode: str = "overwrite", **_: Any) -> None:
        """The protocol's own rename, unlike POSIX's, fails if the name is taken."""
        draft = f"{self._parent(path)}/.scalegate-{secrets.token_hex(8)}"
        with self.open(draft, "wb") as file:
            file.write(value)
        with self.client() as client:
            try:
                (client.rename if mode == "create" else client.posix_rename)(draft, path)
            except OSError:
                client.remove(draft)
                if self.exists(path):
                    raise FileExistsError(path) from None
                raise

    def move_file(self, source: str, target: str) -> None:
        self.make_folder(self._parent(target))
        with self.client() as client:
            client.posix_rename(source, target)

    def make_folder(self, path: str) -> None:
        if path and not self.isdir(path):
            self.make_folder(self._parent(path))
            with self.client() as client:
                try:
                    client.mkdir(path)
                except OSError:
                    if not self.isdir(path):  # another run may have been quicker
                        raise

    def remove(self, path: str) -> None:
        with self.client() as client:
            if not stat.S_ISDIR(client.lstat(path).st_mode):
                client.remove(path)
                return
            for name in client.listdir(path):
                self.remove(f"{path}/{name}")
            client.rmdir(path)

    def _open(self, path: str, mode: str = "rb", **_: Any) -> AbstractBufferedFile:
        return _File(self, path, mode, block_size=2**20)


class _File(AbstractBufferedFile):  # type: ignore[misc]
    def _fetch_range(self, start: int, end: int) -> bytes:
        with self.fs.client() as client, client.open(self.path) as file:
            length = min(end, file.stat().st_size) - start
            return b"".join(file.readv([(start, length)])) if length > 0 else b""

    def _initiate_upload(self) -> None:
        self.fs.make_folder(self.fs._parent(self.path))

    def _upload_chunk(self, final: bool = False) -> None:
        with self.fs.client() as client, client.open(self.path, "r+b" if self.offset else "wb") as file:
            file.seek(self.offset)
            file.write(self.buffer.getvalue())


def _described(path: str, entry: Any) -> dict[str, Any]:
    kind = "directory" if stat.S_ISDIR(entry.st_mode) else "file"
    return {"name": path, "size": entry.st_size, "type": kind, "mtime": datetime.fromtimestamp(entry.st_mtime, UTC)}
