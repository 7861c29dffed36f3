"""Stand-ins for installed stacks: the records and each package's metadata, and nothing to run."""

import json
import shutil
import zipfile

from gpusetup.base import files
from gpusetup.fetch.wheels import distributions
from gpusetup.install.choosing import choose
from gpusetup.install.layout import Layout
from gpusetup.install.request import Request
from gpusetup.install.stack_record import planned_stack
from gpusetup.records.manifest import Manifest


class PaperStack:
    def __init__(self, profile, scope="user", recipe=None, **options):
        choice = choose(Request(profile=str(profile), scope=scope, **options))
        self.recipe = recipe(choice.recipe) if recipe else choice.recipe
        layout = Layout(self.recipe, choice.folder)
        self.name, self.env = choice.folder.name, choice.folder / "env"
        self.site = self.env / layout.site_packages
        choice.folder.mkdir(parents=True)
        for name, record in (("stack.json", planned_stack(layout)), ("recipe.json", self.recipe)):
            (choice.folder / name).write_bytes(files.json_bytes(record.to_json()))
        for file in self.recipe.lock.files("wheels"):
            self.add(file.name, file.version)
        if self.env.exists():
            Manifest.seal(self.env, "", {}).write(self.env)

    def add(self, name, version, origin=None, requires=()):
        self.remove(name)
        info = self.site / f"{name.replace('-', '_')}-{version}.dist-info"
        info.mkdir(parents=True)
        needs = "".join(f"Requires-Dist: {each}\n" for each in requires)
        (info / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n{needs}")
        (info / "RECORD").write_text(f"{info.name}/direct_url.json,,\n" if origin else "")
        if origin:
            (info / "direct_url.json").write_text(json.dumps(origin))
        return info

    def unpack(self, wheel):
        self.remove(wheel.name.partition("-")[0].replace("_", "-"))
        with zipfile.ZipFile(wheel) as opened:
            opened.extractall(self.site)

    def remove(self, name):
        if info := distributions(self.env).get(name):
            shutil.rmtree(info)
