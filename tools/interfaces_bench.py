#!/usr/bin/env python3
"""Times each command through each interface that has it, in a usual checkout and in one ten times as large (Linux only).

An agent's step is timed from the scripted model's answer to its next request, a line in the terminal from Enter to its
last frame, a view of the page from its address to its last change in Chromium, and any other call from start to end.
Each figure is a median, in milliseconds. It ends with the worst ratios.
"""

from __future__ import annotations

import argparse
import contextlib
import http.server
import itertools
import json
import os
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from hub_bench import Hub
from interface_jobs import UNTIMED, Job, World, check_all_are_named
from scripted_model import Json, ScriptedModel, offers_tools
from terminal_bench import ESCAPES, FRAME_END, PATIENCE_S, Terminal

SCALES, ROUNDS = (1, 10), 3
# A terminal that shows nothing running, and is silent for this long, has drawn its last frame.
QUIET_S = 0.2
WORST = 8
Times = dict[str, float]
NUMBERS = itertools.count()


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return (time.perf_counter() - began) * 1000


def medians(world: World, jobs: Callable[[int], list[Job]], run: Callable[[Job], float | None]) -> Times:
    """`run` gives `None` for a job that its interface lacks. A job with no command is an intent's work."""
    times: dict[str, list[float]] = {}
    for job in (job for _ in range(ROUNDS) for job in jobs(next(NUMBERS))):
        if not job.command:
            world.run(world.binary, "exec", "--intent", job.args["intent"], "--", "sh", "-c", job.args["command"])
        elif (took := run(job)) is not None:
            times.setdefault(job.name, []).append(took)
    return {name: statistics.median(column) for name, column in times.items()}


@contextlib.contextmanager
def started(world: World, *words: str) -> Iterator[subprocess.Popen[bytes]]:
    pipe = subprocess.PIPE
    with subprocess.Popen([world.binary, *words], cwd=world.root, env=world.env, stdin=pipe, stdout=pipe) as process:
        try:
            yield process
        finally:
            process.terminate()


def request(process: subprocess.Popen[bytes], method: str, params: Json) -> Json:
    """One call of JSON-RPC."""
    assert process.stdin and process.stdout
    number = next(NUMBERS)
    process.stdin.write(
        json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}).encode() + b"\n"
    )
    process.stdin.flush()
    result: Json = next(it for it in map(json.loads, process.stdout) if it.get("id") == number)["result"]
    assert not result.get("isError"), result
    return result


def command_line(world: World) -> Times:
    def call(job: Job) -> float:
        return world.run(world.binary, "do", job.command, json.dumps(job.args), "--intent", "A", "--session", "s", "-y")

    def subcommand(job: Job) -> float | None:
        return world.run(world.binary, *job.line.split()) if job.line else None

    return medians(world, world.tools, call) | medians(world, world.persons_jobs, subcommand)


def mcp(world: World) -> Times:
    with started(world, "mcp", "--intent", "A") as server:
        client = {"name": "bench", "version": "1"}
        request(server, "initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client})
        assert server.stdin
        server.stdin.write(b'{"jsonrpc": "2.0", "method": "notifications/initialized"}\n')
        served = {tool["name"] for tool in request(server, "tools/list", {})["tools"]}

        def call(job: Job) -> float | None:
            params = {"name": job.command, "arguments": job.args}
            return timed(lambda: request(server, "tools/call", params)) if job.command in served else None

        return medians(world, lambda n: world.tools(n) + world.look_ups(), call)


def hooks(world: World) -> Times:
    """The hook before and the hook after Claude Code's own tool, and the guarded command."""
    env = world.env | {"BAILIWICK_INTENT": "A"}

    def hook(event: str, tool: str, given: Json) -> Json:
        call = {"hook_event_name": event, "session_id": "s", "cwd": str(world.root), "tool_name": tool}
        fed = json.dumps(call | {"tool_input": given}).encode()
        said = subprocess.check_output([world.binary, "hook", "claude"], cwd=world.root, env=env, input=fed)
        assert b"deny" not in said, said
        return dict(json.loads(said or "{}").get("hookSpecificOutput", {}))

    def call(job: Job) -> float | None:
        tool = {"read_file": "Read", "write_to_file": "Write", "execute_command": "Bash"}.get(job.name)
        if not tool:
            return None
        given = {{"path": "file_path"}.get(key, key): value for key, value in job.args.items()}
        began, answer = time.perf_counter(), hook("PreToolUse", tool, given)
        if tool == "Write":
            world.write(given["file_path"], given["content"])
        elif tool == "Bash":
            world.run("sh", "-c", answer["updatedInput"]["command"])
        hook("PostToolUse", tool, given)
        return (time.perf_counter() - began) * 1000

    return medians(world, world.tools, call)


def time_steps(world: World, drive: Callable[[list[str], Callable[[], object]], Times]) -> Times:
    """`drive` gets the flags that name the model, and a function that waits for the script's end."""
    # Only some models are offered patches.
    jobs = [job for _ in range(ROUNDS) for job in world.tools(next(NUMBERS)) if job.command != "apply_patch"]
    is_over = threading.Event()
    steps: list[Json] = [{"calls": [{"name": job.command, "args": job.args}]} for job in jobs]
    with ScriptedModel([*steps, {"text": "Done.", "before": is_over.set}]) as model:
        others = drive(["--model", "compat/scripted", "--base-url", model.base_url], lambda: is_over.wait(PATIENCE_S))
    assert is_over.is_set() and not model.violations, model.violations
    requests = [it for it in model.requests if offers_tools(it["body"])]
    gaps = [(after["time"] - before["answered"]) * 1000 for before, after in itertools.pairwise(requests)]
    times = list(zip(jobs, gaps, strict=True))
    return others | {job.name: statistics.median(gap for it, gap in times if it.name == job.name) for job in jobs}


def next_output(screen: Terminal, patience: float) -> bytes:
    """It is empty once the program has been both silent and idle for that long."""

    def cpu_seconds() -> float:
        ticks = Path(f"/proc/{screen.process.pid}/stat").read_text().rsplit(")")[-1].split()[11:15]
        return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")

    while True:
        before = cpu_seconds()
        if (output := screen.read(patience)) or cpu_seconds() - before < patience / 5:
            return output


def terminal(world: World) -> Times:
    def drive(flags: list[str], wait: Callable[[], object]) -> Times:
        with contextlib.closing(Terminal([world.binary, *flags], world.root, world.env)) as screen:

            def press(keys: str) -> float:
                """A question on the way gets a yes."""
                began = last = time.perf_counter()
                os.write(screen.master, keys.encode())
                drawn = frame = b""
                while more := next_output(screen, PATIENCE_S if b"stopsit" in frame else QUIET_S):
                    last, drawn = time.perf_counter(), drawn + more
                    frame = b"".join(ESCAPES.sub(b"", b"".join(drawn.split(FRAME_END)[-2:])).split())
                    assert last - began < PATIENCE_S, f"the screen never rests: {frame[-300:]!r}"
                if keys == "\r" and b"Enterconfirms" in frame:
                    press("y")
                    return (last - began) * 1000 + press("\r")
                return (last - began) * 1000

            def enter(job: Job) -> float:
                values = ((key, ",".join(it) if isinstance(it, list) else it) for key, it in job.args.items())
                words = [f"--{key}" if value is True else f"{key}={value}" for key, value in values]
                line = f"!{job.args['command']}" if job.command == "shell" else " ".join([f"/{job.command}", *words])
                os.write(screen.master, f"\x1b[200~{line}\x1b[201~".encode())
                screen.settle(0.04)
                took = press("\r")
                press("\x1b")
                return took

            screen.settle(0.5)
            press("Go.\r")
            wait()
            return medians(world, world.persons_jobs, enter)

    return time_steps(world, drive)


def page(world: World) -> Times:
    def drive(flags: list[str], wait: Callable[[], object]) -> Times:
        with started(world, "serve", "--port", "0", "--json", *flags) as server:
            assert server.stdout
            printed = json.loads(server.stdout.readline())
            hub = Hub(printed)

            def execute(body: Json) -> None:
                answer = json.loads(hub.request("/api/command/execute", json.dumps(body)))
                if answer.get("approval"):
                    answer = json.loads(hub.request(f"/api/approvals/{answer['approval']['id']}", '{"approve": true}'))
                assert answer["ok"], answer

            def call(job: Job) -> float:
                return timed(lambda: execute({"id": job.command, "payload": job.args}))

            execute({"input": "Go."})
            wait()
            calls = medians(world, world.persons_jobs, call)
            views = [
                "intents",
                "intents/B",
                "review/B",
                "file?path=lib/0/0/file0.txt",
                "trace",
                f"chat/{world.session}",
            ]
            views += ["fleet", "approvals", "memory", "map", "settings"]
            script = Path(__file__).parents[1] / "crates/hub/browser-tests/time-views.js"
            shown = json.loads(subprocess.check_output(["node", script, printed["url"], printed["token"], *views]))
            return calls | {f"/{view.split('?')[0].replace(world.session, 'ID')}": shown[view] for view in views}

    return time_steps(world, drive)


def acp(world: World) -> Times:
    def drive(flags: list[str], _: Callable[[], object]) -> Times:
        with started(world, "acp", *flags) as agent:
            request(agent, "initialize", {"protocolVersion": 1})
            session = request(agent, "session/new", {"cwd": str(world.root), "mcpServers": []})["sessionId"]

            def say(text: str) -> float:
                params = {"sessionId": session, "prompt": [{"type": "text", "text": text}]}
                return timed(lambda: request(agent, "session/prompt", params))

            say("Go.")
            reports = [Job(name, {}) for name in ("cost", "context", "stats")]
            return medians(world, lambda _: reports, lambda job: say(f"/{job.command}"))

    return time_steps(world, drive)


class WebPage(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n" + b"<p>Some <b>text</b>.</p>" * 2000)


INTERFACES = {"Command line": command_line, "Terminal": terminal, "Page": page, "MCP": mcp, "ACP": acp, "Hooks": hooks}


def measure(world: World, names: list[str]) -> dict[str, Times]:
    times = {name: INTERFACES[name](world) for name in names}
    with contextlib.closing(sqlite3.connect(world.folder / "home/workspaces/1/store.db")) as store:
        failed = store.execute("SELECT body FROM results WHERE NOT body ->> 'success'").fetchall()
    if failed:
        sys.exit(f"These failed, so their times mean nothing: {failed}")
    return times


def report(usual: dict[str, Times], large: dict[str, Times]) -> None:
    print(f"| Milliseconds | {' | '.join(usual)} |\n|---|{'--:|' * len(usual)}")
    for job in dict.fromkeys(job for times in usual.values() for job in times):
        cells = [f"{usual[it][job]:.1f} / {large[it][job]:.1f}" if job in usual[it] else "" for it in usual]
        print(f"| {job} | {' | '.join(cells)} |")
    growth = sorted((large[it][job] / took, job, it) for it in usual for job, took in usual[it].items())
    print(
        "\nWhat grows most:", *(f"{job} ({it}): {ratio:.1f}" for ratio, job, it in growth[: -WORST - 1 : -1]), sep="\n"
    )
    print("\nNot timed:", *(f"{names}: each {why}." for why, names in UNTIMED.items()), sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--only", choices=INTERFACES, action="append")
    parser.add_argument("--dir", type=Path, help="keep the checkouts in this new folder")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, http.server.HTTPServer(("127.0.0.1", 0), WebPage) as web:
        threading.Thread(target=web.serve_forever, daemon=True).start()
        binary, folder, address = (
            args.binary.resolve(),
            args.dir or Path(scratch),
            f"http://127.0.0.1:{web.server_port}/",
        )
        worlds = [World(binary, folder / str(scale), scale, address) for scale in SCALES]
        report(*(measure(world, args.only or list(INTERFACES)) for world in worlds))
        check_all_are_named({job.command for job in worlds[0].tools(0) + worlds[0].persons_jobs(0)})


if __name__ == "__main__":
    main()
