"""Fill a new virtual environment with the pinned packages, and with the build of torch that suits the machine.

`make install` runs it in the clone with that environment's Python, so it imports only the standard library.
"""

import argparse
import ast
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

PINS = Path(__file__).resolve().parents[1] / "requirements.txt"
# uv installs several times faster than pip, but reads none of its settings. Each of these has a variable in uv.
UV_VARIABLES = {
    "index-url": "UV_INDEX_URL",
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "find-links": "UV_FIND_LINKS",
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
    "proxy": "ALL_PROXY",
}
# The pinned build of torch uses CUDA 13, which starts on nothing older.
OLDEST_DRIVER, OLDEST_CAPABILITY = 580, 7.5
# A third of all the source. Python compiles any of it that is imported after all.
SELDOM_IMPORTED = r"site-packages/(plotly|.*/tests?)/"


def pinned(name: str) -> str:
    """The version of a package in `requirements.txt`."""
    return dict(re.findall(r"^(\S+)==(\S+)", PINS.read_text(), re.MULTILINE))[name]


def pip_settings() -> dict[str, str]:
    """What `pip install` would take from its configuration files and environment variables."""
    listed = subprocess.run([sys.executable, "-m", "pip", "config", "list"], capture_output=True, text=True, check=True)
    return {
        name: ast.literal_eval(value)
        for section in ("global", "install", ":env:")
        for name, value in re.findall(rf"^{section}\.([\w-]+)=(.*)", listed.stdout, re.MULTILINE)
    }


def uv_command(settings: dict[str, str]) -> tuple[list[str], dict[str, str]]:
    """The command and the environment with which uv looks for packages where pip would."""
    variables = {UV_VARIABLES[name]: value.strip() for name, value in settings.items() if name in UV_VARIABLES}
    for name, separator in (("UV_EXTRA_INDEX_URL", " "), ("UV_INSECURE_HOST", " "), ("UV_FIND_LINKS", ",")):
        if name in variables:
            variables[name] = separator.join(variables[name].split())
    # As pip does, it trusts the system's certificates and searches every index for a pinned version.
    variables |= {"UV_SYSTEM_CERTS": "true", "UV_INDEX_STRATEGY": "unsafe-first-match"}
    command = [sys.executable, "-m", "uv", "pip", "install", "--python", sys.executable]
    if settings.get("no-index", "").lower() in ("1", "true", "yes", "on"):
        command.append("--no-index")
    return command, variables | dict(os.environ)


def has_usable_gpu() -> bool:
    """Whether NVIDIA's driver lists a GPU that the CUDA build runs on. It says why one that is listed will not do."""
    if not (program := shutil.which("nvidia-smi")):
        return False
    query = [program, "--query-gpu=driver_version,compute_cap", "--format=csv,noheader"]
    listed = subprocess.run(query, capture_output=True, text=True).stdout
    gpus = re.findall(r"^(\d+)[\d.]*, (\d+\.\d+)", listed, re.MULTILINE)
    if any(int(driver) >= OLDEST_DRIVER and float(capability) >= OLDEST_CAPABILITY for driver, capability in gpus):
        return True
    needs = f"The CUDA build of torch needs driver {OLDEST_DRIVER} and compute capability {OLDEST_CAPABILITY}"
    print(f"{needs}, and nvidia-smi gives: {listed.strip()}")
    print("To use an older GPU or driver, install a torch for CUDA 12 yourself, and then phyip with pip.")
    return False


def install(build: str) -> int:
    """Install everything, with the `cpu` or `cuda` build of torch or the one that `auto` picks. Returns the status."""
    if status := subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", f"uv=={pinned('uv')}"]).returncode:
        return status
    uv, environment = uv_command(pip_settings())
    torch, vision = pinned("torch"), pinned("torchvision")

    def obtained(*wanted: str) -> bool:
        return not subprocess.run([*uv, "--no-deps", *wanted], env=environment, capture_output=True).returncode

    # With ==, a CPU build among pip's sources would match too, and be preferred.
    builds = [f"torch==={torch}", f"torchvision==={vision}"]
    if sys.platform != "linux":
        print("Installing the ordinary build of torch, which on this system holds no CUDA.", flush=True)
    elif build == "cuda" or (build == "auto" and has_usable_gpu()):
        print("Installing the CUDA build of torch, for an NVIDIA GPU.", flush=True)
    else:
        print("Installing the CPU build of torch. For a GPU: make -B install TORCH=cuda", flush=True)
        cpu = f"torch=={torch}+cpu"
        # First from pip's sources, then from PyTorch's own index.
        if obtained(cpu) or obtained("--torch-backend", "cpu", cpu, f"torchvision=={vision}+cpu"):
            builds = []
        else:
            print("No CPU build can be had. Taking the CUDA build, which runs on a CPU but is 4 GB larger.", flush=True)
    # As constraints, the pins of CUDA's packages apply only to a torch that asks for them.
    everything = ["--constraints", PINS.name, "--editable", ".[dev]", *builds]
    if status := subprocess.run([*uv, *everything], env=environment, cwd=PINS.parent).returncode:
        return status
    print("Compiling the packages", flush=True)
    # Its status is ignored, since some packages carry files for other versions of Python.
    compiling = ["-W", "ignore", "-m", "compileall", "-qq", "-j", "0", "-x", SELDOM_IMPORTED]
    subprocess.run([sys.executable, *compiling, sysconfig.get_path("purelib")])
    return 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Install the book's pinned packages into this Python's environment.")
    parser.add_argument("--torch", choices=("auto", "cpu", "cuda"), default="auto", help="the build of torch")
    sys.exit(install(parser.parse_args().torch))
