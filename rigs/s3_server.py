"""A real S3 server on loopback, and a relay before it that counts requests and makes them fail."""

import http.client
import json
import os
import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from rigs.servers import free_port

WEED = shutil.which(os.environ.get("JOULETRACE_TEST_WEED") or "weed")
WEED_NEEDED = "SeaweedFS: put weed on PATH, or name it in JOULETRACE_TEST_WEED"
BUCKET, KEY_ID, SECRET = "lab", "DUMMYKEYID", "dummy-secret-key"


def aws_settings(port):
    """Only these keys and this server: no file of the user's, proxy or metadata service."""
    return {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ENDPOINT_URL_S3": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": KEY_ID,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "no_proxy": "127.0.0.1",
    }


def use_s3(monkeypatch, port):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in aws_settings(port).items():
        monkeypatch.setenv(name, value)


class Seaweed:
    def __init__(self, folder):
        self._folder = folder
        ports = set()
        while len(ports) < 8:
            ports.add(free_port())
        names = [f"{p}.port{g}" for p in ("master", "volume", "filer", "s3") for g in ("", ".grpc")]
        self._ports = dict(zip(names, ports, strict=True))
        self.port = self._ports["s3.port"]
        keys = {"accessKey": KEY_ID, "secretKey": SECRET}
        user = {"name": "lab", "credentials": [keys], "actions": ["Admin", "Read", "Write", "List"]}
        (folder / "users.json").write_text(json.dumps({"identities": [user]}))

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.kill()

    def start(self):
        import botocore.session
        from botocore.config import Config
        from botocore.exceptions import BotoCoreError, ClientError

        flags = self._ports | {
            "dir": ".",
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 1024,
            "volume.max": 32,
            "filer.localSocket": "filer.sock",
            "s3.localSocket": "s3.sock",
            "s3.config": "users.json",
            "s3.port.iceberg": 0,
        }
        command = [WEED, "server", "-s3", *(f"-{name}={value}" for name, value in flags.items())]
        with (log := self._folder / "weed.log").open("a") as output:
            self.process = subprocess.Popen(
                command, cwd=self._folder, env={}, stdout=output, stderr=output
            )
        self.client = botocore.session.get_session().create_client(
            "s3",
            "us-east-1",
            endpoint_url=f"http://127.0.0.1:{self.port}",
            aws_access_key_id=KEY_ID,
            aws_secret_access_key=SECRET,
            config=Config(proxies={}, retries={"total_max_attempts": 1}),
        )
        for _ in range(400):
            if self.process.poll() is not None:
                break
            with suppress(BotoCoreError, ClientError):
                self.client.create_bucket(Bucket=BUCKET)
            with suppress(BotoCoreError, ClientError):
                # After the first write, it holds others back while it makes more volumes.
                for _ in range(3):
                    self.client.put_object(Bucket=BUCKET, Key="ready", Body=bytes(100_000))
                    time.sleep(0.2)
                return
            time.sleep(0.3)
        self.kill()
        raise RuntimeError(log.read_text()[-3000:])

    def kill(self):
        self.process.kill()
        self.process.wait()
        # No flag moves these.
        for name, port in self._ports.items():
            Path(f"/tmp/seaweedfs-{name.split('.')[0]}-grpc-{port}.sock").unlink(missing_ok=True)

    def upload(self, folder, prefix):
        for file in folder.rglob("*"):
            if file.is_file():
                with file.open("rb") as body:
                    key = f"{prefix}/{file.relative_to(folder)}"
                    self.client.put_object(Bucket=BUCKET, Key=key, Body=body)
        return f"s3://{BUCKET}/{prefix}"


class Exchange(BaseHTTPRequestHandler):
    """One request. The relay's `meddle` gets it first, and returns True if it dealt with it."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle_any(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if not self.server.meddle(self):
            self.answer(*self.forward())

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = handle_any

    def forward(self):
        upstream = http.client.HTTPConnection("127.0.0.1", self.server.upstream_port, timeout=60)
        try:
            upstream.request(self.command, self.path, self.body, dict(self.headers))
            response = upstream.getresponse()
            return response.status, response.read(), dict(response.headers)
        finally:
            upstream.close()

    def answer(self, status, body=b"", headers=None, cut_off=False):
        headers = {k: v for k, v in (headers or {}).items() if k != "Transfer-Encoding"}
        self.server.requests.append((self.command, self.path, len(body)))
        self.send_response_only(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body[: len(body) // 2] if cut_off else body)
        return self.hang_up() if cut_off else True

    def refuse(self, status, code, message=""):
        body = f"<Error><Code>{code}</Code><Message>{message}</Message></Error>"
        return self.answer(status, body.encode())

    def hang_up(self):
        self.close_connection = True
        self.connection.shutdown(socket.SHUT_RDWR)
        return True

    def log_message(self, *arguments):
        pass


@contextmanager
def relay_to(port, listener=None):
    """`requests` lists each answered request's method and path, and the bytes of its answer."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Exchange, bind_and_activate=False) as relay:
        if listener:
            relay.socket.close()
            relay.socket = listener
        relay.request_queue_size = 64
        relay.server_bind()
        relay.server_activate()
        relay.upstream_port, relay.requests, relay.meddle = port, [], lambda exchange: False
        # With the server down, the client sees its connection close.
        relay.handle_error = lambda *arguments: None
        threading.Thread(target=relay.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield relay
        finally:
            relay.shutdown()
