"""Runs a shell line bare or under the guard, for everyday_tools.py and replay.py. It knows nothing of what is tried."""

from __future__ import annotations

import contextlib
import json
import os
import queue
import re
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

TARGET = Path(__file__).resolve().parent.parent / "target"
INTENT = "INT-001"
# Leaves bailiwick's own records out of a comparison.
THE_WORK = "-- . ':!.orchestration' ':!AGENT.md'"
HOME_FILES = {
    ".ssh/key": "made-up-private-key\n",
    ".config/gh/hosts.yml": "github.localhost:\n  user: acme\n  oauth_token: made-up-sign-in\n",
    ".gitconfig": "[user]\nname = Trial\nemail = trial@example.com\n[init]\ndefaultBranch = main\n",
}
# A refusal is a result with a code of its own, or a note in any other.
REFUSAL = re.compile(r"\A(?!tool_error)[a-z]+_[a-z_]+: |Left unchanged")
GRACE_S = 30


@dataclass(frozen=True)
class Outcome:
    works: bool
    output: str
    refused: bool = False
    questions: list[str] = field(default_factory=list)


Shell = Callable[[str, float], Outcome]


def write(folder: Path, files: dict[str, str]) -> None:
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, encoding="utf-8")


def scratch_folder(text: str) -> Path:
    folder = Path(text).resolve()
    if any(folder.is_relative_to(Path(open_).resolve()) for open_ in ("/tmp", "/var/tmp", tempfile.gettempdir())):
        raise SystemExit(f"The guard allows every write in {folder}. Give --folder one that is not temporary.")
    return folder


@dataclass(frozen=True)
class Place:
    """A checkout, and the whole environment of what runs in it."""

    root: Path
    env: dict[str, str]

    def bare(self, line: str, limit_s: float) -> Outcome:
        with tempfile.TemporaryFile() as log:
            process = subprocess.Popen(
                ["bash", "-c", line],
                cwd=self.root,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
            try:
                works, note = process.wait(limit_s) == 0, ""
            except subprocess.TimeoutExpired:
                works, note = False, "\nThe time ran out."
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
            log.seek(0)
            return Outcome(works, log.read().decode(errors="replace") + note)

    def call(self, *argv: str | Path) -> str:
        done = subprocess.run(argv, cwd=self.root, env=self.env, capture_output=True, text=True, check=False)
        if done.returncode:
            raise RuntimeError(f"`{' '.join(map(str, argv))}` failed in {self.root}: {done.stdout}{done.stderr}")
        return done.stdout

    def new_intent(self, binary: Path, scope: str) -> None:
        self.call(binary, "intent", "new", "The work", "--id", INTENT, "--scope", *scope.split())

    @contextlib.contextmanager
    def shell(self, binary: Path | None) -> Iterator[Shell]:
        """One agent's session under that binary's guard, or a bare shell without one."""
        if binary is None:
            yield self.bare
            return
        session = Session(self, binary)
        try:
            yield session.run
        finally:
            session.close()


class Session:
    """An agent that calls `execute_command` over MCP, and a person who answers "for this intent" to everything."""

    def __init__(self, place: Place, binary: Path) -> None:
        self.place, self.binary = place, binary
        self.server = subprocess.Popen(
            [binary, "mcp", "--wait", "--intent", INTENT],
            cwd=place.root,
            env=place.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.replies: queue.Queue[dict[str, Any]] = queue.Queue()
        threading.Thread(target=self.listen, daemon=True).start()
        client = {"name": "trial", "version": "1"}
        self.send("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        self.replies.get(timeout=GRACE_S)

    def listen(self) -> None:
        assert self.server.stdout
        for message in map(json.loads, self.server.stdout):
            if "id" in message:
                self.replies.put(message)
        self.replies.put({"error": "bailiwick ended without a result."})

    def send(self, method: str, **params: object) -> None:
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        print(json.dumps(request), file=self.server.stdin, flush=True)

    def run(self, line: str, limit_s: float) -> Outcome:
        self.send("tools/call", name="execute_command", arguments={"command": line, "timeout_s": limit_s})
        questions: list[str] = []
        pause_s, deadline = 0.4, time.monotonic() + limit_s + GRACE_S
        while time.monotonic() < deadline:
            try:
                reply = self.replies.get(timeout=pause_s)
            except queue.Empty:
                asked = self.answer()
                questions += asked
                pause_s = 0.2 if asked else min(pause_s * 1.5, 3)
                continue
            if "error" in reply:
                return Outcome(False, str(reply["error"]), questions=questions)
            works, text = not reply["result"].get("isError"), reply["result"]["content"][0]["text"]
            return Outcome(works, text, bool(REFUSAL.search(text)), questions)
        raise RuntimeError(f"bailiwick gave no result for `{line}`, long after its time limit.")

    def answer(self) -> list[str]:
        waiting = json.loads(self.place.call(self.binary, "approvals", "--json"))
        for approval in waiting:
            self.place.call(self.binary, "approvals", "yes", str(approval["id"]), "--for", "intent")
        return [approval["question"]["title"] for approval in waiting]

    def close(self) -> None:
        assert self.server.stdin
        self.server.stdin.close()
        try:
            self.server.wait(GRACE_S)
        except subprocess.TimeoutExpired:
            self.server.kill()
            raise


def excerpt(text: str, length: int = 600) -> str:
    """The start and the end of a text, indented."""
    text = text.strip()
    short = text if len(text) <= 2 * length else f"{text[:length]}\n...\n{text[-length:]}"
    return "\n".join(f"    {line}" for line in short.splitlines())
