#!/usr/bin/env python3
"""Times views and commits against git, on the same trees and in one run.

    tools/views_bench.py BINARY [--files N]... [--dir FOLDER]

Each figure is the median of several rounds, in which the commands that are compared take turns.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

ROUNDS = 21
FILES_A_FOLDER = 50
# About the mean size of a file in this project, whose sources give the text.
FILE_SIZE = 5000
SOURCES = 40
INTENTS = """active_intents:
  - {id: A, status: active, owned_scope: ["**"]}
  - {id: B, status: active, owned_scope: ["**"]}
  - {id: C, status: active, owned_scope: ["**"]}
"""
# The files' text repeats, so deltas would make the pack unlike a real one.
GIT_CONFIG = "[user]\nname = Bench\nemail = bench@example.com\n[gc]\nauto = 0\n[pack]\nwindow = 0\n"
MAKEFILE = """app: $(patsubst %.c,%.o,$(wildcard src/*.c))
\t$(CC) -o $@ $^
"""


class Checkout:
    """A repository of so many files, with a small C program among them."""

    def __init__(self, binary: Path, folder: Path, files: int) -> None:
        self.binary, self.root, self.edits = str(binary), folder / "repo", 0
        self.env = os.environ | {"BAILIWICK_HOME": str(folder / "home"), "GIT_CONFIG_GLOBAL": str(folder / "gitconfig")}
        folder.mkdir(parents=True)
        (folder / "gitconfig").write_text(GIT_CONFIG)
        text = "".join(path.read_text() for path in sorted(Path(__file__).parents[1].glob("crates/*/src/**/*.rs")))
        for number in range(files):
            place, start = number // FILES_A_FOLDER, number * FILE_SIZE % (len(text) - FILE_SIZE)
            self.write(f"lib/{place // 40}/{place}/file{number}.txt", f"{text[start : start + FILE_SIZE]}{number}\n")
        for number in range(SOURCES):
            self.write(f"src/part{number}.c", f'#include <stdio.h>\nint part{number}(void) {{ return puts(""); }}\n')
        self.write("src/main.c", "int main(void) { return 0; }\n")
        self.write("Makefile", MAKEFILE)
        self.write(".gitignore", "*.o\napp\n")
        self.write(".orchestration/active_intents.yaml", INTENTS)
        self.run(
            "sh", "-c", "git init -q -b main && sleep 1 && git add -A && git commit -qm start && git gc -q && sync"
        )

    def write(self, path: str, text: str) -> None:
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)

    def run(self, *words: str) -> float:
        """Gives the milliseconds that it took."""
        began = time.perf_counter()
        subprocess.run(
            words, cwd=self.root, env=self.env, check=True, stdout=subprocess.DEVNULL, stdin=subprocess.DEVNULL
        )
        return (time.perf_counter() - began) * 1000

    def guarded(self, view: str | None, *words: str) -> float:
        return self.run(self.binary, "exec", "--intent", "A", *(["--view", view] if view else []), "--", *words)

    def change(self, intent: str, path: str) -> None:
        self.edits += 1
        line = json.dumps({"command": f"echo '/* {self.edits} */' >> {path}"})
        self.run(self.binary, "do", "execute_command", line, "--intent", intent, "--session", intent)

    def enter_after_edits(self) -> float:
        self.change("A", "lib/0/0/file0.txt")
        self.change("B", "lib/0/1/file50.txt")
        # A file that changed a moment ago is compared again at the next entry.
        time.sleep(0.05)
        return self.guarded("own", "true")

    def rebuild(self, view: str | None) -> float:
        for number in range(SOURCES // 4):
            self.change("A", f"src/part{number}.c")
        return self.guarded(view, "make", "-s")

    def add_worktree(self) -> float:
        took = self.run("git", "worktree", "add", "-q", "--detach", "../worktree")
        shutil.rmtree(self.root.parent / "worktree")
        self.run("git", "worktree", "prune")
        return took

    def commit_ours(self) -> float:
        self.change("C", "lib/0/2/file100.txt")
        return self.run(self.binary, "commit", "C")

    def commit_after_a_build(self) -> float:
        self.write("src/main.o", f"{self.edits}\n")
        # Output that is no older than the work is withheld without a look.
        time.sleep(0.05)
        return self.commit_ours()

    def commit_gits(self) -> float:
        self.edits += 1
        self.write("lib/0/3/file150.txt", f"{self.edits}\n")
        return self.run("git", "commit", "-qam", "by git")


def medians(*contestants: Callable[[], float], rounds: int = ROUNDS) -> list[float]:
    """The first round only warms up."""
    times = [[contestant() for contestant in contestants] for _ in range(rounds + 1)]
    return [statistics.median(column) for column in zip(*times[1:], strict=True)]


def measure(checkout: Checkout) -> list[tuple[str, float, str, float]]:
    rows = []
    alone, plain = medians(lambda: checkout.guarded("own", "true"), lambda: checkout.guarded(None, "true"), rounds=31)
    rows.append(("`true` where the view equals the checkout", alone, "with no view", plain))
    checkout.change("B", "lib/0/1/file50.txt")
    cold = checkout.guarded("own", "true")
    warm, plain, status = medians(
        checkout.enter_after_edits, lambda: checkout.guarded(None, "true"), lambda: checkout.run("git", "status", "-s")
    )
    [worktree] = medians(checkout.add_worktree, rounds=1)
    rows.append(("Entering a warm view", warm - plain, "`git status`", status))
    rows.append(("Entering a warm view", warm - plain, "`git worktree add`", worktree))
    rows.append(("Making a view", cold - plain, "`git worktree add`", worktree))
    in_view, in_place = medians(lambda: checkout.rebuild("own"), lambda: checkout.rebuild(None), rounds=5)
    rows.append((f"Building again after edits to {SOURCES // 4} C files", in_view, "in place", in_place))
    rows.append(("The same, less entering the view", in_view - (warm - plain), "in place", in_place))
    checkout.run("git", "commit", "-qam", "all so far")
    ours, gits = medians(checkout.commit_ours, checkout.commit_gits)
    rows.append(("`commit`", ours, "`git commit -a`", gits))
    checkout.write(".git/hooks/pre-commit", "#!/bin/sh\ngit diff --cached --check\n")
    (checkout.root / ".git/hooks/pre-commit").chmod(0o755)
    ours, gits = medians(checkout.commit_ours, checkout.commit_gits)
    rows.append(("`commit` with a hook", ours, "`git commit -a`", gits))
    ours, gits = medians(checkout.commit_after_a_build, checkout.commit_gits)
    rows.append(("The same, with build output that is new to the view", ours, "`git commit -a`", gits))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--files", type=int, action="append")
    parser.add_argument("--dir", type=Path, help="keep the trees in this new folder")
    args = parser.parse_args()
    print("| Files | Job | Time | Against | Its time | Ratio |\n|--:|---|--:|---|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        for files in args.files or [10_000, 100_000]:
            checkout = Checkout(args.binary.resolve(), (args.dir or Path(scratch)) / str(files), files)
            for job, ours, other, theirs in measure(checkout):
                print(
                    f"| {files:,} | {job} | {ours:.1f} ms | {other} | {theirs:.1f} ms | {ours / theirs:.2f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
