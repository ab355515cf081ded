"""Publishing to S3, through s3fs and a stand-in for the service on loopback."""

import sys
from http.server import BaseHTTPRequestHandler

import fsspec.config

from support.model import serving
from support.site import script

EMPTY_LISTING = b'<ListBucketResult xmlns="http://s3.amazonaws.com/doc/2006-03-01/"></ListBucketResult>'


class EmptyBucket(BaseHTTPRequestHandler):
    """Has no objects, and notes the Content-Type of each that it is sent."""

    protocol_version = "HTTP/1.1"

    def do_HEAD(self):
        self.respond(404)

    def do_GET(self):
        self.respond(200, EMPTY_LISTING)

    def do_PUT(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append((self.path.partition("/report/")[2], self.headers["Content-Type"]))
        self.respond(200)

    def respond(self, status, body=b""):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def test_pages_in_a_bucket_have_their_content_type(site, scheduled, stages, monkeypatch):
    files = {"db/reports/chart.png": b"\x89PNG", "db/reports/rows.csv.gz": "packed"}
    flow = site.workflow([script("a")], files=files, manifest={"publish": {"destinations": "s3://bucket/pages"}})
    with serving(EmptyBucket) as bucket:
        options = {"endpoint_url": bucket.url, "key": "made-up", "secret": "made-up"}
        monkeypatch.setitem(fsspec.config.conf, "s3", options | {"client_kwargs": {"region_name": "us-east-1"}})
        stage = stages(scheduled(flow))["publish"]
    assert stage.status == "completed", stage.reason
    assert dict(bucket.requests) == {
        "index.html": "text/html; charset=utf-8",
        "reports/chart.png": "image/png",
        "reports/rows.csv.gz": "application/octet-stream",
        ".turnout-pages.json": "application/json",
    }


def test_a_bucket_whose_package_is_missing_names_the_extra(site, monkeypatch):
    monkeypatch.setitem(sys.modules, "gcsfs", None)
    flow = site.workflow([script("a")], manifest={"backup": {"destinations": "gs://bucket"}})
    assert "pip install 'turnout[gcs]'" in site.api.call("backup_workflow", workflow=flow).reason
