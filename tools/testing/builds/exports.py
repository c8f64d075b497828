# SPDX-License-Identifier: MIT
"""What a kernel would export, found without compiling it.

Kbuild says which files a configuration builds and with which options, and the
preprocessor says what each of them exports. That takes seconds, and a kernel
takes minutes.
"""

import re
import shlex
import subprocess
from collections.abc import Iterator
from pathlib import Path

COMPILE = re.compile(r"; *gcc -Wp,-MMD,\S+ ([^;\n]*?) -c -o \S+ (\S+\.[cS])\b")
LOCAL_INCLUDE = re.compile(r'^# *include "(.*)"', re.MULTILINE)
EXPORT_MACRO = re.compile(r"\bEXPORT_\w+\((\w+)")
# What the macros leave for the assembler: the name, the licence and the namespace
EXPORT = re.compile(
    r'__export_symbol_(\w+) *:[ ;]*\.asciz "(\w*)"[ ;]*\.asci[iz] "([^"]*)"'
)


def compiled_files(kernel: Path) -> Iterator[tuple[Path, str]]:
    """Each source file of the kernel and its modules, with the compiler's options."""
    # A dry run cannot make what the last steps need, and so ends with an error.
    plan = subprocess.run(
        ["make", "--dry-run", "--keep-going", "-C", kernel, "vmlinux", "modules"],
        capture_output=True,
        text=True,
        check=False,
    )
    for options, name in dict.fromkeys(COMPILE.findall(plan.stdout)):
        if (kernel / name).exists():
            yield kernel / name, options


def names_in_export_macros(source: Path) -> set[str]:
    text = source.read_text(errors="replace")
    included = [source.parent / name for name in LOCAL_INCLUDE.findall(text)]
    texts = [path.read_text(errors="replace") for path in included if path.exists()]
    return set(EXPORT_MACRO.findall("".join([text, *texts])))


def exported_by(kernel: Path, source: Path, options: str) -> list[tuple[str, str, str]]:
    """A file that needs a generated header exports nothing, so the link will tell."""
    command = ["gcc", *shlex.split(options), "-E", "-P", str(source)]
    result = subprocess.run(
        command, cwd=kernel, capture_output=True, errors="replace", check=False
    )
    return EXPORT.findall(result.stdout.replace('\\"', '"'))


def candidates(kernel: Path, missing: set[str]) -> Iterator[tuple[Path, str]]:
    """The files that may export one of `missing`, which the caller makes smaller."""
    others = []
    for source, options in compiled_files(kernel):
        if missing & names_in_export_macros(source):
            yield source, options
        elif b"EXPORT_" in source.read_bytes():
            others.append((source, options))
    # A macro may hide the name. The architectures' libraries have such macros.
    yield from sorted(others, key=lambda other: not other[0].match("arch/*/lib/*"))


def write_symvers(kernel: Path, wanted: set[str]) -> None:
    """Write a Module.symvers that has those of `wanted` that the kernel exports."""
    missing = set(wanted)
    lines = []
    for source, options in candidates(kernel, missing):
        if not missing:
            break
        for name, licence, namespace in exported_by(kernel, source, options):
            if name in missing:
                missing.remove(name)
                macro = "EXPORT_SYMBOL_GPL" if licence else "EXPORT_SYMBOL"
                lines.append(f"0x00000000\t{name}\tvmlinux\t{macro}\t{namespace}\n")
    (kernel / "Module.symvers").write_text("".join(lines))
