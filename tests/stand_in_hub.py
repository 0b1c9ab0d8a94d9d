"""A loopback server that answers file requests as the Hugging Face Hub does."""

import hashlib
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

COMMIT = "a" * 40


@contextmanager
def stand_in_hub(repositories):
    """Serve each folder in `repositories` under its `owner/name`, and yield the server's address."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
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

        def answer(self, status, headers, content=b""):
            self.send_response(status)
            for key, value in {**headers, "Content-Length": len(content)}.items():
                self.send_header(key, str(value))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(content)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
