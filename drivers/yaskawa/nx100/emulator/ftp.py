"""The FTP option: jobs are checked as they arrive, and refused in the transfer's reply."""

import io
import logging
import time
from pathlib import Path
from typing import Any

from pyftpdlib.authorizers import DummyAuthorizer
from pyftpdlib.filesystems import AbstractedFS, FilesystemError
from pyftpdlib.handlers import FTPHandler
from pyftpdlib.ioloop import IOLoop
from pyftpdlib.servers import FTPServer

from motiond.drivers.yaskawa.emulation.network import listening_socket
from motiond.drivers.yaskawa.nx100.emulator.inform import RefusedError
from motiond.drivers.yaskawa.nx100.emulator.server import Emulator

logging.getLogger("pyftpdlib").addHandler(logging.NullHandler())  # or it would print every transfer


class _Upload(io.BytesIO):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name

    def close(self) -> None:
        """The content is still to be judged."""


class _AnyPassword(DummyAuthorizer):  # type: ignore[misc]
    def validate_authentication(self, username: str, password: str, handler: object) -> None:
        super().validate_authentication(username, "", handler)


class _Jobs(AbstractedFS):  # type: ignore[misc]
    def chdir(self, path: str) -> None:
        """The library's own would change the whole process's directory for a moment."""
        if not Path(path).is_dir():
            raise FilesystemError("No such folder")
        self.cwd = self.fs2ftp(path)

    def open(self, filename: str, mode: str) -> Any:
        if mode == "rb":
            return super().open(filename, mode)
        if Path(filename).parent != self.cmd_channel.emulator.folder:
            raise FilesystemError("Jobs belong in JOB")
        self.cmd_channel.upload = _Upload(filename)
        return self.cmd_channel.upload

    def remove(self, path: str) -> None:
        try:
            self.cmd_channel.emulator.delete(Path(path).stem.replace("*", "?"))
        except RefusedError as refusal:
            raise FilesystemError(f"Refused ({refusal.code})") from None


class _Handler(FTPHandler):  # type: ignore[misc]
    abstracted_fs = _Jobs
    emulator: Emulator
    upload: _Upload | None = None

    def ftp_NLST(self, path: str) -> None:
        if self.emulator.jobs:
            super().ftp_NLST(path)
        else:  # a server may answer so, and a client must cope
            self.respond("550 No files found.")

    def respond(self, reply: str, *args: Any, **kwargs: Any) -> None:
        if self.upload and reply.startswith("226"):
            upload, self.upload = self.upload, None
            content = upload.getvalue()
            try:
                self.emulator.store(
                    Path(upload.name).name,
                    content.replace(b"PL=0", b"PL=1") if self.emulator.corrupt_uploads else content,
                )
            except RefusedError as refusal:
                reply = f"550 Job refused ({refusal.code})."
        super().respond(reply, *args, **kwargs)


def serve_ftp(emulator: Emulator, port: int) -> int:
    """Serve the folder above the emulator's jobs until its network closes; return the port."""
    users = _AnyPassword()
    users.add_user("ftp", "", str(emulator.folder.parent), perm="elrdw")
    handler = type("Handler", (_Handler,), {"authorizer": users, "emulator": emulator})
    server = FTPServer(listening_socket(port), handler, ioloop=IOLoop())

    def serve() -> None:
        while not emulator.network.closing:
            if emulator.network.plugged:
                server.ioloop.loop(0.05, blocking=False)
            else:
                time.sleep(0.01)
        server.close_all()

    port = int(server.address[1])
    emulator.network.spawn(serve)
    return port
