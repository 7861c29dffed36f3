"""conda's environment files. Their Python packages are taken from the package index."""

from pathlib import Path
from typing import Any

from gpusetup.base.errors import BadInput
from gpusetup.base.user_text import read_text
from gpusetup.projects.needs import Needs
from gpusetup.projects.readers.conda_specs import add_conda_packages, note_channels
from gpusetup.projects.readers.requirements_txt import RequirementLines

MAX_CHARACTERS = 500_000


def read_environment(path: Path, needs: Needs) -> None:
    text = read_text(path)
    entries, channels = _parsed(text, path)
    note_channels(channels, needs)
    add_conda_packages([entry for entry in entries if isinstance(entry, str)], path, needs)
    from_conda, needs.requirements = needs.requirements, []
    lines = RequirementLines(needs)
    for entry in entries:
        if isinstance(entry, str):
            continue
        pip = entry.get("pip") or [] if isinstance(entry, dict) and "pip" in entry else None
        if not isinstance(pip, list) or not all(isinstance(line, str) for line in pip):
            hint = "Each entry is a package, such as `- numpy=1.19`, or `- pip:` with a list."
            raise BadInput(f"{path}: dependencies has an entry that is no package.", hint)
        for line in pip:
            number = text.count("\n", 0, text.rindex(line)) + 1 if line in text else None
            where = f"{path}, line {number}" if number else f"{path}: pip"
            lines.read_line(line.replace("-r file:", "-r "), path.parent, where)
    # conda runs pip last, so pip's version wins.
    from_pip = {each.name for each in needs.requirements}
    needs.requirements[:0] = [each for each in from_conda if each.name not in from_pip]
    needs.from_conda = [name for name in needs.from_conda if name not in from_pip]


def _parsed(text: str, path: Path) -> tuple[list[Any], list[str]]:
    """Its dependencies and its channels."""
    import yaml

    if len(text) > MAX_CHARACTERS:
        raise BadInput(f"{path} has over {MAX_CHARACTERS} characters.", "Check the path.")
    try:
        # The base loader keeps every value as text, so that 3.10 does not become 3.1.
        data = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        problem = " ".join(str(error).replace('in "<unicode string>", ', "at ").split())[:300]
        hint = "Indent with spaces, and start each package with `- `."
        raise BadInput(f"{path} is not valid YAML: {problem}", hint) from None
    entries = data.get("dependencies") if isinstance(data, dict) else None
    if not isinstance(entries, list):
        hint = "A conda environment has `dependencies:`, with one `- package` on each line."
        raise BadInput(f"{path} has no list of dependencies.", hint)
    channels = data.get("channels")
    return entries, list(map(str, channels)) if isinstance(channels, list) else []
