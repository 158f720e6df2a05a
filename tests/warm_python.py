"""A `python` that has imported torch already, which takes a new process about three seconds.

A server imports torch once, and forks a real process for each command. The command is a small
client that passes its open files, folder, environment and signals on, and ends as the fork ends.
The fork's `sys.executable` is that command, so the kernels and workers that it starts are warm too.
Use it only where a test is not about start-up or the order of imports. It needs Linux.
"""

import atexit
import contextlib
import fcntl
import gc
import importlib
import json
import os
import signal
import socket
import sys

PRELOADED = [
    *("torch", "torch._dynamo", "torch.distributed.run", "multiprocessing.spawn"),
    *("ipykernel.kernelapp", "ipykernel.debugger", "nbclient", "stack_data"),
]
MAX_FILES = 200
# With any other option, such as `-I`, it starts the real Python.
COMMAND = """\
#!/bin/sh
case "$1" in -c | -m | -u | [!-]*) exec {python} -I -S {module} client {address} "$@" ;; esac
exec {python} "$@"
"""


@contextlib.contextmanager
def serving(folder):
    """Start the server, and give the path of the command that stands for `python`."""
    import shlex  # here, since a client should start fast
    import subprocess

    command, address = folder / "python", str(folder / "socket")
    paths = {"python": sys.executable, "module": __file__, "address": address}
    command.write_text(COMMAND.format(**{key: shlex.quote(path) for key, path in paths.items()}))
    command.chmod(0o755)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address)
        listener.listen()
        words = [sys.executable, __file__, "serve", str(listener.fileno()), command]
        server = subprocess.Popen(words, pass_fds=[listener.fileno()])
    # Our copy of the socket is closed, so if the server dies, a client is refused at once.
    try:
        yield str(command)
    finally:
        server.kill()
        server.wait()


def client(address, *words):
    """Have the server run `python *words`, and end as that process ends."""
    files = [number for number in range(MAX_FILES) if os.access(f"/proc/self/fd/{number}", os.F_OK)]
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(address)
    socket.send_fds(connection, [b"."], files)
    request = [files, words, os.getcwd(), dict(os.environ)]  # noqa: PTH109
    connection.sendall(json.dumps(request).encode() + b"\n")
    replies = connection.makefile()
    pid = int(replies.readline())
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: os.kill(pid, number))
    code = int(replies.readline())
    if code < 0:
        with contextlib.suppress(OSError):  # SIGKILL has no handler
            signal.signal(-code, signal.SIG_DFL)
        signal.raise_signal(-code)
    sys.exit(code)


def preload():
    """Import torch, the kernel and gradwatch."""
    import inspect
    import pkgutil

    gc.disable()
    for name in PRELOADED:
        importlib.import_module(name)
    package = importlib.import_module("ipygradwatch")
    for module in pkgutil.walk_packages(package.__path__, "ipygradwatch."):
        if not module.name.startswith("ipygradwatch.hosts.pytest."):
            importlib.import_module(module.name)
    inspect.getmodule(sys._getframe())  # the first traceback would resolve each module's path
    gc.freeze()
    gc.enable()


def serve(descriptor, command):
    """Fork for each client of this listening socket. It returns only in such a fork."""
    listener = socket.socket(fileno=int(descriptor))
    del sys.path[0]  # the tests' folder; with `-P`, a kernel would not search its own folder
    sys.executable = command
    exit_codes = []
    atexit.register(exit_at_once, exit_codes)  # the first to be registered is the last to run
    preload()
    signal.signal(signal.SIGCHLD, lambda *_: os.wait())
    while True:
        connection, _ = listener.accept()
        if os.fork() == 0:
            break
        connection.close()
    listener.close()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    _, files, _, _ = socket.recv_fds(connection, 1, MAX_FILES)
    numbers, words, folder, env = json.loads(connection.makefile().readline())
    if pid := os.fork():
        supervise(pid, connection)
    connection.close()
    renumber(files, numbers)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    sys.modules["tempfile"].tempdir = None  # it comes from the environment
    try:
        run(*words)
        sys.exit(0)
    except SystemExit as ending:
        exit_codes.append(ending.code or 0)
        raise


def exit_at_once(codes):
    """End with the exit code, if there is one, since taking torch apart takes half a second."""
    if codes and isinstance(codes[0], int):
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(codes[0])


def supervise(pid, connection):
    """Tell the client how the process ends, and kill the process if the client goes first."""
    import threading

    def kill_when_client_goes():
        connection.recv(1)
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)

    try:
        threading.Thread(target=kill_when_client_goes, daemon=True).start()
        connection.sendall(b"%d\n" % pid)
        _, status = os.waitpid(pid, 0)
        connection.sendall(b"%d\n" % os.waitstatus_to_exitcode(status))
    finally:
        os._exit(0)


def renumber(files, numbers):
    """Give the client's open files the numbers that they have there."""
    out_of_the_way = [fcntl.fcntl(file, fcntl.F_DUPFD, MAX_FILES) for file in files]
    for file in files:
        os.close(file)
    for file, number in zip(out_of_the_way, numbers, strict=True):
        os.dup2(file, number)
        os.close(file)


def run(first, *rest):
    """Do in this process what `python first *rest` would."""
    import runpy
    from pathlib import Path

    if first == "-u":
        sys.stdout.reconfigure(line_buffering=True)
        run(*rest)
    elif first == "-m":
        sys.argv = list(rest)
        sys.path.insert(0, str(Path.cwd()))
        runpy.run_module(rest[0], run_name="__main__", alter_sys=True)
    elif first == "-c":
        sys.argv = [first, *rest[1:]]
        sys.path.insert(0, "")
        run_as_main(compile(rest[0], "<string>", "exec"))
    else:
        script = Path(first).absolute()
        sys.argv = [first, *rest]
        sys.path.insert(0, str(script.parent))
        run_as_main(compile(script.read_bytes(), script, "exec"), __file__=str(script))


def run_as_main(code, **variables):
    """Run code in a new `__main__`, with no frame of ours in its traceback."""
    main = sys.modules["__main__"] = type(sys)("__main__")
    vars(main).update(variables)
    try:
        exec(code, vars(main))
    except Exception as error:
        error.__traceback__ = error.__traceback__.tb_next
        sys.excepthook(type(error), error, error.__traceback__)
        sys.exit(1)


if __name__ == "__main__":
    {"client": client, "serve": serve}[sys.argv[1]](*sys.argv[2:])
