"""A loopback server that answers as the Hugging Face Hub does."""

import base64
import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

COMMIT = "a" * 40


@contextmanager
def stand_in_hub(repositories, storage):
    """Serve each folder in `repositories` under its `owner/name`, and keep new ones under `storage`.

    Yields the server's address and the list of the changes that it was asked for.
    """
    changes = []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            if self.path.startswith("/api/models/") and self.repository() in repositories:
                files = repositories[self.repository()].iterdir()
                return self.reply(
                    [{"type": "file", "path": file.name, "size": 1, "oid": COMMIT} for file in files]
                )
            repository, _, rest = self.path.lstrip("/").partition("/resolve/")
            revision, _, name = rest.partition("/")
            if repository not in repositories:
                return self.answer(401, {"X-Error-Code": "RepoNotFound"})
            if revision not in ("main", "v1", COMMIT):
                return self.answer(404, {"X-Error-Code": "RevisionNotFound"})
            file = repositories[repository] / name
            if not file.exists():
                return self.answer(404, {"X-Error-Code": "EntryNotFound"})
            content = file.read_bytes()
            return self.answer(
                200, {"X-Repo-Commit": COMMIT, "ETag": hashlib.sha256(content).hexdigest()}, content
            )

        do_GET = do_HEAD

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            lines = [json.loads(line) for line in body.splitlines()]
            address = f"http://{self.headers['Host']}"
            if self.path == "/api/repos/create":
                name = "{organization}/{name}".format(**lines[0])
                if not name.startswith("me/"):
                    return self.answer(403, {})
                if name not in repositories:
                    repositories[name] = storage / name
                    repositories[name].mkdir(parents=True)
                    changes.append(
                        "private"
                        if lines[0].get("private") or lines[0].get("visibility") == "private"
                        else "public"
                    )
                return self.reply({"url": f"{address}/{name}"})
            if "/preupload/" in self.path:
                return self.reply(
                    {
                        "files": [
                            {**file, "uploadMode": "regular", "shouldIgnore": False}
                            for file in lines[0]["files"]
                        ]
                    }
                )
            if "/commit/" in self.path:
                for file in (line["value"] for line in lines if line["key"] == "file"):
                    (repositories[self.repository()] / file["path"]).write_bytes(
                        base64.b64decode(file["content"])
                    )
                changes.append("commit")
                return self.reply(
                    {"commitUrl": f"{address}/{self.repository()}/commit/{COMMIT}", "commitOid": COMMIT}
                )
            return self.reply({})

        def repository(self):
            return "/".join(self.path.split("/")[3:5])

        def reply(self, value):
            return self.answer(200, {"Content-Type": "application/json"}, json.dumps(value).encode())

        def answer(self, status, headers, content=b""):
            self.send_response(status)
            for key, value in {**headers, "Content-Length": len(content)}.items():
                self.send_header(key, str(value))
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(content)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", changes
        finally:
            server.shutdown()
