"""A state machine of a user who works in their stacks, while commands run, die and meet damage.

Each thing that the user writes is a line that occurs nowhere else. After every step, each such
line must be in the file that it was written to, or in the backups.
"""

import os
import re
import zipfile
from collections import Counter
from itertools import count

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from support import debs
from support.dying import KILLED, run_with_fate

STACKS, STATE = "/root/.local/share/gpusetup/stacks", "/root/.local/state/gpusetup"
SITE = f"{STACKS}/tiny/env/lib/python3.8/site-packages"
OURS, FOREIGN = "/usr/local/cuda-10.1", "/usr/local/cuda-12.8"
INSTALLS = {
    "tiny": ("install", "--profile", "/srv/tiny.toml", "--offline"),
    "old": ("install", "--profile", "/srv/old.toml", "--system"),
}
# Each is a folder that must be there, and a file in it.
PLACES = [
    *((SITE, name) for name in ("six.py", "mine.py", "mine/data.pyc", "_gpusetup_stack.py")),
    (f"{STACKS}/tiny/python/lib/python3.8", "this.py"),
    *((f"{STACKS}/tiny", name) for name in ("notes.txt", "env/pip.conf", "stack.json")),
    (f"{STACKS}/old", "runs/1/weights"),
    *((OURS, name) for name in ("include/cuda.h", "include/cudnn.h", "samples/mine.cu")),
    (FOREIGN, "targets/x86_64-linux/include/cuda.h"),
    ("/etc/ld.so.conf.d", "cuda-10-1.conf"),
    ("/root", ".bashrc"),
]
RECORDS = [
    *(f"{STACKS}/*/{name}" for name in ("stack.json", "recipe.json", ".gpusetup-files.json")),
    f"{STACKS}/*/*/.gpusetup-*.json",
    *(f"{top}/journal/*/*.json*" for top in (STATE, "/var/lib/gpusetup")),
    *("/var/lib/gpusetup/parts/*", "/var/lib/gpusetup/*.json", f"{OURS}/.gpusetup-files.json"),
]
DAMAGE = {
    "cut": lambda content: content[: len(content) // 2],
    "cut at a line": lambda content: content[: content.rfind(b"\n", 0, len(content) // 2) + 1],
    "zeros": lambda content: bytes(len(content)),
    "wrong shape": lambda content: b'{"format": 1}\n',
    "deleted": lambda content: None,
}
WATCHED = (
    *("/root/.local/share/gpusetup", "/root/.bashrc", f"{STATE}/kept", f"{STATE}/journal"),
    *("/var/lib/gpusetup", "/etc/ld.so.conf.d", "/usr/local/cuda-*", "/usr/local/.gpusetup-*"),
)
IN_THE_BACKUPS = re.compile(r"/gpusetup/(kept|journal)/|/\.gpusetup-discarded-")
MARK = re.compile(rb"# the user's line (\d+)\n")

stacks = st.sampled_from(list(INSTALLS))
# The number of file operations after which the command is killed, if it has that many.
kills = st.none() | st.integers(0, 90)


def prepare(machine, stand_ins):
    """Once for all sequences: the profiles, and their files in the cache."""
    # dpkg would take most of the time. The tests of each case cover its part.
    machine.sh("mv /usr/bin/dpkg /usr/bin/dpkg.hidden; mv /var/lib/dpkg/status{,.hidden}")
    machine.write("/srv/old.toml", stand_ins.profile(framework=False))
    machine.write("/srv/tiny.toml", '[python]\nversion = "3.8"\npackages = ["six==1.16.0"]\n')
    machine.gpusetup("lock", "/srv/tiny.toml")
    machine.gpusetup("install", "--profile", "/srv/tiny.toml")


def run_sequences(machine, sequences, steps, first_seed=0):
    """Returns how often each thing happened."""
    tally = Counter()
    chosen = settings(
        max_examples=sequences,
        stateful_step_count=steps,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(first_seed)(lambda: UsersWork(machine, tally)), settings=chosen)
    return tally


class UsersWork(RuleBasedStateMachine):
    def __init__(self, machine, tally):
        super().__init__()
        self.machine, self.tally = machine, tally
        self.numbers, self.written, self.seen = count(), {}, {}

    @initialize(stack=stacks, kill=kills, places=st.sets(st.sampled_from(PLACES), min_size=3))
    def begin(self, stack, kill, places):
        gone = " ".join((*WATCHED[:5], *WATCHED[6:], "/usr/local/cuda", "/etc/ld.so.conf.d/cuda*"))
        self.machine.sh(f"rm -rf {gone} /var/log/nvidia /var/log/cuda* /usr/share/*/nvvp.desktop")
        debs.runfile_toolkit(self.machine, "12.8.0")
        self.machine.path("/root/.bashrc").write_text(f"export PATH={FOREIGN}/bin:$PATH\n")
        self.tally["sequences"] += 1
        self.install(stack, kill)
        self.edit(places, "append")

    @rule(stack=stacks, kill=kills)
    def install(self, stack, kill):
        self.command(*INSTALLS[stack], kill=kill)

    @rule(stack=stacks, kill=kills)
    def uninstall(self, stack, kill):
        self.command("uninstall", "--profile", f"/srv/{stack}.toml", kill=kill)

    @rule(kill=kills)
    def purge(self, kill):
        self.command("purge", kill=kill)

    @rule(kill=kills)
    def undo(self, kill):
        if "--give-up" in self.command("undo", kill=kill, statuses=(0, 1, 3)).stderr:
            self.command("undo", "--give-up", kill=None)

    @rule()
    def pip_install(self):
        number, line = self.new_line()
        name = f"package{number}"
        wheel, info = f"/srv/{name}-1.0-py3-none-any.whl", f"{name}-1.0.dist-info"
        with zipfile.ZipFile(self.machine.path(wheel), "w") as archive:
            archive.writestr(f"{name}.py", line)
            archive.writestr(
                f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n"
            )
            archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            archive.writestr(f"{info}/RECORD", "")
        pip = [f"{STACKS}/tiny/env/bin/python", "-m", "pip", "install", "--no-index", wheel]
        if self.machine.run(pip, status=None).returncode == 0:
            self.written[number] = f"{SITE}/{name}.py"
            self.tally["pip installs"] += 1

    @rule(
        places=st.sets(st.sampled_from(PLACES), min_size=1),
        how=st.sampled_from(["append", "replace", "keep size and time"]),
    )
    def edit(self, places, how):
        for folder, name in sorted(places):
            if not self.machine.path(folder).is_dir():
                continue
            path, (number, line) = self.machine.path(f"{folder}/{name}"), self.new_line()
            path.parent.mkdir(parents=True, exist_ok=True)
            before = path.read_bytes() if path.exists() else b""
            if how == "keep size and time" and name.endswith(("six.py", "this.py")) and before:
                facts = path.stat()
                if MARK.search(before):
                    continue
                path.write_bytes(line + b"#" * (len(before) - len(line)))
                os.utime(path, ns=(facts.st_atime_ns, facts.st_mtime_ns))
            elif how == "replace":  # as an editor saves; in an rc file, inside gpusetup's block
                head, end, tail = before.partition(b"# <<< gpusetup")
                path.unlink(missing_ok=True)
                path.write_bytes(head + line + end + tail)
            else:
                with path.open("ab") as file:
                    file.write(line)
            self.written[number] = f"{folder}/{name}"
            self.tally["edits"] += 1

    @rule(which=st.integers(0, 1000), how=st.sampled_from(list(DAMAGE)))
    def damage_a_record(self, which, how):
        top = self.machine.path("/")
        records = sorted(path for pattern in RECORDS for path in top.glob(pattern[1:]))
        if records := [path for path in records if not MARK.search(path.read_bytes())]:
            record = records[which % len(records)]
            content = DAMAGE[how](record.read_bytes())
            record.unlink() if content is None else record.write_bytes(content)
            self.tally["damaged records"] += 1

    @invariant()
    def all_is_in_place_or_in_the_backups(self):
        found = {}
        for path, numbers in self.files_with_lines():
            for number in numbers:
                found.setdefault(number, []).append(path)
        for number, place in self.written.items():
            paths = found.get(number, [])
            assert place in paths or any(map(IN_THE_BACKUPS.search, paths)), (number, place, paths)

    def command(self, *arguments, kill, statuses=(0,)):
        if kill is None:
            result, killed = self.machine.gpusetup(*arguments, "--yes", status=None), False
        else:
            options = {"fate": "kill-anywhere"}
            result, killed = run_with_fate(self.machine, kill, *arguments, "--yes", **options)
        self.tally.update(["commands", *["kills"] * killed])
        assert "has a bug" not in result.stderr and "Traceback" not in result.stderr, result.stderr
        assert result.returncode in ((KILLED,) if killed else statuses), result.stderr
        return result

    def new_line(self):
        number = next(self.numbers)
        return number, b"# the user's line %d\n" % number

    def files_with_lines(self):
        top = self.machine.path("/")
        for place in (path for pattern in WATCHED for path in top.glob(pattern[1:])):
            for folder, _, names in (
                os.walk(place) if place.is_dir() else [(place.parent, (), [place.name])]
            ):
                for path in (
                    f"{folder}/{name}" for name in names if "__pycache__" not in str(folder)
                ):
                    facts = os.lstat(path)
                    if facts.st_size < 200_000 and not os.path.islink(path):
                        key = facts.st_ino, facts.st_ctime_ns
                        if key not in self.seen:
                            with open(path, "rb") as file:
                                self.seen[key] = list(map(int, MARK.findall(file.read())))
                        yield path.removeprefix(str(top)), self.seen[key]
