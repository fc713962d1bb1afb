import hashlib
import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from mxlite._download import DownloadError, check_sha1, download
from mxlite.gluon.contrib.data.text import WikiText2

BODY = b"weights" * 100
SHA1 = hashlib.sha1(BODY).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        status, length, body = self.server.replies.pop(0)
        self.server.paths.append(self.path)
        self.send_response(status)
        self.send_header("Content-Length", str(length))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.paths = f"http://127.0.0.1:{server.server_port}", []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_retries_until_the_file_is_whole_and_then_keeps_it(server, tmp_path, capsys):
    server.replies = [(500, 0, b""), (200, 700, BODY[:9]), (200, 5, b"wrong"), (200, 700, BODY)]
    for _ in range(2):
        path = download(f"{server.url}/model.bin", tmp_path, sha1_hash=SHA1)
    assert path == str(tmp_path / "model.bin") and check_sha1(path, SHA1)
    assert len(server.paths) == 4
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("reply", "cause"), [((200, 700, b"cut"), "3 of 700"), ((404, 0, b""), "404")]
)
def test_a_failure_leaves_the_old_file(server, tmp_path, reply, cause):
    target = tmp_path / "model.bin"
    target.write_bytes(b"old")
    server.replies = [reply] * 2
    with pytest.raises(DownloadError, match=cause):
        download(f"{server.url}/x", target, overwrite=True, retries=1)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_a_missing_dataset_is_fetched_and_unpacked(server, tmp_path, monkeypatch):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as zipped:
        zipped.writestr("wikitext-2/wiki.train.tokens", "a b c\n")
    body = archive.getvalue()
    server.replies = [(200, len(body), body)]
    monkeypatch.setenv("MXNET_GLUON_REPO", server.url)
    monkeypatch.setattr(WikiText2, "_archive", ("text.zip", hashlib.sha1(body).hexdigest()))
    assert len(WikiText2(tmp_path / "new", seq_len=1)) == 3
    assert server.paths == ["/gluon/dataset/wikitext-2/text.zip"]
