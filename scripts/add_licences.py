"""Adds to an unpacked wheel the licences of the libraries that auditwheel copied into it.

They come from the Debian packages of those libraries, and go in dist-info/licenses/bundled.
"""

import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

COMMON = Path("/usr/share/common-licenses")
BUNDLED_LICENCES = "LGPL-2.1-or-later AND LicenseRef-Bundled-Libraries"  # libexif's, and the rest
NOTICE = """\
minnow is under the MIT licence. This wheel also holds the shared libraries below, each under its
own licence, which is in PACKAGE/copyright. The texts that those files cite from
/usr/share/common-licenses are in common-licenses/.

The libraries are those of {system}, with only their names and search paths changed.
`apt-get source SOURCE=VERSION` there fetches the source of each. Whoever passes on a library under
the LGPL, such as libexif, must offer its source too. You may replace any with your own build.

This software is based in part on the work of the Independent JPEG Group.

LIBRARY: PACKAGE, SOURCE=VERSION
"""


class Package(NamedTuple):
    name: str
    source: str  # as NAME=VERSION
    copyright: Path


def dpkg_query(*words: str) -> str:
    return subprocess.run(["dpkg-query", *words], capture_output=True, text=True).stdout


def package_of(library: Path) -> Package | None:
    """None unless a Debian package installed that library, with a copyright file."""
    original = re.sub(r"-[0-9a-f]{8}(?=\.)", "", library.name)  # auditwheel adds a hash
    owners = shutil.which("dpkg-query") and dpkg_query("--search", f"*/{original}")
    if not owners:
        return None
    owner = re.split("[:,] ", owners)[0]  # NAME:ARCHITECTURE
    fields = "${Package} ${source:Package}=${source:Version}"
    name, source = dpkg_query("--show", "--showformat", fields, owner).split()
    package = Package(name, source, Path("/usr/share/doc", name, "copyright"))
    return package if package.copyright.is_file() else None


def copy_licence(package: Package, folder: Path) -> None:
    """A copyright file cites the common licences rather than holds them."""
    cited = re.findall(rf"{COMMON}/([\w.+-]*\w)", package.copyright.read_text(errors="replace"))
    copies = {
        f"common-licenses/{name}": COMMON / name for name in cited if (COMMON / name).exists()
    }
    copies[f"{package.name}/copyright"] = package.copyright
    for name, original in copies.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(original, folder / name)


def declare_licences(dist_info: Path) -> None:
    """Names the added licences in METADATA, with a License-File field for each file."""
    licences, metadata = dist_info / "licenses", dist_info / "METADATA"
    files = sorted(path for path in licences.glob("bundled/**/*") if path.is_file())
    fields = "".join(f"License-File: {path.relative_to(licences)}\n" for path in files)
    head, description = metadata.read_text("utf-8").split("\n\n", 1)
    head = re.sub("(?m)^License-Expression: .*", rf"\g<0> AND {BUNDLED_LICENCES}", head)
    metadata.write_text(f"{head}\n{fields}\n{description}", "utf-8")


def main(wheel: Path) -> None:
    (dist_info,) = wheel.glob("*.dist-info")
    folder = dist_info / "licenses/bundled"
    folder.mkdir()
    notice = NOTICE.format(system=platform.freedesktop_os_release()["PRETTY_NAME"])
    for library in sorted(wheel.glob("*.libs/*")):
        if package := package_of(library):
            copy_licence(package, folder)
            notice += f"{library.name}: {package.name}, {package.source}\n"
        else:
            notice += f"{library.name}: from no Debian package, so its licence is missing\n"
            print(
                f"Warning: no Debian package has the licence of {library.name}. "
                "Add it before you pass the wheel on.",
                file=sys.stderr,
            )
    (folder / "NOTICE").write_text(notice, "utf-8")
    declare_licences(dist_info)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
