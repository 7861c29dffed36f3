"""The one runner: takes the lock, recovers interrupted runs, and applies steps all or nothing."""

import os
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

from gpusetup.base import folders, log
from gpusetup.base.activity import activity, waiting
from gpusetup.base.errors import Failure
from gpusetup.base.run_lock import run_lock
from gpusetup.base.units import counted
from gpusetup.fetch import unpacking
from gpusetup.fetch.fetcher import Fetcher
from gpusetup.fetch.sources import Sources
from gpusetup.model.artifact import Artifact
from gpusetup.transaction import space
from gpusetup.transaction.ending import WAY_OUT
from gpusetup.transaction.history import Run, all_runs
from gpusetup.transaction.journal import Journal, new_run_id, user_journals
from gpusetup.transaction.root import RootWorker
from gpusetup.transaction.run_info import RunInfo
from gpusetup.transaction.step import Step, Work
from gpusetup.transaction.stored_journal import SYSTEM_JOURNALS

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Runner:
    """Use `locked()` to get one. Make the plan after that: recovery may change the machine."""

    def __init__(self, root_worker: RootWorker) -> None:
        self.root_worker = root_worker
        self.recovered_runs: list[RunInfo] = []
        self.failures: dict[str, Failure] = {}  # by the id of each run that could not be recovered
        self._notes: list[str] = []

    @property
    def recovered(self) -> bool:
        return bool(self.recovered_runs)

    def take_notes(self) -> list[str]:
        """What recovery and the last commit have to tell, for the closing lines."""
        notes, self._notes = self._notes, []
        return notes

    def apply(
        self,
        steps: Sequence[Step],
        about: RunInfo,
        sources: Sources | None = None,
        confirm: Callable[[str], None] = lambda question: None,
    ) -> list[str]:
        """Applies the steps that are needed, and returns their notes."""
        with _fetching(sources or Sources()) as fetcher:
            with waiting("Preparing"):
                steps = [step for step in steps if step.needed]
                space.require_room(steps, fetcher.expected_size)
                if any(step.needs_root for step in steps):
                    self.root_worker.start()
                for step in steps:
                    step.prepare(fetcher, confirm)
                artifacts = [artifact for step in steps for artifact in step.artifacts()]
                if artifacts or fetcher.sources.bundle:
                    _fetch(artifacts, fetcher)
                    space.require_room(steps, fetcher.expected_size, fetched=True)
            with self._all_or_nothing(about) as journal:
                work = Work(journal, self.root_worker, fetcher)
                try:
                    for step in steps:
                        self._apply(step, work)
                finally:
                    for process in work.background:
                        process.kill()
                        process.wait()
        return [*work.notes, *self.take_notes()]

    def recover(self) -> None:
        for run in all_runs():
            # Somebody else's interrupted run can wait until we need root ourselves.
            ours = os.getuid() == 0 or "uid" not in run.about
            if run.unfinished and (run.is_mine or (ours and run.halves[0].unfinished)):
                self._recover(run)

    def finish_run(
        self, run: str, user: Journal | None, system: bool, mark: str | None, own: bool = True
    ) -> list[str]:
        """Ends both halves of a run; the second also if the first fails.

        Only its `own` user may delete root's committed half, by which they learn of the commit.
        """
        ends: list[Callable[[], list[str]]] = [user.finish] if user else []
        if system:
            ends.insert(0, lambda: self.root_worker.request("finish", id=run, mark=mark, own=own))
        notes, failures = [], []
        with _signals(signal.SIG_IGN):
            if user and mark:
                user.mark(mark)
            for end in ends:
                try:
                    notes += end()
                except Failure as failure:
                    failures.append(failure)
        if failures:
            messages = [*(failure.message for failure in failures), *notes]
            raise Failure("\n".join(messages), failures[0].hint)
        return notes

    def _recover(self, run: Run) -> None:
        if obstacle := run.obstacle:
            self.failures[run.id] = Failure(f"Cannot finish {run.title}: {obstacle}.", WAY_OUT)
            return
        if not run.is_mine:
            # Only root's lock tells whether another user's run is still going on.
            try:
                self.root_worker.start()
            except Failure as failure:
                self.failures[run.id] = failure
                return
            if not (run.system and run.system.folder.exists() and run.unfinished):
                return
        about, action = run.about, run.about.get("action", "run")
        if run.undoing:
            mark, doing = "undoing", f"Finishing the interrupted undo of the last {action}"
        elif run.committed:
            mark, doing = "committed", f"Finishing an interrupted {action}"
        else:
            mark, doing = None, f"Rolling back an interrupted {action}"
        try:
            with activity(doing):
                notes = self.finish_run(run.id, run.user, bool(run.system), mark, run.is_mine)
        except (Failure, OSError) as error:
            hint = error.hint if isinstance(error, Failure) else WAY_OUT
            self.failures[run.id] = Failure(str(error), hint)
        else:
            self._notes += notes
            self.recovered_runs.append(about)

    @contextmanager
    def _all_or_nothing(self, about: RunInfo) -> Iterator[Journal]:
        id = new_run_id()
        journal = Journal(user_journals() / id)
        about = {**about, "uid": os.getuid(), "host": os.uname().nodename}
        about["user_journal"] = str(journal.folder)
        self.root_worker.run, self.root_worker.used = {"id": id, "about": _for_root(about)}, False
        roots = Journal(SYSTEM_JOURNALS / id)
        try:
            with waiting("Writing the journal"):
                journal = Journal.begin(journal.folder, about)
            yield journal
            with _signals(signal.SIG_IGN), waiting("Writing the journal"):
                if self.root_worker.used:
                    journal.mark("system")
                    self.root_worker.request("commit", id=id)
                else:
                    journal.mark("committed")
        except BaseException as error:
            if not (journal.committed or roots.committed):
                self._roll_back(journal, error)
                raise
        with waiting("Tidying up"):
            self._notes += self.finish_run(id, journal, self.root_worker.used, "committed")

    def _roll_back(self, journal: Journal, error: BaseException) -> None:
        begun = journal if journal.folder.exists() else None
        try:
            with activity("Stopping, and rolling back what was changed") as rolling_back:
                self._notes += self.finish_run(journal.id, begun, self.root_worker.used, None)
                rolling_back.outcome = "Rolled back. Everything is as it was"
        except Failure as second:
            first = str(error) or "Interrupted."
            raise Failure(f"{first}\n{second.message}", second.hint) from error

    def _apply(self, step: Step, work: Work) -> None:
        if step.needs_root and self._recover_others():
            raise Failure("Another user's interrupted run was recovered first.", "Run this again.")
        started = time.monotonic()
        work.journal.step = self.root_worker.run["step"] = step.id
        with activity(step.summary) as shown:
            if work.fetcher.is_unpacking:
                shown.detail = partial(_left_to_unpack, step.artifacts(), work.fetcher)
            step.apply(work)
        log.write(f"Step {step.id} took {time.monotonic() - started:.2f} s.")

    def _recover_others(self) -> bool:
        """Whether that may have changed what the plan was made from."""
        before, known = len(self.recovered_runs), {*self.failures, self.root_worker.run["id"]}
        for run in all_runs():
            if run.system and run.system.unfinished and run.id not in known:
                self._recover(run)
                if run.id in self.failures:
                    _warn(self.failures[run.id])
        return len(self.recovered_runs) > before


@contextmanager
def locked(warn: bool = True) -> Iterator[Runner]:
    """A run that cannot be recovered stops no other. Without `warn`, the caller reports it."""
    with (
        _signals(signal.default_int_handler),
        run_lock(folders.state() / "lock", log.say),
        closing(RootWorker(log.say)) as root_worker,
    ):
        runner = Runner(root_worker)
        try:
            runner.recover()
            for failure in runner.failures.values() if warn else ():
                _warn(failure)
            yield runner
        finally:
            for note in runner.take_notes():
                log.say(note)


@contextmanager
def _fetching(sources: Sources) -> Iterator[Fetcher]:
    fetcher = Fetcher(sources, keep_archives=False)
    try:
        yield fetcher
    finally:
        with waiting("Stopping downloads and unpacking"):
            fetcher.close()


def _fetch(artifacts: list[Artifact], fetcher: Fetcher) -> None:
    """Downloads show a line of their own."""
    bundle = fetcher.sources.bundle
    with activity(f"Read {bundle.name}") if bundle else waiting("Checking the cache") as shown:
        shown.detail = partial(_left_to_unpack, artifacts, fetcher)
        fetcher.fetch(artifacts)


def _left_to_unpack(artifacts: list[Artifact], fetcher: Fetcher) -> str:
    left = {each for each in artifacts if unpacking.unpacks(each) and not fetcher.is_ready(each)}
    return f"{counted(len(left), 'file')} to unpack" if left else ""


def _warn(failure: Failure) -> None:
    log.say(f"warning: {failure.message}\n{failure.hint}")


def _for_root(about: RunInfo) -> RunInfo:
    """A run with a recipe is undone by building that again, so root need not keep its half.

    Everyone can read root's journal, and a recipe is the user's own business.
    """
    public = about.copy()
    if "recipe" in public:
        del public["recipe"]
        public["undoable"] = False
    return public


@contextmanager
def _signals(handler: Any) -> Iterator[None]:
    # A signal that was ignored when we started, as under nohup, stays ignored.
    live = [number for number in _STOP_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, handler) for number in live}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)
