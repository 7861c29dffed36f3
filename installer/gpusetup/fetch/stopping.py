"""How the threads that download and unpack end early."""

POLL = 0.1  # seconds within which a stop is noticed


class Stopped(Exception):
    """Another download has failed, or the user pressed Ctrl-C."""
