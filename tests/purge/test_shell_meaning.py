"""Generated startup files, run by the real shells before and after the edit."""

import random
import re
import shutil
import subprocess

import pytest

from gpusetup.purge.shell.editing import edit_scripts
from gpusetup.purge.shell.script import Script

pytestmark = pytest.mark.slow

C = "/usr/local/cuda"
LISTS = ("PATH", "LD_LIBRARY_PATH", "CPATH")
NAMES = (*LISTS, "CUDA_HOME", "OTHER")
# What a shell starts with, besides PATH.
STARTS = (
    {},
    {"LD_LIBRARY_PATH": "", "CPATH": "", "CUDA_HOME": ""},
    {"LD_LIBRARY_PATH": "/old/lib", "CPATH": "/old/a:/old/b"},
    {"LD_LIBRARY_PATH": "/old/lib", "CUDA_HOME": "/old/home"},
)
FRAMES = (
    *("@  # note", "@; @", "echo 1; @", "@; echo 2", "true && @", "false && @", "true && @ && @"),
    *("@ && echo 3", "false ||\n  @", "true || @ && @", "if true; then @; fi", "( @ )", "{ @; }"),
    *("if false; then\n @\nelse\n @\n @\nfi", "if false; then @; elif true; then @; fi"),
    *("f% () {\n @\n}\n@\nf%", "function g% { @; }; g%", "h%() { false; @; }; h% && echo 4"),
    *("never%() { @; }", "case x in y) @;; *) @; @ ;; esac", "for i in 1 2; do\n@\n@\ndone"),
    *("while false; do @; done", "cat <<'E'\n@\nE", 'echo $(( 1 << 2 )) "it\'s"', "@ | cat"),
    "false; @; echo $?",
)


def gone(path):
    return bool(re.match(rf"{C}(-11\.4)?(/|$)", path))


def sh_assignment(rng, shell):
    name = rng.choice(LISTS)
    cuda = [f"{C}/bin", f"{C}-11.4/lib64/", "$CUDA_HOME/lib", "${CUDA_HOME}/bin"]
    others = ["/a", "/b/cuda", f"{C}-12.8/bin", "~/bin"] * 3 + ["", "$OTHER", "$CPATH", "$HOME"]
    entries = [
        rng.choice(rng.choice([cuda, cuda, others])) for _ in range(rng.choice([1, 1, 2, 3]))
    ]
    form = rng.choice(["plain"] * 4 + ["before", "before", "after", "+=", "+=", "odd", "replace"])
    if form == "plain":
        own = rng.choice([f"${name}", f"${{{name}}}", f"${{{name}:-}}"])
        entries.insert(rng.randint(0, len(entries)), own)
    whole = rng.choice(['"', ""])
    if not whole:
        entries = [rng.choice(["{}", '"{}"']).format(entry) for entry in entries]
    value = rng.choice([":", ":", ":\\\n"]).join(entries)
    before, after = f"${{{name}:+:${{{name}}}}}", f"${{{name}:+${name}:}}"
    shape = {
        "before": f"@{before}",
        "after": f"{after}@",
        "+=": rng.choice([":@", ":@", ":@:", "@", f"${{{name}:+:}}@"]),
        "odd": rng.choice(
            [
                *(f"@{before}:/c", f"/c:{after}@", f"@:{after}", f"@{before}/c", f"${name}/c:@"),
                *(f"{after}@${{CPATH:+:$CPATH}}", f"@:${{{name}:-/d}}", f"@${{{name}+:${name}}}"),
                f"@:${{{name}#*:}}",
            ]
        ),
    }.get(form, "@")
    start = rng.choice(["export ", "export ", "", "", "typeset -gx "])
    if form == "+=" and shell == "zsh":
        start = ""  # zsh rejects `export A+=`
    return f"{start}{name}{'+' * (form == '+=')}={whole}{shape.replace('@', value)}{whole}"


def sh_command(rng, shell):
    if rng.random() < 0.75:
        return sh_assignment(rng, shell)
    name = rng.choice(NAMES[1:])
    odd = [
        *(
            f"export CUDA_HOME={C}",
            f"CUDA_HOME={C}-11.4",
            f"CUDA_HOME={C}-12.8",
            "export CUDA_HOME",
        ),
        *(f'[ -n "${name}" ] && echo set', f"OTHER=${{{name}:-/d}}", f"OTHER=${name}"),
        *(f"unset {name}", f"{name}=", f"export {name}", "set -u", f"[[ -v {name} ]] && echo is"),
        f"export CUDA_HOME={C} CPATH=$CUDA_HOME/include:$CPATH",
        f"case :$PATH: in *:{C}/bin:*) ;; *) PATH={C}/bin:/e:$PATH;; esac",
    ]
    if shell == "zsh":
        odd += [f"path+=({C}/bin /z)", "path=($CUDA_HOME/bin $path)", "path=(/z $path)"]
        odd += ["typeset -U PATH path", "OTHER=$path[1]"]
    return rng.choice(odd)


def sh_files(rng, shell):
    """`login` and `rc` are read in turn. `rc` may source `sourced`, and eval `unseen`."""

    def lines(count):
        frames = (rng.choice(["@", rng.choice(FRAMES)]) for _ in range(count))
        named = (frame.replace("%", str(rng.randrange(10**6))) for frame in frames)
        return [re.sub("@", lambda _: sh_command(rng, shell), frame) for frame in named]

    rc = [f"export CUDA_HOME={C}"] * (rng.random() < 0.8) + lines(rng.randint(1, 4))
    for line, share in ((". ./sourced", 0.3), ('eval "$(< unseen)"', 0.1)):
        if rng.random() < share:
            rc.insert(rng.randint(0, len(rc)), line)
    return {
        "login": "\n".join(lines(rng.choice([0, 0, 1]))) + "\n",
        "rc": "\n".join(rc) + rng.choice(["\n", ""]),
        "sourced": "\n".join(lines(1)) + "\n" if ". ./sourced" in rc else "",
        "unseen": "export PATH=$CUDA_HOME/bin:$PATH LD_LIBRARY_PATH=/u:$LD_LIBRARY_PATH\n",
    }


def fish_files(rng, _):
    def command(_):
        name = rng.choice(LISTS)
        pool = [f"{C}/bin", f"{C}/lib64", "$CUDA_HOME/lib", "/a", f"{C}-12.8/bin", "$CPATH"]
        entries = rng.choices(pool, k=rng.randint(1, 2))
        extended = rng.sample([*entries, f"${name}"], len(entries) + 1)
        return rng.choice(
            [f"set {rng.choice(['-gx', '-gx', '-g'])} {name} {' '.join(extended)}"] * 6
            + [f"set -gx {option} {name} {' '.join(entries)}" for option in ("", "-a", "-p")]
            + [f"set -gx CUDA_HOME {C}", f"set -gx CUDA_HOME {C}-12.8"]
            + ["set -q CUDA_HOME; and echo set", f'set -gx {name} "/q:${name}"']
            + [f"set -gx {name} {C}/bin ${name} (echo /s)", f"set -gx OTHER ${name}[1]"]
        )

    frames = ["@"] * 6 + ["if true\n@\nend", "if false; @; else if true; @; end", "false; or @"]
    frames += ["function f\n@\nend\n@\nf", "for i in 1 2\n@\n@\nend", "begin; @; end"]
    rc = [f"set -gx CUDA_HOME {C}", *rng.choices(frames, k=rng.randint(1, 4)), "source ./sourced"]
    sourced = rng.choice(["", "", command(None)])
    return {"login": "", "rc": re.sub("@", command, "\n".join(rc)), "sourced": sourced}


def edit(files):
    """The files afterwards, and the lines that are listed in each."""
    scripts = [
        Script("login", files["login"]),
        Script("rc", files["rc"], {"./sourced": ["sourced"]}),
        Script("sourced", files["sourced"], editable=False, only_sourced=True),
    ]
    results = dict(zip(("login", "rc", "sourced"), edit_scripts(scripts, gone), strict=True))
    texts = {name: result.text for name, result in results.items()}
    return files | texts, {name: set(result.left) for name, result in results.items()}


def run_from(shell, start):
    """Reads the current folder's files, and prints each variable and whether it is exported."""
    start = {"PATH": "/usr/bin:/bin"} | start
    if shell == "fish":
        lines = [f"set -e -g {name}" for name in NAMES]
        lines += [f"set -gx {name} '{value}'" for name, value in start.items()]
        lines += ["source login", "source rc"]
        lines += [f'printf "\\1%s\\2" "${n}"; set -qx {n}; and printf export' for n in NAMES]
        return "\n".join([*lines, "printf '\\0'"])
    kind = "${(t)@-}" if shell == "zsh" else "${@@a}"
    exports = " ".join(f"{name}={value}" for name, value in start.items())
    shown = " ".join(f'"${{{name}-}}" "{kind.replace("@", name, 1)}"' for name in NAMES)
    read = "cat() { while read -r line; do :; done; }; . ./login; . ./rc; set +u"
    return f"(export {exports}; {read}; printf '\\1%s\\2%s' {shown}) </dev/null 2>&1; printf '\\0'"


def outcomes(shell, cases, folder):
    """For each case and start: what it prints, and its variables' entries less CUDA's."""
    for number, files in enumerate(cases):
        (folder / f"{number:05}").mkdir(parents=True)
        for name, text in files.items():
            (folder / f"{number:05}" / name).write_text(text)
    runs = "\n".join(run_from(shell, start) for start in STARTS)
    loop = f"cd $each\n{runs}\ncd ..\n"
    loop = f"for each in *\n{loop}end" if shell == "fish" else f"for each in *; do\n{loop}done"
    command = [shutil.which(shell), "--no-config" if shell == "fish" else "+e", "-c", loop]
    said = subprocess.check_output(command, cwd=folder, env={"HOME": str(folder.parent)}, text=True)
    rows = [parsed(row) for row in said.split("\0")[:-1]]
    return [rows[n : n + len(STARTS)] for n in range(0, len(rows), len(STARTS))]


def parsed(row):
    printed, *variables = row.split("\1")
    found = {"printed": printed}
    for name, variable in zip(NAMES, variables, strict=False):
        value, kind = variable.split("\2")
        # As for the loader, a variable that is empty is as good as one that is not set.
        if rest := ":".join(entry for entry in value.split(":") if not gone(entry)):
            found[name] = rest, kind == "x" or "export" in kind
    return found


def faults(shell, cases, results, folder):
    before, after = (outcomes(shell, c, folder / n) for n, c in (("a", cases), ("b", results)))
    for files, result, olds, news in zip(cases, results, before, after, strict=True):
        for start, old, new in zip(STARTS, olds, news, strict=True):
            if re.search("unbound variable|parameter not set", old["printed"]):
                continue
            # The one exception: without its assignment, CUDA_HOME is what the shell inherited.
            if "CUDA_HOME" not in old and new.get("CUDA_HOME") == (start.get("CUDA_HOME"), True):
                del new["CUDA_HOME"]
            if old != new:
                yield files, result, start, old, new
                break


def generated(shell, seeds):
    return [(fish_files if shell == "fish" else sh_files)(random.Random(s), shell) for s in seeds]


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_every_variable_keeps_its_old_entries_less_cudas(shell, tmp_path):
    if not shutil.which(shell):
        pytest.skip(f"needs {shell}")
    cases = generated(shell, range(300))
    results = [edit(files)[0] for files in cases]
    assert next(faults(shell, cases, results, tmp_path), None) is None
    # Leaving every file alone would pass as well.
    assert sum(old != new for old, new in zip(cases, results, strict=True)) > len(cases) / 2


def test_a_file_with_nothing_listed_leaves_no_cuda_entry():
    for files in generated("bash", range(300)):
        result, listed = edit(files)
        for name in ("login", "rc", "sourced"):
            code = re.sub(r"(?s)<<'E'.*?\nE", "", result[name])
            assert listed[name] or not any(map(gone, re.findall(r"/[\w./-]+", code))), result[name]
