"""Copies the embedded database before a migration. A copy is a data folder, ready to run."""

import logging
import os
import shutil
import subprocess
from datetime import UTC, datetime
from pathlib import Path

from afterword.core.errors import CannotStart
from afterword.core.processes import child
from afterword.core.settings import Settings
from afterword.db.embedded import programs_folder
from afterword.db.locate import locate

logger = logging.getLogger(__name__)

_KEPT = 2


async def back_up(settings: Settings, revision: str) -> Path:
    """The database must be running. Only the latest copies stay."""
    folder = settings.home / "backups"
    draft = folder / "draft"
    logger.info("Backing the database up, before it is migrated from revision %s.", revision)
    shutil.rmtree(draft, ignore_errors=True)
    try:
        draft.mkdir(0o700, parents=True)
        await _copy(settings, draft)
    except (OSError, CannotStart) as error:
        shutil.rmtree(draft, ignore_errors=True)
        cause = error.strerror if isinstance(error, OSError) else error
        raise CannotStart(
            f"The database could not be backed up to {folder} ({cause}), and was not migrated. "
            "Make room, or set AFTERWORD_BACKUP_BEFORE_MIGRATION=false."
        ) from None
    copy = draft.rename(folder / f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}-revision-{revision}")
    # A migration that fails is tried at each start, and must not push an older revision's out.
    copies = sorted(folder.glob("[0-9]*T*-revision-[0-9]*"))
    latest = {own.name.rpartition("-")[2]: own for own in copies}
    kept = [copy, *sorted(latest.values())[-_KEPT:]]
    for old in set(copies).difference(kept):
        shutil.rmtree(old, ignore_errors=True)
    logger.info("The backup is %s.", copy)
    return copy


async def _copy(settings: Settings, target: Path) -> None:
    where = locate(settings).arguments
    [sockets] = where["host"]
    command = [str(programs_folder(settings) / "bin" / "pg_basebackup"), "--checkpoint=fast"]
    command += [f"--pgdata={target}", f"--port={where['port']}", f"--username={where['user']}"]
    # To libpq, a comma in the socket's folder would part two hosts.
    command.append("--host=/proc/self/cwd" if "," in sockets else f"--host={sockets}")
    own = {"cwd": sockets, "env": {"PATH": os.defpath, "LC_ALL": "C"}}
    async with child(command, stderr=subprocess.PIPE, **own) as copier:
        _, said = await copier.communicate()
    if copier.returncode:
        lines = said.decode(errors="replace").splitlines()
        raise CannotStart(next((own for own in lines if "error" in own), "pg_basebackup failed"))
