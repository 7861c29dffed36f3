"""A shell's start-up file: which ones a user has, and how to change one without harm."""

import os
from dataclasses import dataclass
from pathlib import Path

from gpusetup.base import files, folders
from gpusetup.base.errors import Refused
from gpusetup.install.shell import block
from gpusetup.install.shell.login_shell import login_shell
from gpusetup.transaction.changes import Backup, Change, Reverting
from gpusetup.transaction.journal import Journal

LARGEST_RC = 16 << 20
_LOGIN_FILES = (".bash_profile", ".bash_login", ".profile")


@dataclass(frozen=True)
class RcFile:
    path: Path
    dialect: str  # sh, fish or csh
    wanted: bool  # whether it should have a block; one that has it is kept up to date anyway

    @property
    def real(self) -> Path:
        """A link stays a link: the file behind it is edited."""
        return Path(os.path.realpath(self.path))

    @property
    def writable(self) -> bool:
        if not self.real.exists():
            home = files.nearest_existing(self.real)
            return os.access(home, os.W_OK) and (
                home == self.real.parent or not self.path.is_symlink()
            )
        # Root could write a read-only file, but somebody made it so on purpose.
        facts = self.real.stat()
        allowed = bool(facts.st_mode & 0o222) and os.access(self.real, os.R_OK | os.W_OK)
        return allowed and self.real.is_file()

    def read(self) -> bytes | None:
        return _read(self.real)

    def write(self, journal: Journal, content: bytes | None) -> None:
        real, before = self.real, self.read()
        journal.make_folder(real.parent)
        backup = journal.new_backup_path(real.name)
        if before is not None:
            files.write_atomically(backup, before)
        written = journal.new_backup_path(real.name)
        if content is not None:
            files.write_atomically(written, content)
        journal.record(BlockChanged(str(real), str(backup), str(written)))
        _write(real, content)

    def write_for_good(self, content: bytes) -> None:
        """For what no run is to take back."""
        self.real.parent.mkdir(parents=True, exist_ok=True)
        _write(self.real, content)


def users_rc_files() -> list[RcFile]:
    home, shell = folders.home(), login_shell().family
    zshrc = Path(os.environ.get("ZDOTDIR") or home, ".zshrc")
    fish = folders.xdg("XDG_CONFIG_HOME", ".config") / "fish"
    logins = [home / name for name in _LOGIN_FILES]
    login = next(filter(os.path.exists, logins), logins[-1])
    found = [
        RcFile(home / ".bashrc", "sh", True),
        *(RcFile(path, "sh", _login_needs_block(path, path == login)) for path in logins),
        RcFile(zshrc, "sh", shell == "zsh" or zshrc.exists()),
        RcFile(fish / "conf.d/gpusetup.fish", "fish", shell == "fish" or fish.is_dir()),
    ]
    distinct: dict[Path, RcFile] = {}
    for rc in sorted(found, key=lambda rc: not rc.wanted):
        distinct.setdefault(rc.real, rc)
    return list(distinct.values())


def everyones_rc_files() -> list[RcFile]:
    # zsh on Debian and fish anywhere do not read /etc/profile.d.
    zprofile, fish = Path("/etc/zsh/zprofile"), Path("/etc/fish/conf.d/gpusetup.fish")
    return [
        RcFile(Path("/etc/profile.d/gpusetup.sh"), "sh", True),
        RcFile(zprofile, "sh", zprofile.exists() and b"emulate sh" not in (_read(zprofile) or b"")),
        RcFile(fish, "fish", fish.parent.is_dir()),
    ]


def _login_needs_block(login: Path, bash_reads_it: bool) -> bool:
    """A login shell may skip ~/.bashrc, or put the user's own pip first after reading it."""
    if login.name == ".profile" and login_shell().reads_only_profile:
        return True
    own = (folders.home() / d / name for d in (".local/bin", "bin") for name in ("python", "pip"))
    return bash_reads_it and (
        b".bashrc" not in (_read(login) or b"") or any(map(os.path.exists, own))
    )


def _read(path: Path) -> bytes | None:
    if not path.is_file() or not os.access(path, os.R_OK):
        return None
    if path.stat().st_size > LARGEST_RC:
        raise Refused(
            f"{folders.tilde(path)} is larger than {LARGEST_RC >> 20} MB, too large to edit.",
            "Look into it, or pass --no-modify-shell.",
        )
    return path.read_bytes()


def _write(path: Path, content: bytes | None) -> None:
    if content is None:
        path.unlink(missing_ok=True)
    elif path.exists() and _must_keep_inode(path):
        with path.open("r+b") as file:
            file.write(content)
            file.truncate()
            os.fsync(file.fileno())
    else:
        files.write_atomically(path, content)


def _must_keep_inode(path: Path) -> bool:
    facts = path.stat()
    not_ours = os.geteuid() not in (0, facts.st_uid) or not os.access(path.parent, os.W_OK)
    return facts.st_nlink > 1 or not_ours or facts.st_dev != path.parent.stat().st_dev


@dataclass(frozen=True)
class BlockChanged(Change):
    """`before` and `after` are copies of the file; where one is missing, so was the file."""

    path: str
    before: str
    after: str

    def touches(self) -> list[Path]:
        return [Path(self.path)]

    def backups(self) -> list[Backup]:
        edited = block.may_be_edited(_read(Path(self.before)))
        before = Backup(Path(self.before), Path(self.path) if edited else None)
        return [before, Backup(Path(self.after))]

    def describe_revert(self) -> str:
        verb = "restore" if block.block_in(_read(Path(self.before))) else "remove"
        return f"{verb} gpusetup's block in {folders.tilde(self.path)}"

    def revert(self, reverting: Reverting) -> None:
        path = Path(self.path)
        files.remove_draft(path)
        now, before, after = (_read(Path(name)) for name in (self.path, self.before, self.after))
        if now == before:
            return
        if now == after or (reverting.committed_at is None and _is_torn(now, before, after)):
            _write(path, before)
        elif block.is_same_or_rewritten(after, now):
            if block.may_be_edited(now):
                reverting.disposal.keep_copy(path)
            _write(path, block.with_earlier_block(now, block.block_in(before)))
        elif block.block_in(now) not in (None, block.block_in(before)):
            name = folders.tilde(path)
            reverting.notes.append(f"Kept gpusetup's block in {name}: it has changed since.")


def _is_torn(now: bytes | None, before: bytes | None, after: bytes | None) -> bool:
    """Whether a write in place stopped half way."""
    if now is None or before is None or after is None:
        return False
    differences = (i for i, (a, b) in enumerate(zip(now, after, strict=False)) if a != b)
    written = next(differences, min(len(now), len(after)))
    return now[written:] == before[written:]
