"""One `dvc repro` imports its libraries once: a server holds them, and forks for each stage.

The first stage's command starts the server, and each command then only asks it for a stage and
waits. The server imports and never computes, so it has started neither CUDA nor a pool of threads.
It ends with the run's last stage, with a stage that fails, with a command that is killed, or with
DVC; and a stage ends with the server.
"""

import gc
import os
import signal
import socket
import sys
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, NoReturn

from cxrflow.digest import digest

PR_SET_PDEATHSIG = 1
WATCH_SECONDS = 0.05
INTERRUPT = b"!"
KILLED = 128
"""As in a shell, the exit code of a killed stage is this plus the signal's number."""


class Work(NamedTuple):
    preload: Callable[[str], None]
    """Called in the server, with a stage's name."""
    run: Callable[[str], int]
    """Called in the fork. It returns the stage's exit code."""
    likely_next: Mapping[str, str]
    """By stage, another to preload for while it runs."""
    last: str


def run_forked(stage: str, work: Work) -> int | None:
    """Have this run's server run a stage, and return the exit code.

    Returns None, having run nothing, outside DVC and on systems where a fork is not safe.
    """
    if sys.platform != "linux" or "DVC_STAGE" not in os.environ:
        return None
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as connection:
        try:
            if (dvc := _dvc_process()) is None:
                return None
            folder = Path(tempfile.gettempdir(), f"cxrflow-{_inheritance(dvc)}")
            if listener := _listen(folder):
                with listener:
                    if os.fork() == 0:
                        connection.close()
                        _Server(listener, folder, dvc, work).serve()
            connection.connect(str(folder / "socket"))
        except OSError:
            return None
        return _ask(connection, stage)


def _dvc_process() -> int | None:
    """The `dvc` command that runs this one, directly or through a shell.

    A program that calls DVC as a library gets no server, as it goes on after the run.
    """
    parent = os.getppid()
    for pid in (parent, int(_status(parent)[1])):
        words = Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")[:3]
        if any(word.rpartition(b"/")[2] == b"dvc" for word in words):
            return pid
    return None


def _status(pid: int) -> list[str]:
    """The fields of /proc/PID/stat after the name: the state, the parent, and so on."""
    return Path(f"/proc/{pid}/stat").read_text(errors="replace").rpartition(")")[2].split()


def _inheritance(dvc: int) -> str:
    """Hash all that a stage takes over from the server. If any of it differs, a new one starts."""
    sources = sorted(Path(__file__).parents[1].rglob("[a-z_]*.py"))
    return digest(
        [dvc, _status(dvc)[19], sys.executable, str(Path.cwd())],  # 19: when DVC started
        {name: value for name, value in os.environ.items() if name != "DVC_STAGE"},
        [(stream.st_dev, stream.st_ino) for stream in map(os.fstat, (1, 2))],
        [file.stat().st_ctime_ns for file in sources],
    )


def _listen(folder: Path) -> socket.socket | None:
    """A socket in a new, private folder; or None if this user's server has made it already."""
    try:
        folder.mkdir(0o700)
    except FileExistsError:
        if (found := folder.lstat()).st_uid != os.getuid() or found.st_mode & 0o077:
            raise
        return None
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    try:
        listener.bind(str(folder / "socket"))
    except OSError:  # The path is too long, or the file system has no sockets.
        listener.close()
        folder.rmdir()
        raise
    listener.listen()
    return listener


def _ask(connection: socket.socket, stage: str) -> int:
    """Wait for the stage's exit code. Ctrl-C lets it tidy up; a second one kills it."""
    with suppress(ConnectionError):
        connection.send(stage.encode())
        try:
            answer = connection.recv(16)
        except KeyboardInterrupt:
            with suppress(ConnectionError):
                connection.send(INTERRUPT)
                connection.recv(16)
            raise
        if answer:
            return code if (code := int(answer)) >= 0 else KILLED - code
    return KILLED + signal.SIGKILL  # The server is gone, and the stage with it.


class _Server:
    def __init__(self, listener: socket.socket, folder: Path, dvc: int, work: Work) -> None:
        self.listener, self.folder, self.dvc, self.work = listener, folder, dvc, work
        self.command: socket.socket | None = None
        self.stage_pid: int | None = None

    def serve(self) -> NoReturn:
        try:
            for number in (signal.SIGTERM, signal.SIGHUP):
                if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
                    signal.signal(number, self._end)
            signal.signal(signal.SIGINT, lambda *_: None)  # The command passes it on.
            # A timer and not a thread: it works during imports, and a fork does not inherit it.
            signal.signal(signal.SIGALRM, self._watch)
            signal.setitimer(signal.ITIMER_REAL, WATCH_SECONDS, WATCH_SECONDS)
            # Imports make many objects and little garbage, so collecting only costs time.
            gc.disable()
            while True:
                with self.listener.accept()[0] as command:
                    self._answer(command)
        finally:
            self._end()

    def _answer(self, command: socket.socket) -> None:
        import multiprocessing

        stage, self.command = command.recv(64).decode(), command
        self._preload(stage)
        gc.freeze()  # Or the fork's collector would touch, and so copy, every page.
        fork = multiprocessing.get_context("fork").Process(
            target=self._run_stage, args=(stage, os.getpid())
        )
        fork.start()
        self.stage_pid = fork.pid
        self._preload(self.work.likely_next.get(stage, stage))
        fork.join()
        self.command = self.stage_pid = None
        if fork.exitcode or stage == self.work.last:
            self._remove_socket()
            command.send(str(fork.exitcode).encode())
            self._end()
        command.send(b"0")

    def _preload(self, stage: str) -> None:
        with suppress(Exception):  # The stage will meet the same error, and show it.
            self.work.preload(stage)

    def _watch(self, *_: object) -> None:
        """End if DVC or the waiting command is gone, and pass on Ctrl-C."""
        try:
            if _status(self.dvc)[0] == "Z":
                self._end()
            if self.command:
                if self.command.recv(1, socket.MSG_DONTWAIT) != INTERRUPT or not self.stage_pid:
                    self._end()
                os.kill(self.stage_pid, signal.SIGINT)
        except BlockingIOError:
            pass
        except OSError:
            self._end()

    def _remove_socket(self) -> None:
        with suppress(OSError):
            (self.folder / "socket").unlink()
            self.folder.rmdir()

    def _end(self, *_: object) -> NoReturn:
        self._remove_socket()
        os._exit(0)

    def _run_stage(self, stage: str, server: int) -> None:
        import atexit
        import ctypes
        import threading

        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        if os.getppid() != server:
            os._exit(1)
        for each in filter(None, (self.listener, self.command)):
            each.close()
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGALRM):
            if callable(signal.getsignal(number)):
                signal.signal(number, signal.SIG_DFL)
        signal.signal(signal.SIGINT, _interrupt_once)
        gc.enable()
        try:
            sys.exit(self.work.run(stage))
        finally:
            # As Python does at its exit, where joblib, Ray and MLflow stop their workers. Left to
            # itself, multiprocessing would first wait for those workers to end.
            threading._shutdown()  # type: ignore[attr-defined]
            atexit._run_exitfuncs()


def _interrupt_once(*_: object) -> NoReturn:
    """A terminal's Ctrl-C comes twice: directly, and from the command."""
    signal.signal(signal.SIGINT, lambda *_: None)
    raise KeyboardInterrupt
