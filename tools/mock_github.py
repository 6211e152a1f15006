#!/usr/bin/env python3
"""Enough of GitHub's API, on loopback, for the real `gh` to serve `pr`, `comments --fetch` and `--from-issue`.

    tools/mock_github.py state.json

It prints the variables that lead `gh` to it, on one line. Git's remote can be any bare repository, though an older
`gh` also wants some remote at http://github.localhost/acme/shop. The file is read for each request, so edit it to play
the reviewer:

    {"pulls": [{"title", "body", "base", "head", "owner", "draft", "state": "open" | "closed" | "merged",
                "reviews": [], "comments": [], "conversation": [], "check_runs": [], "statuses": []}],
     "issues": {"NUMBER": {"title", "body", "state": "OPEN" | "CLOSED"}},
     "logs": {"JOB ID": "text"}}

A pull request's number is its place in the list, from 1. Its five lists hold what GitHub's REST API gives.
"""

import json
import re
import sys
import tempfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

OWNER, NAME, HOST = "acme", "shop", "github.localhost"
# Small, so that a client which reads only the first page is found out.
PAGE = 2
Json = dict[str, Any]


def node(number: int, pull: Json) -> Json:
    return {
        "id": f"PR_{number}",
        "number": number,
        "url": f"http://{HOST}/{OWNER}/{NAME}/pull/{number}",
        "state": pull["state"].upper(),
        "body": pull["body"],
        "baseRefName": pull["base"],
        "headRefName": pull["head"],
        "isCrossRepository": pull["owner"] != OWNER,
        "headRepositoryOwner": {"login": pull["owner"]},
    }


def issue(state: Json, number: int) -> Json:
    """As on GitHub, a pull request's number finds that."""
    about: Json = {"hasIssuesEnabled": True, "issue": None}
    if found := state.get("issues", {}).get(str(number)):
        url = f"http://{HOST}/{OWNER}/{NAME}/issues/{number}"
        about["issue"] = {"__typename": "Issue", "number": number, "url": url, "state": "OPEN"} | found
    elif 0 < number <= len(state["pulls"]):
        about["issue"] = {"__typename": "PullRequest"} | node(number, state["pulls"][number - 1])
    else:
        message = f"Could not resolve to an issue or pull request with the number of {number}."
        error = {"type": "NOT_FOUND", "path": ["repository", "issue"], "message": message}
        return {"data": {"repository": about}, "errors": [error]}
    return {"data": {"repository": about}}


def graphql(state: Json, query: str, variables: Json) -> Json:
    pulls = state["pulls"]
    if "query IssueByNumber" in query:
        return issue(state, variables["number"])
    if "createPullRequest" in query:
        given = variables["input"]
        owner, _, head = given["headRefName"].rpartition(":")
        pull = {"title": given["title"], "body": given["body"], "base": given["baseRefName"], "head": head}
        pulls.append(pull | {"owner": owner or OWNER, "draft": given.get("draft", False), "state": "open"})
        return {"data": {"createPullRequest": {"pullRequest": node(len(pulls), pulls[-1])}}}
    if "pullRequests(" in query:
        head = variables.get("headBranch") or variables.get("headRefName")
        states = variables.get("state") or variables.get("states") or ["OPEN", "CLOSED", "MERGED"]
        nodes = [node(number, pull) for number, pull in enumerate(pulls, 1) if head in (None, pull["head"])]
        found = {"nodes": [one for one in reversed(nodes) if one["state"] in states]}
        return {"data": {"repository": {"pullRequests": found, "defaultBranchRef": {"name": "main"}}}}
    if "query RepositoryInfo" in query:
        about = {"id": "R_1", "name": NAME, "owner": {"login": OWNER}, "defaultBranchRef": {"name": "main"}}
        return {"data": {"repository": about | {"viewerPermission": "WRITE"}}}
    return {"errors": [{"message": f"The mock does not know this query: {query}"}]}


class Handler(BaseHTTPRequestHandler):
    def answer(self) -> None:
        file, path = Path(sys.argv[1]), urlsplit(self.path).path.removeprefix(f"/repos/{OWNER}/{NAME}")
        state = json.loads(file.read_text()) if file.exists() else {"pulls": [], "logs": {}}
        given = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        if path == "/graphql":
            reply = graphql(state, given["query"], given.get("variables") or {})
            file.write_text(json.dumps(state, indent=2))
            self.send(reply)
        elif match := re.fullmatch(r"/pulls/(\d+)", path):
            pull = state["pulls"][int(match[1]) - 1]
            pull |= given
            file.write_text(json.dumps(state, indent=2))
            shown = {"state": "open" if pull["state"] == "open" else "closed", "merged": pull["state"] == "merged"}
            self.send(shown | {"head": {"sha": f"{int(match[1]):040}"}})
        elif self.command == "POST" and (match := re.fullmatch(r"/issues/(\d+)/comments", path)):
            conversation = state["pulls"][int(match[1]) - 1].setdefault("conversation", [])
            conversation.append({"id": 1000 + len(conversation), "body": given["body"]})
            file.write_text(json.dumps(state, indent=2))
            self.send(conversation[-1], 201)
        elif match := re.fullmatch(r"/(pulls|issues|commits)/(\d+)/(reviews|comments|check-runs|status)", path):
            key = {"check-runs": "check_runs", "status": "statuses"}.get(match[3], match[3])
            key = "conversation" if match[1] == "issues" else key
            entries = state["pulls"][int(match[2]) - 1].get(key, [])
            page = int(parse_qs(urlsplit(self.path).query).get("page", ["1"])[0])
            part, rest = entries[(page - 1) * PAGE : page * PAGE], entries[page * PAGE :]
            link = {"Link": f'<{self.path.partition("?")[0]}?page={page + 1}>; rel="next"'} if rest else {}
            self.send({key: part} if match[1] == "commits" else part, headers=link)
        elif match := re.fullmatch(r"/actions/jobs/(\d+)/logs", path):
            self.send("", 302, {"Location": f"http://logs.{HOST}/log/{match[1]}"})
        elif (job := path.removeprefix("/log/")) in state["logs"]:
            self.send(state["logs"][job])
        else:
            self.send({"message": "Not Found"}, 404)

    def send(self, body: object, status: int = 200, headers: dict[str, str] | None = None) -> None:
        kind, text = ("text/plain", body) if isinstance(body, str) else ("application/json", json.dumps(body))
        self.send_response(status)
        for name, value in (
            {"Content-Type": kind, "Content-Length": str(len(text.encode()))} | (headers or {})
        ).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    do_GET = do_POST = do_PATCH = answer


def main() -> None:
    if len(sys.argv) != 2 or sys.argv[1].startswith("-"):
        raise SystemExit(__doc__)
    server = HTTPServer(("127.0.0.1", 0), Handler)
    with tempfile.TemporaryDirectory(dir=Path(sys.argv[1]).resolve().parent) as config:
        proxy = f"HTTP_PROXY=http://127.0.0.1:{server.server_port} GH_HOST={HOST} GH_REPO={HOST}/{OWNER}/{NAME}"
        print(f"{proxy} GH_TOKEN=made-up GH_CONFIG_DIR={config} GH_NO_UPDATE_NOTIFIER=1 GH_TELEMETRY=0", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
