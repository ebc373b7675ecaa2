"""The build backend (PEP 517): compiles the C sources, and packs them with the Python package.

SANDBOX_CLI_BUILD may name a tree in which `make` has run; nothing is compiled then.
"""

from __future__ import annotations

import base64
import hashlib
import io
import os
import re
import shlex
import shutil
import stat
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import zipfile
from pathlib import Path

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

HERE = Path(__file__).resolve().parent
# A source distribution has the C tree inside it.
ROOT = HERE / "native" if (HERE / "native").is_dir() else HERE.parent.parent
PROJECT = tomllib.loads((HERE / "pyproject.toml").read_text())["project"]
VERSION = re.findall(r"AC_INIT\(\[.*?\], \[(.*?)\]", (ROOT / "configure.ac").read_text())[0]
STEM = f"{PROJECT['name'].replace('-', '_')}-{VERSION}"
TAG = "py3-none-" + re.sub(r"\W", "_", sysconfig.get_platform())

# Each file's place in the package's _lib/, and in a build tree.
BINARIES = {
    "libsandbox-cli.so": "src/.libs/libsandbox-cli.so",
    "sandbox-cli": "src/sandbox-cli",
    "libexec/sandbox-cli-launcher": "src/libexec/sandbox-cli-launcher",
    "libexec/sandbox-cli-guest": "src/libexec/sandbox-cli-guest",
}

CC = shlex.split(os.environ.get("CC", "cc"))
_COMPILE = [*CC, *shlex.split(os.environ.get("CPPFLAGS", "")), "-xc", "-", "-o", "probe"]
# A command that works if the thing is there, a header for it to include, and the packages.
NEEDS = [
    ([*CC, "--version"], "", "gcc", "gcc"),
    (["make", "--version"], "", "make", "make"),
    (["autoreconf", "--version"], "", "autoconf", "autoconf"),
    (["automake", "--version"], "", "automake", "automake"),
    (["libtoolize", "--version"], "", "libtool", "libtool"),
    (["pkg-config", "--version"], "", "pkg-config", "pkgconf-pkg-config"),
    (["pkg-config", "libpipeline"], "", "libpipeline-dev", "libpipeline-devel"),
    (["pkg-config", "libbsd"], "", "libbsd-dev", "libbsd-devel"),
    (["pkg-config", "libmd"], "", "libmd-dev", "libmd-devel"),
    (_COMPILE, "jsmn.h", "libjsmn-dev", "jsmn-devel"),
    ([*_COMPILE, "-static"], "stdio.h", "libc6-dev", "glibc-static"),
]


def _works(command: list[str], header: str, directory: Path) -> bool:
    program = f"#include <{header}>\nint main(void) {{ return 0; }}\n".encode()
    try:
        subprocess.run(command, input=program, cwd=directory, capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return False
    return True


def _check_system(directory: Path) -> None:
    missing = [names for command, header, *names in NEEDS if not _works(command, header, directory)]
    if missing:
        debian, fedora = (" ".join(names) for names in zip(*missing, strict=True))
        sys.exit(
            "libsandbox-cli is compiled from C, and system packages are missing.\n"
            f"  Debian, Ubuntu: sudo apt-get install {debian}\n"
            f"  Fedora:         sudo dnf install {fedora}"
        )


def _copy_sources(to: Path) -> None:
    """Copies the C tree without what a build in place has left, which .gitignore names."""
    lines = (ROOT / ".gitignore").read_text().split()
    anywhere = shutil.ignore_patterns(*(line.rstrip("/") for line in lines if line[0] != "/"))
    anchored = {path for line in lines if line[0] == "/" for path in ROOT.glob(line.strip("/"))}

    def ignore(directory: str, names: list[str]) -> set[str]:
        return anywhere(directory, names) | {n for n in names if Path(directory, n) in anchored}

    for name in "include", "src", "tests", "doc":
        shutil.copytree(ROOT / name, to / name, ignore=ignore)
    for name in "configure.ac", "Makefile.am", "LICENSE", "README.md", ".gitignore":
        shutil.copy(ROOT / name, to)
    (to / ".aux").mkdir()


def _compile(directory: Path) -> None:
    _check_system(directory)
    _copy_sources(directory)
    environment = {"CFLAGS": "-O2", "LDFLAGS": "-s", **os.environ}
    for command in (
        ["autoreconf", "--install"],
        ["sh", "configure", "--quiet", "--disable-static", "--disable-dependency-tracking"],
        ["make", f"-j{os.cpu_count() or 1}"],
    ):
        if subprocess.run(command, cwd=directory, env=environment).returncode != 0:
            sys.exit(f"`{shlex.join(command)}` failed: see its messages above.")


def _read_binaries(tree: Path) -> dict[str, bytes]:
    for path in BINARIES.values():
        if not (tree / path).is_file():
            sys.exit(f"{tree / path} is missing. Run make there, or unset SANDBOX_CLI_BUILD.")
    if re.search(r"^SANITIZE_CFLAGS = *\S", (tree / "Makefile").read_text(), re.MULTILINE):
        sys.exit(f"{tree} was built with sanitizers, which Python cannot load.")
    return {f"sandbox_cli/_lib/{to}": (tree / path).read_bytes() for to, path in BINARIES.items()}


def _binaries() -> dict[str, bytes]:
    if built := os.environ.get("SANDBOX_CLI_BUILD"):
        return _read_binaries(Path(built))
    with tempfile.TemporaryDirectory() as directory:
        _compile(Path(directory))
        return _read_binaries(Path(directory))


def _package() -> dict[str, bytes]:
    paths = [*sorted(HERE.glob("sandbox_cli/*.py")), HERE / "sandbox_cli/py.typed"]
    return {f"sandbox_cli/{path.name}": path.read_bytes() for path in paths}


def _metadata(licences: list[str]) -> bytes:
    fields = [
        ("Metadata-Version", "2.4"),
        ("Name", PROJECT["name"]),
        ("Version", VERSION),
        ("Summary", PROJECT["description"]),
        ("Requires-Python", PROJECT["requires-python"]),
        ("License-Expression", PROJECT["license"]),
        *(("License-File", name) for name in licences),
        *(("Classifier", text) for text in PROJECT["classifiers"]),
        ("Description-Content-Type", "text/markdown"),
    ]
    for extra, requirements in PROJECT["optional-dependencies"].items():
        fields.append(("Provides-Extra", extra))
        fields += [("Requires-Dist", f'{text}; extra == "{extra}"') for text in requirements]
    header = "".join(f"{key}: {value}\n" for key, value in fields)
    return f"{header}\n".encode() + (ROOT / "doc/python.md").read_bytes()


def _dist_info() -> dict[str, bytes]:
    texts = [Path("/usr/share/common-licenses", name) for name in ("GPL-3", "LGPL-2.1")]
    licences = [ROOT / "LICENSE", HERE / "NOTICE", *filter(Path.exists, texts)]
    groups = {"console_scripts": PROJECT["scripts"], **PROJECT["entry-points"]}
    wheel = f"Wheel-Version: 1.0\nGenerator: {STEM}\nRoot-Is-Purelib: false\nTag: {TAG}\n"
    files = {
        "METADATA": _metadata([path.name for path in licences]),
        "WHEEL": wheel.encode(),
        "entry_points.txt": "".join(
            f"[{group}]\n" + "".join(f"{name} = {target}\n" for name, target in points.items())
            for group, points in groups.items()
        ).encode(),
        **{f"licenses/{path.name}": path.read_bytes() for path in licences},
    }
    return {f"{STEM}.dist-info/{name}": data for name, data in files.items()}


def _record_line(name: str, data: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(data)}\n"


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    binaries = _binaries()
    files = {**_package(), **binaries, **_dist_info()}
    record = f"{STEM}.dist-info/RECORD"
    files[record] = "".join([*map(_record_line, files, files.values()), f"{record},,\n"]).encode()
    name = f"{STEM}-{TAG}.whl"
    with zipfile.ZipFile(Path(wheel_directory, name), "w") as wheel:
        for path, data in files.items():
            member = zipfile.ZipInfo(path)
            member.external_attr = (stat.S_IFREG | (0o755 if path in binaries else 0o644)) << 16
            wheel.writestr(member, data, zipfile.ZIP_DEFLATED)
    return name


def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: object = None
) -> str:
    """Without this, pip would compile everything just to learn the dependencies."""
    for name, data in _dist_info().items():
        Path(metadata_directory, name).parent.mkdir(parents=True, exist_ok=True)
        Path(metadata_directory, name).write_bytes(data)
    return f"{STEM}.dist-info"


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    name = f"{STEM}.tar.gz"
    files = {**_package(), "PKG-INFO": _metadata(["LICENSE", "NOTICE"])}
    for path in (
        HERE / "pyproject.toml",
        HERE / "wheel_builder.py",
        HERE / "NOTICE",
        ROOT / "LICENSE",
    ):
        files[path.name] = path.read_bytes()
    with (
        tempfile.TemporaryDirectory() as directory,
        tarfile.open(Path(sdist_directory, name), "w:gz", format=tarfile.PAX_FORMAT) as archive,
    ):
        _copy_sources(Path(directory))
        archive.add(directory, f"{STEM}/native")
        for member_name, data in files.items():
            member = tarfile.TarInfo(f"{STEM}/{member_name}")
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return name
