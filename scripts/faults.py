"""Breaks a throw-away service in five ways, and checks that nothing is lost."""

import argparse
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from afterword.config.settings import Settings, load_settings
from afterword.service.processes import stop
from fault_injection import kinds
from fault_injection.rig import Broken, Rig

_DISK = "200m"


@contextmanager
def rig_in(folder: Path, cache: Path) -> Iterator[Rig]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    usual = load_settings().model_dump(include={"conda_channel", "postgres_account"})
    settings = Settings.model_construct(**usual, home=folder.resolve(), cache=cache, port=port)
    rig = Rig(settings)
    try:
        rig.start()
        yield rig
    finally:
        rig.http.close()
        stop(settings)


def disposable_cache(folder: Path) -> Path:
    """Make a cache whose models may be damaged.

    Its files are links to the real cache, so they must be replaced and never written to.
    """
    usual = load_settings().cache
    folder.mkdir()
    if (usual / "models").exists():
        locks = shutil.ignore_patterns("*.lock")
        shutil.copytree(usual / "models", folder / "models", ignore=locks, copy_function=os.symlink)
    for programs in usual.glob("postgres-*[0-9]"):
        (folder / programs.name).symlink_to(programs)
    return folder


@contextmanager
def small_disk(folder: Path) -> Iterator[Path | None]:
    """Mount a small tmpfs. Yield None where that is not possible, as for anyone but root."""
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", f"size={_DISK}", "tmpfs", str(folder)]
    if sys.platform != "linux" or subprocess.run(mount, capture_output=True).returncode:
        yield None
        return
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--disk", type=Path, help="a folder on a small file system, to be filled")
    args = parser.parse_args()
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        cache = disposable_cache(scratch / "cache")
        with rig_in(scratch / "home", cache) as rig:
            held = [_tried("kill -9", lambda: kinds.kills(rig, args.seed, args.kills))]
            held += [_tried("A poison job", lambda: kinds.poison_job(rig, args.seed))]
            held += [_tried("A missing index", lambda: kinds.missing_index(rig, args.seed))]
            held += [_tried("A corrupt model", lambda: kinds.corrupt_model(rig, args.seed))]
        if disk := args.disk or stack.enter_context(small_disk(scratch / "disk")):
            home = stack.enter_context(tempfile.TemporaryDirectory(dir=disk))
            with rig_in(Path(home), cache) as rig:
                held += [_tried("A full disk", lambda: kinds.full_disk(rig, args.seed))]
        else:
            print("A full disk: not run. Run as root, or pass --disk.")
    return 0 if all(held) else 1


def _tried(name: str, fault: Callable[[], str]) -> bool:
    try:
        print(f"{name}: {fault()}.", flush=True)
    except Broken as broken:
        print(f"{name}: BROKEN. Promised: {broken}", flush=True)
        return False
    return True


if __name__ == "__main__":
    sys.exit(main())
