"""A program that was written against the first release's modules still finds all that it names."""

import ast
import importlib
import inspect
import sys

from gpusetup.compatibility.table import OLD_NAMES
from support import debs

# Not modules of ours: a stack's Python or Ansible runs these files.
SCRIPTS = {"probes", "roles", "__main__"}


def is_public(name):
    return not name.startswith("_") or name == "__init__"


def definitions(body):
    """Each public name that these statements define, with its statement."""
    for node in body:
        targets = getattr(node, "targets", [getattr(node, "target", node)])
        for target in targets:
            for each in getattr(target, "elts", [target]):
                name = getattr(each, "id", getattr(each, "name", "_"))
                if is_public(name):
                    yield name, node


def parameters(node):
    """Those of a function, or the fields of a dataclass."""
    if isinstance(node, ast.FunctionDef):
        return [each.arg for each in (*node.args.args, *node.args.kwonlyargs)]
    if isinstance(node, ast.ClassDef) and "dataclass" in str(
        list(map(ast.unparse, node.decorator_list))
    ):
        annotated = (each for each in node.body if isinstance(each, ast.AnnAssign))
        return [a.target.id for a in annotated if "ClassVar" not in ast.unparse(a.annotation)]
    return []


def missing_in(module_name, source):
    module = importlib.import_module(module_name)
    for name, node in definitions(ast.parse(source).body):
        if not hasattr(module, name):
            yield name
            continue
        now = getattr(module, name)
        yield from missing_keywords(name, node, now)
        if isinstance(node, ast.ClassDef):
            fields = {field for each in now.__mro__ for field in inspect.get_annotations(each)}
            for member, inner in definitions(node.body):
                if hasattr(now, member):
                    yield from missing_keywords(f"{name}.{member}", inner, getattr(now, member))
                elif member not in fields and not hasattr(now, "__getattr__"):
                    yield f"{name}.{member}"


def missing_keywords(name, node, now):
    if callable(now):
        keywords = (word for word in parameters(node) if word not in ("self", "cls"))
        yield from (f"{name}({word})" for word in keywords if not accepts(now, word))


def accepts(function, keyword):
    function = function.__init__ if inspect.isclass(function) else function
    place = f"{function.__module__.removeprefix('gpusetup.')}:{function.__qualname__}"
    taken = inspect.signature(function).parameters
    takes_any = any(each.kind == each.VAR_KEYWORD for each in taken.values())
    return takes_any or OLD_NAMES.get(f"{place}({keyword})", keyword) in taken


def test_every_public_name_member_and_keyword_of_the_first_release(released_source):
    missing = []
    for path in sorted(released_source.glob("installer/gpusetup/**/*.py")):
        parts = path.relative_to(released_source / "installer").with_suffix("").parts
        if SCRIPTS.isdisjoint(parts):
            module = ".".join(parts).removesuffix(".__init__")
            missing += [f"{module}:{name}" for name in missing_in(module, path.read_text())]
    assert not missing, "\n".join(missing)


def test_old_keywords_and_attributes_reach_the_new_ones():
    from gpusetup.host.dpkg import Package

    package = Package("cuda", "1", "amd64", "", 0, held=True, state="installed")
    assert package.held is package.on_hold is True


def test_a_step_that_has_only_check_is_planned():
    from gpusetup.engine.step import Step

    class Theirs(Step):
        id = summary = "theirs"

        def __init__(self, answer):
            self.answer = answer

        def check(self):
            return self.answer

        def apply(self, work):
            pass

    assert [Theirs(answer).needed for answer in (None, "", "it is old")] == [False, True, True]
    assert Theirs("it is old").reason == "it is old"


def test_the_first_releases_own_survey_comes_to_todays_plan(released_source, root):
    debs.runfile_toolkit(root, "10.1.243")
    debs.runfile_toolkit(root, "12.2.0", "/opt/cuda-env")
    debs.install(root, [*debs.nvidia_toolkit("11.4"), *debs.nvidia_shared(), *debs.nvidia_driver()])
    root.sh(
        "mkdir /opt/cuda-env/conda-meta; echo CUDA_HOME=/usr/local/cuda-10.1 >> /etc/environment"
    )
    compare = """if True:
        import runpy, sys
        from gpusetup.planning.purge_survey import survey
        from gpusetup.planning.purge_choice import Choice
        for choice in Choice(), Choice(only=["10.1"]), Choice(making_room_for="12.4"):
            old, new = runpy.run_path(sys.argv[1])["survey"](choice), survey(choice)
            assert old.paths and old.edits and old.outline() == new.outline(), choice
            assert (old.kept, tuple(old.staying)) == (new.kept, new.staying), choice
    """
    survey = released_source / "installer/gpusetup/planning/purge_survey.py"
    root.run([sys.executable, "-c", compare, survey])


def test_conda_names_still_has_every_kind_of_package_that_the_index_lacks():
    from gpusetup.catalog.tables import conda_names

    assert {"ffmpeg", "hdf5", "cudnn"} <= set(conda_names()[1])
