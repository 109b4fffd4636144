"""Writes Cursor's databases."""

import json
import sqlite3
import sys
from contextlib import closing

from tests.support.api import START
from tests.support.machine import save


def put(path, table, values):
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("PRAGMA journal_mode = wal")
        for name in ("ItemTable", "cursorDiskKV"):
            db.execute(f"CREATE TABLE IF NOT EXISTS {name} (key TEXT UNIQUE, value BLOB)")
        rows = [(key, json.dumps(value)) for key, value in values.items()]
        db.executemany(f"INSERT OR REPLACE INTO {table} VALUES (?, ?)", rows)


class Store:
    def __init__(self, home):
        above = "Library/Application Support" if sys.platform == "darwin" else ".config"
        self.user = home / above / "Cursor" / "User"
        self.path = self.user / "globalStorage" / "state.vscdb"
        put(self.path, "ItemTable", {"cursorAuth/accessToken": "LOGIN-TOKEN"})

    def chat(self, name, bubbles, folder=None):
        """Each bubble is its type, its text or its tool call, and its time."""
        values, headers = {}, []
        for number, (kind, content, at) in enumerate(bubbles):
            # The keys sort the other way round, as random ones may.
            headers.append({"bubbleId": f"b{999 - number}", "type": kind})
            bubble = {"text": content} if isinstance(content, str) else {"toolFormerData": content}
            bubble |= {"createdAt": at.isoformat()} if at else {}
            values[f"bubbleId:{name}:b{999 - number}"] = headers[-1] | bubble
        chat = {"createdAt": START.timestamp() * 1000, "fullConversationHeadersOnly": headers}
        put(self.path, "cursorDiskKV", values | {f"composerData:{name}": chat})
        if folder:
            header = {"composerId": name, "workspaceIdentifier": {"uri": {"fsPath": str(folder)}}}
            put(self.path, "ItemTable", {"composer.composerHeaders": {"allComposers": [header]}})

    def workspace(self, folder, *chats):
        storage = self.user / "workspaceStorage" / folder.name
        save(storage / "workspace.json", json.dumps({"folder": folder.as_uri()}))
        index = {"allComposers": [{"composerId": name} for name in chats]}
        put(storage / "state.vscdb", "ItemTable", {"composer.composerData": index})
