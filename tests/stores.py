"""A web server and an S3 on loopback, which log their requests and fail when told to."""

import hashlib
import logging
import threading
from contextlib import contextmanager
from urllib.parse import quote

import pytest
from werkzeug.serving import make_server
from werkzeug.wrappers import Request, Response

KEYS = {
    "AWS_ACCESS_KEY_ID": "made-up-id",
    "AWS_SECRET_ACCESS_KEY": "made-up-secret",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
}


class Server:
    """`fault` may answer a request in the application's place."""

    def __init__(self, application):
        self.application, self.requests, self.sent, self.fault = application, [], 0, lambda request: None
        self.port = 0
        self.start()
        self.url = f"http://127.0.0.1:{self.port}"

    def start(self):
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self._server = make_server("127.0.0.1", self.port, self._answer, threaded=True)
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, environ, start_response):
        request = Request(environ, shallow=True)
        self.requests.append((request.method, request.path))
        for piece in (self.fault(request) or self.application)(environ, start_response):
            self.sent += len(piece)
            yield piece

    @contextmanager
    def watched(self):
        """Gives the paths of the files that are fetched meanwhile, once it has ended."""
        self.requests.clear()
        self.sent, fetched = 0, []
        yield fetched
        fetched += [path for method, path in self.requests if method == "GET" and "." in path.rpartition("/")[2]]


class Site(Server):
    """It serves `files`, by their paths."""

    def __init__(self):
        self.files, self.takes_ranges, self.has_etags = {}, True, True
        super().__init__(Request.application(self._file))

    def _file(self, request):
        if request.path.endswith("/"):
            below = (
                path.removeprefix(request.path).partition("/") for path in self.files if path.startswith(request.path)
            )
            links = "".join(f'<a href="{quote(name + slash)}">x</a>' for name, slash, _ in below)
            return Response(f'<a href="../">up</a><a href="?C=N">sort</a>{links}', mimetype="text/html")
        if (content := self.files.get(request.path)) is None:
            return Response(status=404)
        reply = Response(content, mimetype="application/octet-stream")
        if self.has_etags:
            reply.set_etag(hashlib.md5(content).hexdigest())
        return reply.make_conditional(request, self.takes_ranges, len(content)) if self.takes_ranges else reply


class Bucket:
    def __init__(self, server, client, name):
        self.server, self.client, self.name, self.url = server, client, name, f"s3://{name}"
        client.create_bucket(Bucket=name)

    def put(self, files):
        for key, content in files.items():
            self.client.put_object(Bucket=self.name, Key=key, Body=content)

    def delete(self, *keys):
        for key in keys:
            self.client.delete_object(Bucket=self.name, Key=key)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("regionsql.udfs.files.retries.FIRST_WAIT", 0.001)
    monkeypatch.setattr("regionsql.udfs.files.web.TIMEOUT", 2)
    monkeypatch.setattr("botocore.retries.standard.ExponentialBackoff.delay_amount", lambda self, context: 0)


@pytest.fixture
def all_are_large(monkeypatch):
    """No file is fetched whole ahead of its work."""
    monkeypatch.setattr("regionsql.ingest.fetching.SMALL", 0)
    monkeypatch.setattr("regionsql.ingest.jobs.SMALL", 0)


@pytest.fixture
def site(impatient):
    server = Site()
    yield server
    server.stop()


@pytest.fixture(scope="session")
def s3():
    import boto3
    from moto.server import create_backend_app

    server = Server(create_backend_app("s3"))
    keys = {"aws_access_key_id": "x", "aws_secret_access_key": "y", "region_name": "us-east-1"}
    yield server, boto3.client("s3", endpoint_url=server.url, **keys)
    server.stop()


@pytest.fixture
def bucket(s3, impatient, monkeypatch, request):
    server, client = s3
    for name, value in {**KEYS, "AWS_ENDPOINT_URL": server.url}.items():
        monkeypatch.setenv(name, value)
    yield Bucket(server, client, hashlib.md5(request.node.nodeid.encode()).hexdigest())
    server.fault = lambda request: None
