"""Installs this project: `pip install ARGUMENTS`, through uv, which is several times faster.

uv does not read pip's configuration, so this hands it over: the same indexes, wheel folders and
constraints then give the same packages. pip itself does the work if the configuration has an option
that is not known here, or if uv fails. Only the standard library is needed.
"""

import ast
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence

PIP = [sys.executable, "-m", "pip"]
UV = "uv==0.13.15"

VARIABLES = {
    "index-url": "UV_INDEX_URL",
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
    "client-cert": "SSL_CLIENT_CERT",
    "proxy": "ALL_PROXY",
    "retries": "UV_HTTP_RETRIES",
    "timeout": "UV_HTTP_TIMEOUT",
    "default-timeout": "UV_HTTP_TIMEOUT",
}
"""Options that go by the environment, where other users cannot read a password in an address."""
LISTS = ("find-links", "constraint")
HARMLESS = {
    "break-system-packages",
    "cache-dir",
    "config-file",
    "disable-pip-version-check",
    "no-cache-dir",
    "no-color",
    "no-input",
    "progress-bar",
    "quiet",
    "require-virtualenv",
    "root-user-action",
}
"""Options that have no bearing on what is installed, or from where."""


def pip_options(listing: str) -> dict[str, str]:
    """What `pip install` would use, from the output of `pip config list`."""
    entries = dict(line.split("=", 1) for line in listing.splitlines() if "=" in line)
    return {
        key.removeprefix(section): value
        for section in ("global.", "install.", ":env:.")  # Each overrides those before it.
        for key, text in entries.items()
        if key.startswith(section) and (value := ast.literal_eval(text))
    }


def for_uv(options: Mapping[str, str]) -> tuple[list[str], dict[str, str]] | None:
    """uv's flags and variables, or None if it cannot be told all of pip's options."""
    if options.keys() - {*VARIABLES, *LISTS, *HARMLESS}:
        return None
    # As pip does, take the best version that any index has.
    flags = ["--no-config", "--index-strategy", "unsafe-best-match"]
    flags += [f"--{name}={item}" for name in LISTS for item in options.get(name, "").split()]
    variables = {VARIABLES[name]: value for name, value in options.items() if name in VARIABLES}
    return flags, {
        k: " ".join(v.split()) if k.startswith("UV_") else v for k, v in variables.items()
    }


def install_with_uv(arguments: Sequence[str]) -> bool:
    listing = subprocess.run([*PIP, "config", "list"], capture_output=True, text=True, check=True)
    told = for_uv(pip_options(listing.stdout))
    if told is None or subprocess.run([*PIP, "install", UV], capture_output=True).returncode:
        return False
    flags, variables = told
    if sys.dont_write_bytecode:  # Or each run would compile torch anew. pip always does this.
        flags.append("--compile-bytecode")
    uv = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--python", sys.executable]
    return not subprocess.run([*uv, *flags, *arguments], env=os.environ | variables).returncode


def main(arguments: Sequence[str]) -> int:
    if not install_with_uv(arguments):
        print("uv cannot install with pip's configuration here; using pip, which is slower.")
        return subprocess.run([*PIP, "install", "--quiet", *arguments]).returncode
    return 0


if __name__ == "__main__":
    raise SystemExit(main(sys.argv[1:]))
