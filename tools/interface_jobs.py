"""The jobs that interfaces_bench.py times, and the lived-in checkout that they run in."""

from __future__ import annotations

import itertools
import json
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from scripted_model import Json, ScriptedModel
from views_bench import Checkout

UNTIMED = {
    "needs a model or a forge": "ask plan compact prompt spawn_agent "
    "web_search fleet_start fleet_stop agent_steer agent_stop propose_plan wait_for_others pick comments_fetch "
    "intent_from_issue",
    "waits for the person": "complete_intent ask_user propose_intent request_scope answer approval_answer approval_revoke model_setup",
    "is a key or a screen": "palette help interrupt details history "
    "licenses editor newline paste_image suspend quit copy theme new resume model workspace_open workspace_new view_chat "
    "view_intents view_review view_fleet view_approvals view_trace view_memory view_map view_settings",
    "needs a number that only its own run knows": "read_job stop_job restore_kept",
}
MCP_SERVER = """import json, sys
tools = [{"name": "echo", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}]
hello = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "e", "version": "1"}}
results = {"initialize": hello, "tools/list": {"tools": tools}, "tools/call": {"content": []}}
for asked in map(json.loads, sys.stdin):
    answer = {"result": results[asked["method"]]} if asked["method"] in results else {"error": {"code": -32601, "message": ""}}
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"]} | answer), flush=True)
"""


@dataclass
class Job:
    command: str
    args: Json
    # The words of the command line, where it has a subcommand for this.
    line: str = ""
    variant: str = ""

    @property
    def name(self) -> str:
        return f"{self.command} {self.variant}".strip()


class World(Checkout):
    """At scale 1 it has 1,000 files, of which B has changed 100, and 20 each of intents, notes, skills and turns."""

    def __init__(self, binary: Path, folder: Path, scale: int, web_page: str) -> None:
        super().__init__(binary, folder, 1000 * scale)
        self.folder, self.web_page, self.count = folder, web_page, 20 * scale
        self.schedules = itertools.count(1)
        self.env |= {"TERM": "xterm-256color", "HOME": str(folder)}
        self.write("../server.py", MCP_SERVER)
        server = f"command = {json.dumps(sys.executable)}\nargs = {json.dumps([str(folder / 'server.py')])}\n"
        self.write("../home/config.toml", f"[mcp_servers.echo]\n{server}")
        for n in range(self.count):
            skill = f"---\nname: skill{n}\ndescription: Does job {n}.\n---\nDo it well.\n"
            self.write(f".claude/skills/skill{n}/SKILL.md", skill)
            self.write(f"../market/kit{n}/skills/extra{n}/SKILL.md", skill.replace("skill", "extra"))
        kits = [{"name": f"kit{n}", "source": f"./kit{n}"} for n in range(self.count)]
        self.write("../market/marketplace.json", json.dumps({"name": "market", "plugins": kits}))
        self.write("AGENT.md", "## Notes\n\n" + "".join(f"- Mind rule {n}.\n" for n in range(self.count)))
        for n in range(self.count):
            self.run(self.binary, "intent", "new", f"Task {n}", "--scope", f"lib/0/{n % 20}/**")
        self.run("sh", "-c", "git add .claude AGENT.md && git commit -qm more && git clone -q --bare . ../remote.git")
        self.run("sh", "-c", "git remote add origin ../remote.git && git fetch -q && git branch -q -u origin/main")
        codemod = f"find lib -name '*.txt' | sort | head -{100 * scale} | xargs sed -i '1s/^/changed /'"
        self.run(self.binary, "exec", "--intent", "B", "--", "sh", "-c", codemod)
        self.session = self.converse()
        self.allow_mcp_call()

    def converse(self) -> str:
        writes = [("write_to_file", {"path": f"notes/{n}.txt", "content": "note\n"}) for n in range(self.count)]
        steps: list[Json] = [{"calls": [{"name": name, "args": args}]} for name, args in writes]
        with ScriptedModel([*steps, {"text": "Done."}]) as model:
            flags = ["--model", "compat/scripted", "--base-url", model.base_url, "--max-turns", "1000"]
            self.ask("run", "--json", "--intent", "C", *flags, "Write the notes.")
        return str(re.findall(r'"(?:id|session)": ?"([^"]+)"', self.ask("sessions", "--json"))[0])

    def ask(self, *words: str) -> str:
        done = subprocess.run(
            [self.binary, *words], cwd=self.root, env=self.env, text=True, capture_output=True, check=False
        )
        assert not done.returncode, done.stderr
        return done.stdout

    def allow_mcp_call(self) -> None:
        """For good, so that no step waits for an answer."""
        call = {"name": "mcp_call", "args": {"server": "echo", "tool": "echo"}}
        steps: list[Json] = [{"calls": [call]}, {"text": "Done."}]
        with ScriptedModel(steps) as model, ThreadPoolExecutor() as aside:
            flags = ["--model", "compat/scripted", "--base-url", model.base_url, "--approvals", "wait"]
            agent = aside.submit(self.ask, "run", "--json", "--intent", "A", *flags, "Call it.")
            while "echo" not in self.ask("approvals") and not agent.done():
                time.sleep(0.05)
            self.ask("approvals", "yes", "1", "--for", "always")

    def tools(self, n: int) -> list[Job]:
        """What a model calls, under the intent A."""
        new = f"src/new{n}.txt"
        return [
            Job("select_active_intent", {"intent_id": "A"}),
            Job("read_file", {"path": f"lib/0/0/file{n % 50}.txt"}),
            Job("search_files", {"pattern": f"part{n}x"}),
            Job("list_files", {"glob": f"*{n}.c"}),
            Job("write_to_file", {"path": new, "content": "one\ntwo\n"}),
            Job("edit_file", {"path": new, "old": "one", "new": "first"}),
            Job("apply_patch", {"patch": f"*** Begin Patch\n*** Update File: {new}\n-two\n+second\n*** End Patch"}),
            Job("execute_command", {"command": f"true {n}"}),
            Job("execute_command", {"command": f"true {n}", "view": "own"}, variant="in a view"),
            Job("web_fetch", {"url": f"{self.web_page}?{n}"}),
            Job("mcp_tools", {"server": "echo"}),
            Job("mcp_call", {"server": "echo", "tool": "echo", "arguments": {"n": n}}),
            Job("skill", {"name": f"skill{n % self.count}"}),
        ]

    def look_ups(self) -> list[Job]:
        """These are open to agents and to the person."""
        return [
            Job("log", {}, "log"),
            Job("diff", {"intent": "B"}, "diff B"),
            Job("blame", {"path": "lib/0/0/file0.txt"}, "blame lib/0/0/file0.txt"),
            Job("intent_list", {}, "intent list"),
            Job("intent_show", {"id": "B"}, "intent show B"),
            Job("fleet", {}, "fleet --board"),
        ]

    def persons_jobs(self, n: int) -> list[Job]:
        """In an order in which each finds what it needs. The shell job gives the new intent its work."""
        it, file, session, market = f"N{n}", f"made/{n}.txt", self.session, str(self.folder / "market")
        schedule = str(next(self.schedules))
        work = f"printf 'a\\n' > {file} && printf 'b\\n' > {file}2"
        return [
            *self.look_ups(),
            Job(
                "intent_new", {"name": it, "id": it, "scope": ["made/**"]}, f"intent new {it} --id {it} --scope made/**"
            ),
            Job("intent_edit", {"id": it, "checks": ["true"]}, f"intent edit {it} --check true"),
            Job("", {"intent": it, "command": f"mkdir -p made && {work}"}),
            Job("check", {"intent": it}, f"check {it}"),
            Job("comment", {"intent": it, "text": "Why"}, f"comment {it} Why"),
            Job("comments", {}, "comments"),
            Job("drop", {"intent": it, "place": f"{file}2:1"}, f"drop -y {it} {file}2:1"),
            Job("pr", {"intent": it}, f"pr {it}"),
            Job("commit", {"intent": it}, f"commit {it}"),
            Job("intent_done", {"id": it}, f"intent done {it}"),
            Job("sync", {}, "sync"),
            Job("review", {"intent": "B"}, "review B"),
            Job("undo", {"intent": "B"}, "undo -y B"),
            Job("redo", {"intent": "B"}, "redo -y B"),
            Job("rewind", {"session": session}, f"rewind {session}"),
            Job("export", {"session": session, "file": f"../talk{n}.md"}, f"export {session}"),
            Job("fork", {"session": session}, f"fork {session}"),
            Job("shell", {"command": "true"}),
            Job("gc", {}, "gc"),
            Job("remember", {"note": f"note{n}"}),
            Job("memory_edit", {"memory": f"note{n}", "text": f"other{n}"}),
            Job("forget", {"memory": f"other{n}"}),
            Job("setting_set", {"key": "max_turns", "value": str(1000 + n)}),
            Job("agent_new", {"name": f"helper{n}", "prompt": "Help"}),
            Job("schedule_add", {"cron": "@yearly", "command": "log"}, "schedule add @yearly --command log"),
            Job("schedule_remove", {"id": schedule}, f"schedule remove {schedule}"),
            Job("marketplace_add", {"source": market}, f"marketplace add {market}"),
            Job("marketplace_update", {}, "marketplace update"),
            Job("extension_search", {"query": "kit1"}, "extension search kit1"),
            Job("extension_install", {"extension": "kit1"}, "extension install -y kit1"),
            Job("extension_update", {"extension": "kit1"}, "extension update -y kit1"),
            Job("extension_remove", {"extension": "kit1"}, "extension remove kit1"),
            Job("marketplace_remove", {"marketplace": "market"}, "marketplace remove market"),
            Job("connect", {"agent": "claude", "dry_run": True}, "connect claude --dry-run"),
            Job("person_show", {"name": "Bench"}),
            *(Job(name, {}, line) for name, line in PLAIN.items()),
        ]


PLAIN = dict.fromkeys(["map", "permissions", "settings", "status", "catchup", "cost", "context", "memory"], "") | {
    "schedule_list": "schedule list",
    "approval_list": "approvals",
    "kept_files": "kept",
    "trust": "trust",
    "stats": "stats",
    "agents": "agents",
    "skills": "skills",
    "extensions": "extension list",
    "models": "models",
}


def check_all_are_named(timed: set[str]) -> None:
    """So that a new command cannot go untimed unnoticed."""
    catalog = re.findall(
        r"^## `(\w+)`", Path(__file__).parents[1].joinpath("docs/commands.md").read_text(), re.MULTILINE
    )
    if missing := set(catalog) - timed - set(" ".join(UNTIMED.values()).split()):
        sys.exit(f"Neither timed nor excused: {', '.join(sorted(missing))}")
