"""Fails unless each record in the named file is what Agent Trace 0.1.0 asks for."""

import json
import re
import sys
from datetime import datetime
from pathlib import Path
from uuid import UUID

URI = re.compile(r"[a-z][a-z0-9+.-]*:([\w.~:/?#@!$&'()*+,;=-]|%[0-9A-Fa-f]{2})+", re.ASCII)

for line in Path(sys.argv[1]).read_text(encoding="utf-8").splitlines():
    print(line)
    record = json.loads(line)
    assert re.fullmatch(r"\d+\.\d+\.\d+", record["version"])
    assert str(UUID(record["id"])) == record["id"]
    assert datetime.fromisoformat(record["timestamp"]).tzinfo
    assert record["vcs"]["type"] == "git"
    assert isinstance(record["metadata"], dict)
    texts = [record["vcs"]["revision"], record["tool"]["name"], record["tool"]["version"]]
    for file in record["files"]:
        texts.append(file["path"])
        for conversation in file["conversations"]:
            assert "url" not in conversation or URI.fullmatch(conversation["url"])
            for link in conversation.get("related", []):
                assert URI.fullmatch(link["url"])
                texts.append(link["type"])
            for lines in conversation["ranges"]:
                assert 1 <= lines["start_line"] <= lines["end_line"]
                texts.append(lines["content_hash"])
            for part in [conversation, *conversation["ranges"]]:
                if "contributor" in part:
                    assert part["contributor"]["type"] in {"human", "ai", "mixed", "unknown"}
                    assert len(part["contributor"].get("model_id", "")) <= 250
    assert all(isinstance(text, str) for text in texts)
