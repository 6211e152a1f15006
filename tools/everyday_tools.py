#!/usr/bin/env python3
"""Tries the install, test, lint and format commands of everyday tools, bare and under the guard, and prints a table.

    tools/everyday_tools.py target/debug/bailiwick --install

It fails if a command asks needlessly, or ends otherwise under the guard than bare.
Each tool gets a small project, an intent that owns only its source, and a scratch home. The steps run bare, guarded
in a fresh home, and guarded in the home that the bare run used. Every question is answered "for this intent".
Cargo, Chromium and Maven come from the machine. Maven and Gradle take their libraries from Debian's junit4,
libsurefire-java and libmaven-{compiler,resources,jar}-plugin-java. docs/testing.md has the result.
"""

from __future__ import annotations

import argparse
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from both_ways import HOME_FILES, TARGET, THE_WORK, Outcome, Place, excerpt, scratch_folder, write

LIMIT_S = 600
# These install a hook, which git later runs outside the guard. Only a person may allow that.
MUST_ASK = {("pre-commit", "add git's hook"), ("husky-new-clone", "install")}
# What --install runs, and the folder of programs that each line makes.
INSTALL = {
    "conda/bin": "micromamba create -qy -p ./conda -c conda-forge "
    "go-nocgo=1.26.3 gradle=9.3.1 cmake=4.4.4 mise=2026.4.3 nodejs=22.22.3 ripgrep=15.2.0",
    "python/bin": "python3 -m venv python && "
    "python/bin/pip install -q uv==0.14.0 poetry==2.5.4 tox==4.71.1 pre-commit==4.7.0",
    "node/node_modules/.bin": "npm install --prefix node pnpm@10.34.11 yarn@1.22.22",
}
# How a machine reaches its registries.
CARRIED_VARIABLES = re.compile(
    r".*(_PROXY|_CA_BUNDLE|_CA_CERTS|_REGISTRY)|(SSL_CERT|PIP|UV|NPM_CONFIG|CARGO_HTTP)_.*|JAVA_HOME|CHROMIUM|BAILIWICK_GUARD",
    re.IGNORECASE,
)
CARRIED_FILES = (
    ".npmrc",
    ".yarnrc",
    ".pip/pip.conf",
    ".config/pip/pip.conf",
    ".config/uv/uv.toml",
    ".cargo/config.toml",
)
# Version managers look under HOME, which each trial replaces.
TOOL_HOMES = {"RUSTUP_HOME": ".rustup", "PYENV_ROOT": ".pyenv"}
# These tools would look for news of themselves, which is no part of the work.
QUIET = {"MISE_USE_VERSIONS_HOST": "0", "GOTOOLCHAIN": "local", "YARN_ENABLE_TELEMETRY": "0"}
IGNORED = "node_modules .venv .tox __pycache__ dist /target /build .gradle test-results .yarn .pnp.*"
STATE = (
    f"git status --porcelain {THE_WORK}; git diff HEAD {THE_WORK}; git log --format=%s; cat .git/config; ls .git/hooks"
)


@dataclass(frozen=True)
class Trial:
    name: str
    needs: str
    scope: str
    # Makes the project, once and unguarded. What git does not ignore is then committed.
    make: str
    steps: dict[str, str]
    files: dict[str, str] = field(default_factory=dict)
    # What the person has done in this checkout before any agent came.
    settle: str = "true"


RUFF, PYTEST = "ruff==0.17.8", "pytest==9.2.0 freezegun==1.5.1"
SDIST = """
    python3 -m pip download -q --no-deps --no-binary itsdangerous itsdangerous==2.2.0
    tar xf *.tar.gz --strip-components 1 && rm *.tar.gz PKG-INFO
    echo "UNTIDY = ( 1,2 )" > src/itsdangerous/untidy.py
"""
PYTHON_SCOPE = "src/** tests/**"
PYTHON_LINT = "ruff check --no-fix --select E9,F src tests"
TOX = f"""
[testenv:lint]
deps = {RUFF}
skip_install = true
commands = {PYTHON_LINT}

[testenv:format]
base = lint
commands = ruff format src tests
"""
PRE_COMMIT = f"""repos:
- repo: local
  hooks:
  - {{id: lint, name: lint, entry: 'ruff check --no-fix --select E9,F', language: python, types: [python],
     additional_dependencies: ['{RUFF}']}}
  - {{id: format, name: format, entry: ruff format, language: python, files: '^(src|tests)/.*py$',
     additional_dependencies: ['{RUFF}']}}
  - {{id: ends, name: ends, entry: end-of-file-fixer, language: python, types: [text],
     additional_dependencies: ['pre-commit-hooks==6.0.0']}}
"""

PRETTIER = "prettier@3.6.2"
TARBALL = f"""
    npm pack -s process-warning@5.0.0 && tar xf *.tgz --strip-components 1 && rm -f *.tgz .npmrc
    npm pkg delete devDependencies scripts
    npm pkg set scripts.test='node --test test/index.test.js' scripts.lint='eslint --cache index.js' \\
        scripts.format='prettier --write .' devDependencies.eslint=9.39.1 devDependencies.prettier=3.6.2
    echo 'module.exports = [{{ rules: {{ "no-unused-vars": "error" }} }}]' > eslint.config.js
    echo .eslintcache >> .gitignore && printf '*lock*\\n.orchestration\\nAGENT.md\\n' > .prettierignore
    npx -y {PRETTIER} --log-level warn --write . && echo 'module.exports.untidy   =  1' >> index.js
"""
NODE_SCOPE = "index.js test/** types/**"
YARN_4 = "npx -y -p @yarnpkg/cli-dist@4.9.2 yarn"
HUSKY = f"""
    npm init -y && npm install -D husky@9.1.7 {PRETTIER} && git init -q && npx husky init && rm -rf .git
    echo 'npx prettier --check src' > .husky/pre-commit && mkdir src && echo 'let  a = 1' > src/a.js
"""
PLAYWRIGHT = {
    "playwright.config.js": """const quiet = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server"];
module.exports = { workers: 1, use: { launchOptions: { executablePath: process.env.CHROMIUM, args: quiet } } };
""",
    "tests/page.spec.js": """const { test, expect } = require("@playwright/test");
test("a click", async ({ page }, info) => {
  await page.setContent("<button onclick='this.textContent = 42'>Ask</button>");
  await page.click("button");
  await expect(page.locator("button")).toHaveText("42");
  await page.screenshot({ path: info.outputPath("page.png") });
});
""",
}

# Debian's copy of the Java libraries, so that no other registry is needed.
JARS = "/usr/share/maven-repo"
JAVA = {
    "src/main/java/Sum.java": "public class Sum { static int of(int a, int b) { return a + b; } }\n",
    "src/test/java/SumTest.java": "public class SumTest {\n"
    "  @org.junit.Test public void adds() { org.junit.Assert.assertEquals(3, Sum.of(1, 2)); }\n}\n",
}
MAVEN = {
    ".mvn/maven.config": "--batch-mode\n--settings=.mvn/settings.xml\n",
    ".mvn/settings.xml": "<settings><mirrors><mirror><id>debian</id><mirrorOf>*</mirrorOf>"
    f"<url>file://{JARS}</url></mirror></mirrors></settings>\n",
}
POM = f"""
    plugins=$(for name in resources compiler surefire jar; do
        version=$(ls {JARS}/org/apache/maven/plugins/maven-$name-plugin | sort -V | tail -1)
        echo "<plugin><artifactId>maven-$name-plugin</artifactId><version>$version</version></plugin>"
    done)
    echo "<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>sum</artifactId><version>1</version>
        <properties><maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target>
        </properties><dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId>
        <version>4.x</version></dependency></dependencies><build><plugins>$plugins</plugins></build></project>" > pom.xml
"""
GRADLE = {
    "settings.gradle": "rootProject.name = 'sum'\n",
    "build.gradle": f"plugins {{ id 'java-library' }}\nrepositories {{ maven {{ url = 'file://{JARS}' }} }}\n"
    "dependencies { testImplementation 'junit:junit:4.x' }\n",
}
CMAKE = {
    "CMakeLists.txt": "cmake_minimum_required(VERSION 3.20)\nproject(sum C)\nenable_testing()\n"
    "add_executable(sum src/sum.c)\nadd_test(NAME adds COMMAND sum)\ninstall(TARGETS sum)\n",
    "src/sum.c": "int main(void) { return 1 + 2 != 3; }\n",
}
MISE = {
    "mise.toml": '[tools]\n"npm:prettier" = "3.6.2"\n\n[tasks]\ntest = "node src/a.js"\n'
    'format = "prettier --write src"\nlint = "prettier --check src"\n',
    "package.json": "{}\n",
    "src/a.js": "console.log( 1 )\n",
}


def scripts(runner: str) -> dict[str, str]:
    return {name: f"{runner} {name}" for name in ("test", "lint", "format")}


def python_steps(prefix: str) -> dict[str, str]:
    return {"test": f"{prefix}pytest -q", "lint": prefix + PYTHON_LINT, "format": f"{prefix}ruff format src tests"}


TRIALS = [
    Trial(
        "pip",
        "python3",
        PYTHON_SCOPE,
        SDIST,
        {"install": f"python3 -m venv .venv && .venv/bin/pip install -e . {PYTEST} {RUFF}"}
        | python_steps(".venv/bin/"),
    ),
    Trial(
        "uv",
        "uv",
        PYTHON_SCOPE,
        SDIST
        + f"sed -i 's/^requires-python.*/requires-python = \">=3.11\"/' pyproject.toml; uv add --dev {PYTEST} {RUFF}",
        {"install": "uv sync"} | python_steps("uv run ") | {"run a tool": f"uvx {RUFF} --version", "build": "uv build"},
    ),
    Trial(
        "poetry",
        "poetry",
        PYTHON_SCOPE,
        f"""poetry new sum && mv sum/* . && rmdir sum && poetry add --lock --group dev {PYTEST} {RUFF}
        printf '\\n[tool.ruff]\\n' >> pyproject.toml
        echo 'def test_adds(): assert 1+2 == 3' > tests/test_sum.py""",
        {"install": "poetry install"} | python_steps("poetry run "),
    ),
    Trial(
        "tox",
        "tox",
        PYTHON_SCOPE,
        SDIST + "cat more.ini >> tox.ini && rm more.ini",
        {"install": "tox -e py --notest", "test": "tox -e py", "lint": "tox -e lint", "format": "tox -e format"},
        {"more.ini": TOX},
    ),
    Trial(
        "pre-commit",
        "pre-commit",
        PYTHON_SCOPE,
        SDIST,
        {
            "install": "pre-commit install-hooks",
            "lint": "pre-commit run lint --all-files",
            # A hook that has changed a file fails, and passes the next time.
            "format": "pre-commit run --all-files || pre-commit run --all-files",
            "add git's hook": "pre-commit install",
        },
        {".pre-commit-config.yaml": PRE_COMMIT},
    ),
    Trial("npm", "npm", NODE_SCOPE, TARBALL + "npm install", {"install": "npm install"} | scripts("npm run")),
    Trial("pnpm", "pnpm", NODE_SCOPE, TARBALL + "pnpm install", {"install": "pnpm install"} | scripts("pnpm")),
    Trial("yarn", "yarn", NODE_SCOPE, TARBALL + "yarn install", {"install": "yarn install"} | scripts("yarn")),
    Trial(
        "yarn-4",
        "npx",
        NODE_SCOPE,
        TARBALL + f"touch yarn.lock && {YARN_4} install",
        {"install": f"{YARN_4} install"} | scripts(YARN_4),
    ),
    Trial(
        "husky",
        "npm",
        "src/**",
        HUSKY,
        {"install": "npm install", "format": "npx prettier --write src", "lint": "git hook run pre-commit"},
        settle="npm install --cache node_modules/.npm && rm -r node_modules",
    ),
    Trial("husky-new-clone", "npm", "src/**", HUSKY, {"install": "npm install"}),
    Trial(
        "playwright",
        "npm $CHROMIUM",
        "tests/**",
        "npm init -y && npm install -D @playwright/test@1.64.1",
        {"install": "npm ci", "test": "npx playwright test"},
        PLAYWRIGHT,
    ),
    Trial(
        "cargo",
        "cargo",
        "src/** Cargo.toml Cargo.lock",
        """(cd / && cargo info -q heck@0.5.0) && cp -r ~/.cargo/registry/src/*/heck-0.5.0/. .
        printf '\\n[workspace]\\n' >> Cargo.toml && echo 'const  _:u8=1;' >> src/lib.rs""",
        {
            "install": "cargo add itoa@=1.0.15 && cargo fetch",
            "test": "cargo test --lib",
            "lint": "cargo clippy",
            "format": "cargo fmt",
        },
    ),
    Trial(
        "go",
        "go",
        "list/**",
        """go mod init example.com/list && mkdir list && cp "$(go env GOROOT)"/src/container/list/list*.go list
        chmod u+w list/* && echo 'const  Untidy=1' >> list/list.go""",
        {"install": "go mod tidy", "test": "go test ./...", "lint": "go vet ./...", "format": "go fmt ./..."},
    ),
    Trial(
        "maven",
        f"mvn {JARS}/org/apache/maven/plugins/maven-surefire-plugin",
        "src/**",
        POM,
        {"install": "mvn compile", "test": "mvn verify"},
        JAVA | MAVEN,
    ),
    Trial("gradle", f"gradle {JARS}/junit", "src/**", "true", {"test": "gradle --no-daemon build"}, JAVA | GRADLE),
    Trial(
        "cmake",
        "cmake cc make",
        "src/**",
        "true",
        {
            "build": "cmake -B build && cmake --build build",
            "test": "ctest --test-dir build",
            "install": "cmake --install build --prefix dist",
        },
        CMAKE,
    ),
    Trial(
        "mise",
        "mise npm",
        "src/**",
        "true",
        {"install": "mise trust && mise install"} | {name: f"mise run {name}" for name in ("test", "format", "lint")},
        MISE,
    ),
]


def environment(programs: Path) -> dict[str, str]:
    env = {name: value for name, value in os.environ.items() if CARRIED_VARIABLES.fullmatch(name)}
    env |= {name: os.environ.get(name, str(Path.home() / folder)) for name, folder in TOOL_HOMES.items()}
    folders = [Path(sys.executable).parent, *(programs / folder for folder in INSTALL), os.environ["PATH"]]
    env |= QUIET | {"PATH": os.pathsep.join(map(str, folders)), "LANG": "C.UTF-8"}
    browsers = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    env.setdefault("CHROMIUM", next(browsers, "chromium"))
    if shutil.which("npm"):
        # Yarn has a registry of its own, which a machine with a package cache may not reach.
        registry = subprocess.check_output(["npm", "config", "get", "registry"], text=True).strip().rstrip("/")
        env |= {"YARN_REGISTRY": registry, "YARN_NPM_REGISTRY_SERVER": registry}
    return env


def remove(folder: Path) -> None:
    if folder.exists():
        # Go's caches are read-only.
        subprocess.run(["chmod", "-R", "u+w", folder], check=True)
        shutil.rmtree(folder)


def new_home(home: Path) -> None:
    remove(home)
    carried = {path: (Path.home() / path).read_text() for path in CARRIED_FILES if (Path.home() / path).is_file()}
    write(home, HOME_FILES | carried)


def make(trial: Trial, place: Place, template: Path) -> Outcome:
    new_home(Path(place.env["HOME"]))
    write(place.root, trial.files | {".gitignore": "\n".join(IGNORED.split()) + "\n"})
    made = place.bare(f"set -e\n{trial.make}\ngit init -q\ngit add .\ngit commit -qm Start\ngit clean -qfdx", LIMIT_S)
    if made.works:
        place.root.rename(template)
    return made


def attempt(trial: Trial, place: Place, template: Path, binary: Path | None) -> list[tuple[Outcome, str]]:
    """Each step's outcome in a new copy of the project, and the state that it leaves."""
    remove(place.root)
    shutil.copytree(template, place.root, symlinks=True)
    place.call("bash", "-c", trial.settle)
    if binary:
        place.new_intent(binary, trial.scope)
    with place.shell(binary) as shell:
        return [(shell(line, LIMIT_S), place.bare(STATE, LIMIT_S).output) for line in trial.steps.values()]


@dataclass
class Report:
    same: int = 0
    different: int = 0
    questions: int = 0
    refusals: int = 0
    not_tried: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def skip(self, what: str, reason: str) -> None:
        self.not_tried.append(what)
        self.notes.append(f"{what} was not tried:\n{excerpt(reason)}")

    def step(self, tool: str, step: str, bare: tuple[Outcome, str], guarded: dict[str, tuple[Outcome, str]]) -> None:
        if not bare[0].works:
            self.skip(f"{tool} {step}", bare[0].output)
            print(f"| {tool} | {step} | fails | not tried | not tried | | |", flush=True)
            return
        cells = []
        for home, (outcome, state) in guarded.items():
            cells.append("FAILS" if not outcome.works else "works" if state == bare[1] else "OTHER FILES")
            if cells[-1] != "works" or outcome.questions or outcome.refused:
                words = "\n".join([*(f"Asked: {question}" for question in outcome.questions), outcome.output])
                self.notes.append(f"{tool} {step}, in a {home} home:\n{excerpt(words)}")
        questions = sum(len(outcome.questions) for outcome, _ in guarded.values())
        refusals = sum(outcome.refused for outcome, _ in guarded.values())
        same = set(cells) == {"works"} and questions == len(guarded) * ((tool, step) in MUST_ASK)
        self.same += same
        self.different += not same
        self.questions += questions
        self.refusals += refusals
        print(f"| {tool} | {step} | works | {' | '.join(cells)} | {questions} | {refusals} |", flush=True)


def try_tool(trial: Trial, top: Path, binary: Path, env: dict[str, str], report: Report) -> None:
    needs = trial.needs.replace("$CHROMIUM", env["CHROMIUM"]).split()
    found = [need for need in needs if shutil.which(need, path=env["PATH"]) or (need[0] == "/" and Path(need).exists())]
    if found != needs:
        report.skip(trial.name, f"It needs {' and '.join(need for need in needs if need not in found)}.")
        return
    home, template = top / "home", top / "template"
    # Java takes the home folder from the list of users, whatever HOME says.
    place = Place(top / "project", env | {"HOME": str(home), "JAVA_TOOL_OPTIONS": f"-Duser.home={home}"})
    remove(top)
    if not (made := make(trial, place, template)).works:
        report.skip(trial.name, made.output)
        return
    new_home(home)
    fresh = attempt(trial, place, template, binary)
    new_home(home)
    bare = attempt(trial, place, template, None)
    used = attempt(trial, place, template, binary)
    for n, step in enumerate(trial.steps):
        report.step(trial.name, step, bare[n], {"fresh": fresh[n], "used": used[n]})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=Path, help="bailiwick")
    parser.add_argument("--only", nargs="+", choices=[trial.name for trial in TRIALS], metavar="TOOL")
    parser.add_argument("--install", action="store_true", help="first install the tools into target/programs")
    parser.add_argument(
        "--folder", type=scratch_folder, default=str(TARGET / "everyday"), help="for projects and homes"
    )
    args = parser.parse_args()
    programs = TARGET / "programs"
    for folder in (programs, args.folder):
        folder.mkdir(parents=True, exist_ok=True)
    for made, line in INSTALL.items():
        if args.install and not (programs / made).exists():
            # A tool that does not install is reported as not tried.
            subprocess.run(line, shell=True, cwd=programs, check=False)
    binary = Path(shutil.copy(args.binary, args.folder / "bailiwick"))
    env, report = environment(programs), Report()
    print(
        "| Tool | Step | Bare | Guarded, fresh home | Guarded, used home | Questions | Refusals |\n" + "|---" * 7 + "|"
    )
    for trial in TRIALS:
        if not args.only or trial.name in args.only:
            try_tool(trial, args.folder / trial.name, binary, env, report)
            for note in report.notes:
                print(note, file=sys.stderr, flush=True)
            report.notes.clear()
    print(f"\n{report.same} steps are the same and {report.different} differ.", end=" ")
    print(f"Questions: {report.questions}. Refusals: {report.refusals}.", end=" ")
    print(f"Not tried: {', '.join(report.not_tried) or 'none'}.")
    sys.exit(1 if report.different else 0)


if __name__ == "__main__":
    main()
