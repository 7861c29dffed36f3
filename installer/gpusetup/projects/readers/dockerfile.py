"""A Dockerfile: the image that it starts from, and what it installs."""

import io
import re
from pathlib import Path
from string import Template

from gpusetup.base.errors import BadInput
from gpusetup.base.user_text import read_text
from gpusetup.model.frameworks import framework_named
from gpusetup.projects.needs import Needs
from gpusetup.projects.readers.commands import read_commands

MAX_CHARACTERS = 100_000


def read_dockerfile(path: Path, needs: Needs) -> None:
    from dockerfile_parse import DockerfileParser

    if len(text := read_text(path)) > MAX_CHARACTERS:
        raise BadInput(f"{path} has over {MAX_CHARACTERS} characters.", "Check the path.")
    dockerfile = DockerfileParser(fileobj=io.BytesIO(text.encode()))
    try:
        steps = list(zip(dockerfile.structure, dockerfile.context_structure, strict=True))
        images = dockerfile.parent_images
    except ValueError as error:
        raise BadInput(f"{path} is not a valid Dockerfile: {error}.") from None
    for step, context in steps:
        if step["instruction"] == "RUN":
            command = Template(step["value"]).safe_substitute(context.args | context.envs)
            read_commands(command, path, needs)
    for image in images:
        _read_image(image, path, needs)


def _read_image(image: str, path: Path, needs: Needs) -> None:
    name, _, tag = image.rpartition("/")[2].partition(":")
    version = re.match(r"v?(\d{1,2}\.\d{1,2}(\.\d{1,2})?)(?!\d)", tag)
    if cuda := re.search(r"cuda:?(\d{1,2}\.\d)", f"{name}:{tag}"):
        needs.cuda = needs.cuda or cuda[1]
    if name == "python" and version and not needs.python:
        needs.set_python(".".join(version[1].split(".")[:2]), path)
    if not (kind := framework_named(name)):
        return
    # NVIDIA's images are named after their month.
    if month := re.match(r"(1[7-9]|[23]\d)\.(0[1-9]|1[0-2])\b", tag):
        needs.day, version = f"20{month[1]}-{month[2]}-28", None
    bound = "" if version is None else f"=={version[1]}" + ("" if version[2] else ".*")
    needs.add(kind.name + bound, path)
