"""The editor of startup files, case by case. test_shell_meaning.py runs its edits in shells."""

import random
import re
from pathlib import Path

import pytest

from gpusetup.purge.changes import _merged
from gpusetup.purge.shell.editing import edit_scripts, edited, mentions
from gpusetup.purge.shell.script import Script

C = "/usr/local/cuda"
L = "LD_LIBRARY_PATH"
HOME = f"export CUDA_HOME={C}\n"
GUIDE = f"export {L}={C}/lib64${{{L}:+:${{{L}}}}}\n"
UNSEEN = 'eval "$(tool env)"\n'


def gone(path):
    return bool(re.match(rf"{C}(-11\.4)?(/|$)", path))


def edit(text):
    return edited([text], gone)[0]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (f"a\nexport PATH={C}/bin:$PATH  # CUDA\nb\n", "a\nb\n"),
        (f'export PATH="$HOME/bin:{C}/bin:$PATH"\r\n', 'export PATH="$HOME/bin:$PATH"\r\n'),
        (f"\ufeffexport PATH={C}/bin${{PATH:+:${{PATH}}}}\r\nb", "\ufeffb"),
        (f"export A={C}/lib64\\\n      ${{A:+:${{A}}}}\n", ""),
        (f"A={C}/lib64${{A:+:$A}}:/x\n", "A=${A:+${A}:}/x\n"),
        (f"P=/a:\\\n{C}/bin:\\\n$P\n", "P=/a:\\\n$P\n"),
        (f'P="/a":"{C}/bin":"/b"', 'P="/a":"/b"'),
        (f"export A=1 CUDA_HOME={C} B=2\n", "export A=1 B=2\n"),
        (f"CUDA_HOME={C}; export CUDA_HOME\nPATH=$PATH:${{CUDA_HOME}}/bin; ls\n", "ls\n"),
        (f"V=11.4\nPATH+=:{C}-$V/bin\n", "V=11.4\n"),
        (f"if true; then\n  A={C}\n  B={C}\nfi\n", "if true; then\n  :\nfi\n"),
        (f"[ -d /x ] && export A={C}\nb\n", "[ -d /x ] && :\nb\n"),
        (f"export A={C}/lib:$A\nA=/x:$A\n", "export A\nA=/x:$A\n"),
        (
            f"set -gx PATH {C}/bin ~/bin $PATH\nfish_add_path {C}/bin\n",
            "set -gx PATH ~/bin $PATH\n",
        ),
        (f"set -gx CUDA_HOME {C}\nset -gx PATH $CUDA_HOME/bin $PATH\n", ""),
        (f"setenv PATH {C}/bin:${{PATH}}\n", ""),
        (f"if ( -d /x ) setenv PATH {C}/bin:${{PATH}}\n", "if ( -d /x ) :\n"),
        (f'PATH+=":{C}/bin:/opt/tools/bin"\n', 'PATH+=":/opt/tools/bin"\n'),
        (f"export {L}={C}/lib64:{C}/lib\n", f'export {L}=""\n'),
        (f"{HOME}{GUIDE}conda activate base\n", "conda activate base\n"),
        (f"set -gx CPATH {C}/include\n", "set -gx CPATH\n"),
        (f'{HOME}{GUIDE}eval "$(conda shell.bash hook)"\n', 'eval "$(conda shell.bash hook)"\n'),
        (f"A=:{C}/lib::/x:\n", "A=::/x:\n"),
        (f"A=$A:{C}/lib:\n", "A=$A:\n"),
        (f"A='/x:{C}'${{A:+:$A}}':/y'\n", "A='/x'${A:+:$A}':/y'\n"),
        (
            f"export {L}=/a:${L}\n{GUIDE}export {L}=/b:${L}\n",
            f"export {L}=/a:${L}\nexport {L}=/b:${L}\n",
        ),
        (f"{GUIDE}export {L}=/a${{{L}:+:${L}}}\n", f"export {L}=/a${{{L}:+:${L}}}\n"),
        (f"{UNSEEN}{HOME}{GUIDE}", UNSEEN),
        (f'{HOME}{GUIDE}eval "$(dircolors -b)"\n', 'eval "$(dircolors -b)"\n'),
        (f"export PATH={C}/bin${{PATH:+:$PATH}}\n{UNSEEN}", UNSEEN),
        (f"{HOME}CUDA_HOME=/other make\n", "CUDA_HOME=/other make\n"),
        (f"[[ $PATH = *cuda* ]] || PATH={C}/bin:$PATH\n", "[[ $PATH = *cuda* ]] || :\n"),
    ],
)
def test_only_the_cuda_entry_goes(before, after):
    assert edit(before) == after


@pytest.mark.parametrize(
    "text",
    [
        f"export PATH={C}-12.8/bin:{C}text/bin:~{C}/bin:$PATH\n",
        f"# export PATH={C}/bin:$PATH\n",
        f"cat <<-'END'\nexport PATH={C}/bin\n\tEND\n",
        f"echo '\nexport PATH={C}/bin\n'\n",
        f"arguments=(\n  CUDA_HOME={C}\n)\n",
        f"CUDA_HOME={C} make\n",
        f"export CUDA_HOME={C}\nalias tidy='rm -r $CUDA_HOME/lib'\n",
        f"# >>> gpusetup >>>\nexport PATH={C}/bin:$PATH\n# <<< gpusetup <<<\n",
        f'echo "never closed\nexport PATH={C}/bin\n',
    ],
)
def test_leaves_alone(text):
    assert edit(text) == text


@pytest.mark.parametrize(
    ("text", "line", "reason"),
    [
        (f"{GUIDE}export {L}=/opt/lib:${L}\n", 1, f"rc would give {L} an empty entry"),
        (f"{GUIDE}{L}+=:/opt/lib\n", 1, "an empty entry"),
        (f"if a; then {L}=/a:${L}; fi\n{GUIDE}{L}=${L}:/b\n", 2, "an empty entry"),
        (f"{L}=/a\nunset {L}\n{GUIDE}{L}=${L}:/b\n", 3, "an empty entry"),
        (f"export {L}={C}/lib64\nexport {L}=/a:${L}\n", 1, "an empty entry"),
        (f"export LIBRARY_PATH={C}/lib64\n", 1, "means the current folder"),
        (f"set -gx PATH {C}/bin $A\n", 1, "means the current folder"),
        (f"A={C}/lib:/a\nB=$A:/b\nFIRST=${{B%%:*}}\n", 1, "still uses A"),
        (f"PATH=$PATH:{C}/bin\nPATH+=~/bin\n", 1, "still uses PATH"),
        (f"PATH+=/sub:{C}/bin\n", 1, "still uses PATH"),
        (f"PATH={C}/bin:$PATH\nFIRST=$path[1]\n", 1, "still uses PATH"),
        (f"{GUIDE}conda activate work\n", 1, "cannot be read"),
        (f"A={C}/lib:${{A:-}}\nset -u\nA=/a:$A\n", 1, "relies on A having a value"),
        (f"{GUIDE}B=${{{L}:-/lib}}\n", 1, "having a value"),
        (f'{HOME}[ -n "$CUDA_HOME" ] && a\n', 1, "rc still uses CUDA_HOME"),
        (f"{HOME}cat <<E\n$CUDA_HOME/bin\nE\n", 1, "still uses CUDA_HOME"),
        (f"{HOME}path=($CUDA_HOME/bin $path)\n", 2, "it uses CUDA_HOME"),
        (f"CUDA_HOME=/other\n{HOME}", 2, "could keep a value from rc"),
        (f"a && {HOME}PATH=$CUDA_HOME/bin:$PATH\n", 2, "does not always lead to CUDA"),
        (f"{HOME}{UNSEEN}PATH=$CUDA_HOME/bin:$PATH\n", 3, "does not always lead to CUDA"),
        (f"{GUIDE}{UNSEEN}", 1, "cannot be read"),
        (f'f() {{ . "$1"; }}\n{HOME}f x\n', 2, "cannot be read"),
        (f"[[ $PATH = *cuda* ]] || PATH={C}/bin:/a:$PATH\n", 1, "still uses PATH"),
        (f"PATH=$PATH:{C}/bin\nPATH=${{PATH%:*}}\n", 1, "still uses PATH"),
        (f"A={C}/lib${{A:+:$A}}:~/lib\n", 1, "would change its meaning"),
        (f"set -gx A {C}/lib $A\nset A /a $A\n", 1, "to export A"),
    ],
)
def test_a_line_whose_edit_is_not_certain_is_left_and_says_why(text, line, reason):
    [result] = edit_scripts([Script("rc", text)], gone)
    assert result.text == text
    assert reason in result.left[line]


def test_lines_are_numbered_as_they_will_be():
    text = f"PATH=/a:\\\n{C}/bin:\\\n$PATH\nPATH={C}/bin:$PATH\n{GUIDE}{UNSEEN}"
    [result] = edit_scripts([Script("rc", text)], gone)
    assert [result.text.splitlines(keepends=True)[line - 1] for line in result.left] == [GUIDE]


def test_reports_what_it_leaves():
    assert mentions(f'a\nexport CFLAGS="-O2 -I{C}/include"\n# {C}\n', gone) == [2]


def test_any_content_is_survived_and_without_cuda_is_unchanged():
    rng = random.Random(5)
    pieces = [*"\"'`$(){}\\\n;&|#<>=: \r\udcff", "export ", "A=", "<<", "${A:+", "set ", "setenv "]
    pieces += ["if ", "else ", "end", "function ", "case ", "for ", ". ", "eval ", "A+=", "$A", "~"]
    for _ in range(3000):
        text = "".join(rng.choices([*pieces, C], k=rng.randint(0, 25)))
        edit(text)
        assert edit(text.replace(C, "/opt")) == text.replace(C, "/opt")


def test_undo_beside_the_users_later_lines_loses_neither():
    rng = random.Random(7)
    for _ in range(200):
        lines = [rng.choice([f"A{n}={C}\n", f"B{n}=/x:{C}\n", f"echo {n}\n"]) for n in range(6)]
        before, after = "".join(lines).encode(), edit("".join(lines)).encode()
        later = after.splitlines(keepends=True)
        later.insert(rng.choice([0, len(later)]), b"mine\n")
        merged = _merged(before, after, b"".join(later))
        assert merged.count(b"mine\n") == 1 and merged.replace(b"mine\n", b"") == before
        assert _merged(before, after, merged) == merged


@pytest.mark.parametrize("form", ["1", "2"])
def test_gpusetups_block_stays_and_keeps_no_other_line(form):
    sample = Path(__file__).parents[1] / "fixtures/rc-blocks" / form / "system.sh"
    ours = sample.read_text().replace("cuda-10.1", "cuda-11.4")
    theirs = f"{HOME}export PATH=$CUDA_HOME/bin:$PATH\n{GUIDE}"
    assert edit(theirs + ours) == edit(ours + theirs) == ours
    assert mentions(ours, gone) == []
