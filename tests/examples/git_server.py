"""Serves the repositories in /tmp/served on loopback, to clients that know the token.

It gets only the token's SHA-256, so that a test can search the container for the token itself.
"""

import base64
import hashlib
import http.server
import os
import subprocess
import sys


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        credentials = base64.b64decode(self.headers.get("Authorization", "").split(" ")[-1])
        token = credentials.partition(b":")[2]
        if hashlib.sha256(token).hexdigest() != sys.argv[1]:
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="git"')
            self.end_headers()
            return
        path, _, query = self.path.partition("?")
        reply = subprocess.run(
            ["git", "http-backend"],
            input=self.rfile.read(int(self.headers.get("Content-Length", 0))),
            stdout=subprocess.PIPE,
            check=True,
            env={
                "PATH": os.environ["PATH"],
                "GIT_PROJECT_ROOT": "/tmp/served",
                "GIT_HTTP_EXPORT_ALL": "1",
                "PATH_INFO": path,
                "QUERY_STRING": query,
                "REQUEST_METHOD": self.command,
                "CONTENT_TYPE": self.headers.get("Content-Type", ""),
                "REMOTE_USER": token.decode(),
            },
        )
        self.wfile.write(b"HTTP/1.0 200 OK\r\n" + reply.stdout)

    do_POST = do_GET


server = http.server.HTTPServer(("127.0.0.1", 8000), Handler)
# The command ends once the port is open, and the server goes on.
if os.fork() == 0:
    server.serve_forever()
