"""Installs yoloscope as a stranger would, in a clean environment outside the checkout, and uses it.

It runs the demo, the window, a benchmark and `serve`. On Linux the last has no Qt, and `run` no home to write to.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "app/yoloscope/service/page"
SMALL_MODEL = ROOT.parent / "shared/models/yolo-fastest-darknet"
WINDOW = """
import sys, threading, signal, time
from yoloscope.cli.main import main
from yoloscope import Result

plain, drawn = Result.render, []
def render(result, *arguments, **options):
    drawn.extend(result.detections.labels)
    return plain(result, *arguments, **options)
Result.render = render

def close_once_a_person_is_drawn():
    deadline = time.monotonic() + 120
    while "person" not in drawn and time.monotonic() < deadline:
        time.sleep(0.1)
    print("person" in drawn, flush=True)
    signal.raise_signal(signal.SIGINT)
threading.Thread(target=close_once_a_person_is_drawn, daemon=True).start()
main(sys.argv[1:])
"""


def call(*command: object, allowed: tuple[int, ...] = (0,), **options: object) -> str:
    done = subprocess.run([*map(str, command)], stdout=subprocess.PIPE, text=True, timeout=900, **options)
    if done.returncode not in allowed:
        sys.exit(f"Exit code {done.returncode} from: {' '.join(map(str, command))[:300]}")
    return done.stdout


def require(good: bool, what: str) -> None:
    print(f"{'ok' if good else 'FAILED'}: {what}", flush=True)
    if not good:
        sys.exit(1)


def install(origin: str, installer: str, base_python: str, folder: Path) -> Path:
    call(base_python, "-m", "venv", folder / "venv")
    python = folder / "venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    wanted: object = "git+" + ROOT.as_uri().replace("///", "//localhost/")  # pip 23 wants a host
    if origin != "git":
        call(sys.executable, "-m", "build", "--outdir", folder / "dist", ROOT)  # the sdist, then the wheel from it
        wanted = next((folder / "dist").glob("*.whl" if origin == "wheel" else "*.tar.gz"))
    wanted = f"yoloscope[serve] @ {wanted.as_uri() if isinstance(wanted, Path) else wanted}"
    if installer == "uv":
        call("uv", "pip", "install", "--quiet", "--python", python, wanted)
    else:
        call(python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", wanted)
    return python


def use(python: Path, model: str, folder: Path) -> None:
    env = {**os.environ, "YOLOSCOPE_HOME": str(folder / "home"), "QT_QPA_PLATFORM": "offscreen"}
    here = {"cwd": folder, "env": env}
    yoloscope = python.with_name("yoloscope")
    demo = (yoloscope, "run", "demo", "--model", model, "--frames", 10, "--results", "-")
    lines = call(*demo, "--output", "demo.mp4", **here).splitlines()
    require(len(lines) == 10 and '"person"' in "".join(lines), "the demo finds its person")
    require((folder / "demo.mp4").stat().st_size > 10_000, "the annotated video is written")
    require("yolo11n-seg" in call(yoloscope, "models", "list", **here), "the catalog is in the package")
    shown = call(python, "-c", WINDOW, "demo", "--model", model, allowed=(0, 130), **here)
    require(shown.split() == ["True"], "the window draws the person, and closes")
    bench = (yoloscope, "bench", model, "--device", "CPU", "--precision", "f32", "--seconds", 1, "--json")
    cells = json.loads(call(*bench, "--report", "report.html", **here))["cells"]
    require([cell["status"] for cell in cells] == ["ok"], "the benchmark runs")

    if sys.platform == "linux":
        shutil.rmtree(next(python.parent.parent.glob("lib/*/site-packages/PySide6")))
    serve(yoloscope, model, here)
    if sys.platform == "linux":
        bare = {key: value for key, value in env.items() if not key.startswith(("YOLOSCOPE_HOME", "XDG_"))}
        user = {"user": "nobody", "group": 65534} if os.geteuid() == 0 and _open_to_all(python.resolve()) else {}
        if Path(model).exists():
            folder.chmod(0o755)
            copy = shutil.copytree(model, folder / "model")
            command = [copy if word == model else word for word in demo]
            lines = call(*command, cwd="/", env={**bare, "HOME": "/proc/none"}, **user).splitlines()
            require(len(lines) == 10, f"run works with no Qt and no writable home{' as nobody' * bool(user)}")


def serve(yoloscope: Path, model: str, options: dict[str, object]) -> None:
    command = [yoloscope, "serve", "demo", "--model", model, "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options) as child:
        try:
            url = next(
                (found[1] for line in child.stderr if (found := re.search(r"Serving .* at (\S+/) ", line))), None
            )
            require(url is not None, "serve starts")
            fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
            files = {*re.findall(r'"static/([^"]+)"', fetch(url).read().decode())}
            require(bool(files), "the page is served")
            files |= {script.name for script in PAGE.glob("*.js")}
            require(all(fetch(f"{url}static/{name}").read() for name in files), "its files are in the package")
            with fetch(f"{url}api/cameras/demo/stream.mjpg", timeout=120) as stream:
                require(b"JFIF" in stream.read(1000), "serve shows the demo")
        finally:
            child.terminate()


def _open_to_all(path: Path) -> bool:
    return all(part.stat().st_mode & 0o001 for part in path.parents)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("origin", choices=("wheel", "sdist", "git"), help="git installs what is committed")
    parser.add_argument("--installer", choices=("pip", "uv"), default="pip")
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--model", default=str(SMALL_MODEL) if SMALL_MODEL.exists() else "yolox_nano")
    arguments = parser.parse_args()
    os.environ.pop("PYTHONPATH", None)  # a checkout on it would stand in for what the package lacks
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        use(install(arguments.origin, arguments.installer, arguments.python, Path(name)), arguments.model, Path(name))


if __name__ == "__main__":
    main()
