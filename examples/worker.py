"""A Taskwatch agent on the plain HTTP protocol. It asks one question, and delivers the description in that case.

TASKWATCH_AGENT_KEY=... python3 examples/worker.py [http://127.0.0.1:3000]
"""

import json
import os
import sys
import time
import urllib.error
import urllib.request
from typing import Any

BOARD = sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:3000"
HEADERS = {"Authorization": f"Bearer {os.environ['TASKWATCH_AGENT_KEY']}"}


def post(path: str, body: dict[str, Any]) -> Any:
    request = urllib.request.Request(BOARD + path, json.dumps(body).encode(), HEADERS)
    with urllib.request.urlopen(request, timeout=60) as response:
        return None if response.status == 204 else json.load(response)


def take_turn(claim: dict[str, Any]) -> None:
    def call(tool: str, **arguments: Any) -> Any:
        return post(f"/agent/runs/{claim['run_id']}/tools/{tool}", arguments)

    task, resume = claim["task"], claim["resume"]
    if task is None:
        call("reply", text="I only work on tasks.")
    elif resume is None:
        # Asking ends this run. The answer comes with a later claim.
        call("ask_user", questions=[{"id": "upper", "text": "In capitals?", "answer_kind": {"kind": "yes_no"}}])
    else:
        # A person may answer in their own words instead.
        answers = resume.get("answers")
        upper = answers[0]["value"]["value"] if answers else "yes" in resume["freeform_text"].lower()
        text = task["description"] or task["title"]
        call("write_file", path="artifacts/text.txt", content=text.upper() if upper else text.lower())
        handoff = {
            "result_summary": f"Wrote the text out in {'capitals' if upper else 'small letters'}, as asked.",
            "artifacts": [{"path": "artifacts/text.txt"}],
        }
        if claim["role"] == "coordinator":
            call("update_project_task", status="completed", **handoff)
        else:
            call("finish_assignment", **handoff)


while True:
    try:
        if claim := post("/agent/claim", {"wait_seconds": 25}):
            take_turn(claim)
    except OSError as error:
        # After a 409 the run is over, and the board has queued whatever comes next.
        print(error.read().decode() if isinstance(error, urllib.error.HTTPError) else error, file=sys.stderr)
        time.sleep(1)
