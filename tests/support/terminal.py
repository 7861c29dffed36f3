"""Runs a command on a real terminal, and answers its questions."""

import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import termios
from contextlib import suppress


def converse(command, *answers):
    """Returns the exit status and the screen's text. Each answer goes to one [y/N] question.

    An answer may be a function, which is called once its question has been asked.
    """
    ours, theirs = pty.openpty()
    screen, answered = "", 0
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        with suppress(OSError):  # how a terminal reports that its program has ended
            while text := os.read(ours, 1 << 16):
                screen += text.decode(errors="replace")
                if screen.lower().count("[y/n]") > answered:
                    answer = answers[answered] if answered < len(answers) else "n"
                    os.write(ours, f"{answer() if callable(answer) else answer}\n".encode())
                    answered += 1
    os.close(ours)
    return process.returncode, as_left(screen)


def as_left(written):
    """What stays on the screen: no colours, and no line that was erased."""
    return re.sub(r"\x1b\[[\d;?]*[mhl]", "", re.sub(r"(?m)^.*\r\x1b\[K", "", written))


class OnTerminal:
    """A command whose screen is read while it runs."""

    def __init__(self, command, columns=80, **options):
        self._ours, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
        self.process = subprocess.Popen(command, **streams | options)
        os.close(theirs)
        self.written = b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()
        os.close(self._ours)

    @property
    def lines(self):
        return as_left(self.written.decode(errors="replace")).split("\r\n")

    def wait_for(self, pattern):
        """Until the last line matches."""
        while not re.fullmatch(pattern, self.lines[-1]):
            assert select.select([self._ours], [], [], 60)[0], self.lines
            self.written += os.read(self._ours, 1)
            assert len(self.written) < 100_000, self.lines

    def type(self, text):
        os.write(self._ours, text.encode())

    def finish(self):
        with suppress(OSError):
            while more := os.read(self._ours, 1 << 16):
                self.written += more
        self.process.wait()
        return [re.sub(r"\([\d.]+ s\)$", "(TIME)", line) for line in self.lines[:-1]]
