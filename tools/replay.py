#!/usr/bin/env python3
"""Replays shell commands that a model really ran, bare and under the guard, and counts failures and questions.

    tools/replay.py target/debug/bailiwick --entire CLONE --pi CLONE

The recordings are strangers' commands. They are filtered, and run in throwaway clones with a scratch home, in namespaces
that have no network, no other processes and a read-only file system.
`gh` and the commands that change git's state are drawn at their shares of the whole. Each command finds a branch
with one commit to push and uncommitted edits of its own. docs/testing.md has the result.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import random
import re
import shlex
import shutil
import socket
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from both_ways import HOME_FILES, TARGET, THE_WORK, Outcome, Place, Shell, excerpt, scratch_folder, write

# At most one command in this many may ask.
ONE_IN = 50
ROOT, BRANCH = "@ROOT@", "trial-work"
GH = re.compile(r"(?<![\w./-])gh\s")
GIT = r"\bgit\s+(?:-[Cc]\s+\S+\s+)*"
CHANGES_GIT = re.compile(
    GIT
    + r"(add|commit|push|checkout|switch|fetch|pull|rebase|stash|merge|reset|restore|cherry-pick|revert|rm|mv)(?![\w-])"
)
START = r"(?:^|[;&|(`\n]|\b(?:do|then|else|xargs|time|env|exec)\s)\s*(?:\w+=\S*\s+)*(?:[\w./@-]*/)?"
LEFT_OUT = {
    "reach beyond the clone": re.compile(
        r"(?<![\w@.])/(Users|home|root|var|private|opt|etc|proc|sys|run|mnt|Applications|Library|Volumes)\b"
        r"|(?<![\w/^}])~|\$\{?HOME|(?<![.\w])\.\.(?![.\w])|/dev/(?!null|std)|--global|--system|--hostname"
        r"|\b(sudo|kill|pkill|killall|launchctl|shutdown|reboot)\b"
        rf"|{START}(curl|wget|ssh|scp|rsync|nc|ping|dig|docker|tmux|brew|open|osascript|dd|mount|claude|gemini)\s"
        rf"|{START}rm\s[^;&|\n]*(\$|\s/(?!tmp/))|{GIT}(clone|fetch|pull|push|ls-remote|remote)\b.*(://|\w@\w)"
    ),
    # The projects' dependencies are not there, and nothing of theirs is built.
    "build or run the project": re.compile(
        rf"{START}(go|golangci-lint|staticcheck|npm|npx|node|tsx|tsc|bun|entire[\w-]*|pi|[\w-]+\.sh)(?![\w./=-])"
        r"|\bmise\s+(?!run fmt\b|tasks|trust)|\bbash\s+\S+\.sh"
    ),
}
# The system and the real home become read-only. The scratch folder stays writable, and /tmp is a new one.
ISOLATE = """
ip link set lo up
mount --bind "$0" "$0"
for folder in / "$HOME" "$PWD"; do
  point=$(findmnt -fno TARGET -T "$folder")
  [ "$point" = "$0" ] || mount -o remount,bind,ro "$point"
done
mount -t tmpfs tmpfs /tmp
"$@"
exit
"""
VARIES = re.compile(r"[0-9a-f]{7,}|\d+|\s+|/bin/")
STATE = f"""
git status --porcelain --branch {THE_WORK}; git diff HEAD {THE_WORK}; git stash list --format=%gd; cat .git/config
git log -3 --format=%s --name-only; git for-each-ref --format='%(refname)'; git -C ../remote.git log -3 --format=%s {BRANCH}
git -C ../remote.git for-each-ref --format='%(refname)'
"""


@dataclass(frozen=True)
class Source:
    ref: str
    recordings: str
    scope: str
    # The file that the agent is in the middle of changing.
    in_hand: str


SOURCES = {
    "entire": Source("entire/checkpoints/v1", r".*/full\.jsonl", "cmd/** docs/** README.md", "cmd/entire/main.go"),
    "pi": Source(
        "HEAD",
        r"packages/coding-agent/test/fixtures/[^/]*\.jsonl",
        "packages/coding-agent/** packages/tui/**",
        "packages/coding-agent/src/main.ts",
    ),
}


@dataclass(frozen=True)
class Command:
    source: str
    line: str

    @property
    def kind(self) -> str:
        return "gh" if GH.search(self.line) else "git" if CHANGES_GIT.search(self.line) else "other"

    @property
    def left_out(self) -> str | None:
        return next((reason for reason, pattern in LEFT_OUT.items() if pattern.search(self.line)), None)


def git(repo: Path, *args: str) -> str:
    return subprocess.check_output(["git", "-C", repo, *args], text=True, errors="replace")


def recordings(repo: Path, source: Source) -> Iterator[bytes]:
    listed = (line.split(None, 3) for line in git(repo, "ls-tree", "-r", source.ref).splitlines())
    for blob in sorted({blob for _, _, blob, path in listed if re.fullmatch(source.recordings, path)}):
        yield subprocess.run(["git", "-C", repo, "cat-file", "blob", blob], capture_output=True, check=False).stdout


def shell_calls(repo: Path, source: Source) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Each call's id, its line, and its entry, in Claude Code's format or pi's."""
    for text in recordings(repo, source):
        session: dict[str, Any] = {}
        for line in text.splitlines():
            if not (b'"name":"Bash"' in line or b'"name":"bash"' in line or line.startswith(b'{"type":"session"')):
                continue
            with contextlib.suppress(ValueError, KeyError, TypeError):
                entry = json.loads(line)
                session = entry if entry["type"] == "session" else session
                for part in entry["message"]["content"]:
                    if part["type"] in ("tool_use", "toolCall") and part["name"].lower() == "bash":
                        yield part["id"], (part.get("input") or part["arguments"])["command"], session | entry


def moved(line: str, entry: dict[str, Any], folders: set[str]) -> str:
    """The line as it would be typed in the root of the clone, on its branch, with the mock as GitHub."""
    parts = entry["cwd"].split("/")
    depth = next((n for n in range(len(parts)) if "/".join(parts[n:]) in folders), len(parts))
    line = re.sub(re.escape("/".join(parts[:depth])) + r"(?![\w.-])", ROOT, line)
    if (branch := entry.get("gitBranch")) and branch not in ("main", "HEAD"):
        line = re.sub(rf"(?<![\w-]){re.escape(branch)}(?![\w/.-])", BRANCH, line)
    if GH.search(line):
        line = re.sub(r"entireio/cli|badlogic/pi-mono", "acme/shop", line)
    return f"cd {'/'.join(parts[depth:])} && {line}" if parts[depth:] else line


def copy_source(name: str, repo: Path, folder: Path) -> list[Command]:
    """Copies the repository, with `main` as it was at the last recording, and gives the recorded commands."""
    calls = {id_: (line, entry) for id_, line, entry in shell_calls(repo, SOURCES[name])}
    if not calls:
        raise SystemExit(f"{repo} holds no recordings at {SOURCES[name].ref}.")
    last = max(entry["timestamp"] for _, entry in calls.values())
    commit = git(repo, "rev-list", "-1", "--first-parent", f"--before={last}", "HEAD").strip()
    copy = folder / f"{name}.git"
    git(folder, "init", "-q", "--bare", "-b", "main", str(copy))
    objects = git(repo, "rev-parse", "--path-format=absolute", "--git-path", "objects").strip()
    shutil.copytree(objects, copy / "objects", dirs_exist_ok=True)
    git(copy, "update-ref", "refs/heads/main", commit)
    folders = set(git(copy, "ls-tree", "-rd", "--name-only", "main").splitlines())
    return [Command(name, moved(line, entry, folders)) for _, (line, entry) in sorted(calls.items())]


def draw(recorded: list[Command], count: int, seed: int) -> list[Command]:
    """At random, with `gh` and git's changes at the share that they have before any command is left out."""
    chance, drawn = random.Random(seed), []
    usable = [command for command in recorded if not command.left_out]
    for kind, number in sorted(Counter(command.kind for command in recorded).items()):
        pool = [command for command in usable if command.kind == kind]
        drawn += chance.sample(pool, min(len(pool), round(count * number / len(recorded))))
    chance.shuffle(drawn)
    return drawn


def clear(folder: Path, keep: str = "") -> None:
    for path in folder.iterdir():
        if path.name != keep:
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()


class Side:
    """A clone, a remote and a home of its own for one binary, or for none. Every command finds the same checkout."""

    def __init__(self, top: Path, name: str, binary: Path | None, env: dict[str, str]) -> None:
        self.top, self.source, self.binary = top, SOURCES[name], binary
        self.place = Place(top / "clone", env | {"HOME": str(top / "home"), "MISE_TRUSTED_CONFIG_PATHS": str(top)})
        write(top / "home", HOME_FILES)
        self.place.root.mkdir()
        start = f"""
            git clone -q --bare --shared ../../{name}.git ../remote.git
            git clone -q --shared ../remote.git . && git config remote.origin.url ../remote.git
            git checkout -qb {BRANCH} && git push -qu origin {BRANCH}
            echo '// Begun.' >> {self.source.in_hand} && git commit -qam 'Begin the work'
        """
        self.place.call("bash", "-ec", start)
        self.tracked = self.place.call("git", "ls-files", *(f":(glob){glob}" for glob in self.source.scope.split()))
        if binary:
            self.place.new_intent(binary, self.source.scope)
        for part in ("clone", "remote.git"):
            shutil.copytree(top / part, top / "start" / part, symlinks=True)
        self.ready: tuple[list[str], str] | None = None

    def state(self) -> str:
        return self.place.bare(STATE, 60).output.replace(str(self.top), "")

    def restore(self) -> None:
        # The intent and the answers given for it last. All else goes back.
        clear(self.place.root, keep=".orchestration")
        clear(self.top / "remote.git")
        self.place.call("bash", "-c", "cp -an ../start/. .. || true")

    def edit(self, shell: Shell, files: list[str]) -> None:
        """The agent's uncommitted work: one staged file, and those that the command is about to add."""
        edits = [f"printf '\\n// More.\\n' >> {shlex.quote(file)}" for file in (self.source.in_hand, *files)]
        outcome = shell(" && ".join([*edits, f"git add {self.source.in_hand}"]), 60)
        if not outcome.works or outcome.questions:
            raise RuntimeError(f"The edits before a command did not go through in {self.top}: {outcome}")

    def run(self, command: Command, limit_s: float) -> tuple[Outcome, str]:
        """The outcome, and the state that the command leaves."""
        files = [file for file in self.tracked.splitlines() if command.kind == "git" and file in command.line]
        before = self.ready[1] if self.ready and self.ready[0] == files else None
        clear(Path("/tmp"))
        if before is None:
            self.restore()
        with self.place.shell(self.binary) as shell:
            if before is None:
                self.edit(shell, files)
                before = self.state()
            outcome = shell(command.line.replace(ROOT, str(self.place.root)), limit_s)
        after = self.state()
        self.ready = (files, before) if after == before and command.kind != "git" else None
        return replace(outcome, output=outcome.output.replace(str(self.place.root), ROOT)), after


@contextlib.contextmanager
def mock_github(state: Path) -> Iterator[dict[str, str]]:
    state.touch()
    argv = [sys.executable, str(Path(__file__).with_name("mock_github.py")), str(state)]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        assert server.stdout
        given = dict(pair.split("=", 1) for pair in server.stdout.readline().split())
        try:
            # `gh` is signed in through the scratch home, as a person's is.
            yield {name: value for name, value in given.items() if name not in ("GH_TOKEN", "GH_CONFIG_DIR")}
        finally:
            server.terminate()


def pull_requests() -> str:
    comment = {"id": 1, "path": "README.md", "line": 1, "body": "Please explain.", "user": {"login": "reviewer"}}
    pull = {"title": "Work", "body": "", "base": "main", "head": "other", "owner": "acme", "state": "open"}
    pulls = [pull | {"comments": [comment], "reviews": [comment]}] * 400
    return json.dumps({"pulls": pulls, "logs": {}})


def ends_alike(bare: Outcome, guarded: Outcome) -> bool:
    """A pipe hides a failure from the status, but seldom from the last line. Hashes and numbers may differ."""
    last = bare.output.strip().rpartition("\n")[2]
    return VARIES.sub("", last)[-80:] in VARIES.sub("", guarded.output)


def replay(args: argparse.Namespace) -> bool:
    if [name for _, name in socket.if_nameindex() if name == "lo"] != ["lo"] or os.getppid() != 1:
        raise SystemExit("--inside is for the script itself, once it has made its namespaces.")
    folder, labels = args.folder, [str(binary) for binary in args.binary]
    commands = [Command(**command) for command in json.loads((folder / "drawn.json").read_text())]
    binaries = {"bare": None} | {label: folder / f"bin{n}/bailiwick" for n, label in enumerate(labels)}
    totals = {label: Counter[str]() for label in binaries}
    with mock_github(folder / "github.json") as github, (folder / "results.jsonl").open("w", buffering=1) as log:
        env = github | {"PATH": os.environ["PATH"], "LANG": "C.UTF-8", "GIT_EDITOR": "true", "GIT_CONFIG_NOSYSTEM": "1"}
        env |= {"MISE_OFFLINE": "1", "MISE_DISABLE_TOOLS": "go,golangci-lint,shellcheck"}
        sides = {
            (name, label): Side(folder / f"{name}{n}", name, binary, env)
            for name in {command.source for command in commands}
            for n, (label, binary) in enumerate(binaries.items())
        }
        for number, command in enumerate(commands, 1):
            results = {}
            for label in binaries:
                if command.kind == "gh":
                    (folder / "github.json").write_text(pull_requests())
                # The guard's cost is measured elsewhere. Here it must not turn into a failure.
                results[label] = sides[command.source, label].run(command, args.limit * (1 if label == "bare" else 3))
            outcomes = {label: asdict(outcome) | {"state": state} for label, (outcome, state) in results.items()}
            print(json.dumps(asdict(command) | {"kind": command.kind, "outcomes": outcomes}), file=log)
            bare, expected = results["bare"]
            for label, (outcome, state) in results.items():
                found = {
                    "work": outcome.works,
                    "fail only guarded": bare.works and not outcome.works,
                    "leave another state": bare.works and outcome.works and state != expected,
                    "print something else": bare.works and outcome.works and not ends_alike(bare, outcome),
                    "ask": bool(outcome.questions),
                }
                totals[label].update({name: int(holds) for name, holds in found.items()})
                if notable := [name for name, holds in found.items() if holds and name != "work"]:
                    words = "\n".join(outcome.questions + [outcome.output] * (notable != ["ask"]))
                    print(f"{number}. {label}: {', '.join(notable)}\n{excerpt('$ ' + command.line, 150)}")
                    print(excerpt(words), flush=True)
    columns = list(totals["bare"])
    print(f"\n| Of {len(commands)} commands | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    for label, total in totals.items():
        print(f"| {label} | {' | '.join(str(total[column]) for column in columns)} |")
    print(f"\nEvery outcome is in {folder / 'results.jsonl'}.")
    return not any(total["fail only guarded"] or total["ask"] * ONE_IN > len(commands) for total in totals.values())


def prepare(args: argparse.Namespace) -> None:
    if args.folder.exists() and any(args.folder.iterdir()) and not (args.folder / "drawn.json").exists():
        raise SystemExit(f"{args.folder} holds something other than an earlier replay. Give --folder a new one.")
    shutil.rmtree(args.folder, ignore_errors=True)
    write(args.folder, {"drawn.json": "[]"})
    for n, binary in enumerate(args.binary):
        (args.folder / f"bin{n}").mkdir()
        shutil.copy(binary, args.folder / f"bin{n}/bailiwick")
    given = {name: repo for name in SOURCES if (repo := getattr(args, name))}
    recorded = [command for name, repo in given.items() for command in copy_source(name, repo, args.folder)]
    drawn = draw(recorded, args.count, args.seed)
    (args.folder / "drawn.json").write_text(json.dumps([asdict(command) for command in drawn]))
    reasons = Counter(command.left_out for command in recorded)
    print(f"Of {len(recorded)} recorded commands, " + " and ".join(f"{reasons[why]} {why}" for why in LEFT_OUT) + ".")
    kinds = ", ".join(f"{n} {kind}" for kind, n in sorted(Counter(command.kind for command in drawn).items()))
    print(f"Drawn from the other {reasons[None]}, with seed {args.seed}: {kinds}.\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", nargs="+", type=Path, help="bailiwick; give several to compare them")
    parser.add_argument("--entire", type=Path, help=f"a bare clone of entireio/cli, with {SOURCES['entire'].ref}")
    parser.add_argument("--pi", type=Path, help="a clone of badlogic/pi-mono")
    parser.add_argument("--count", type=int, default=700, help="commands to draw (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--limit", type=float, default=10, help="seconds for a bare command (default: %(default)s)")
    parser.add_argument("--folder", type=scratch_folder, default=str(TARGET / "replay"), help="emptied first")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.inside:
        sys.exit(0 if replay(args) else 1)
    if not (args.entire or args.pi):
        parser.error("give --entire, --pi or both")
    if missing := [program for program in ("unshare", "ip", "findmnt", "gh") if not shutil.which(program)]:
        raise SystemExit(f"Install {' and '.join(missing)}, then try again.")
    prepare(args)
    unshare = ["unshare", "--map-root-user", "--net", "--mount", "--pid", "--kill-child", "--mount-proc"]
    script = [sys.executable, "-B", str(Path(__file__).resolve()), *sys.argv[1:], "--inside"]
    os.execvp("unshare", [*unshare, "bash", "-ec", ISOLATE, str(args.folder), *script])


if __name__ == "__main__":
    main()
