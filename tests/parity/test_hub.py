"""`hf:` sources, through the real `hf` and a hub of one repository on this host."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.parity.test_llama_convert import save_family
from tests.parity.vision import attempt

COMMITS = {"main": "a" * 40, "v1": "b" * 40}


class Hub(BaseHTTPRequestHandler):
    """Serves `server.files` by commit and name. A number in place of a file is an HTTP status."""

    def answer(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in (headers | {"Content_Length": len(body)}).items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def do_GET(self):
        path = self.path.split("?")[0].removeprefix("/api/models")
        if not path.startswith("/owner/model/"):
            return self.answer(404, X_Error_Code="RepoNotFound")
        kind, revision, *name = path.split("/")[3:]
        commit = COMMITS.get(revision, revision)
        files = self.server.files[commit]
        if kind == "revision":
            return self.answer(200, json.dumps({"id": "owner/model", "sha": commit}).encode())
        if kind == "tree":
            listing = [{"type": "file", "path": one, "size": 1, "oid": "0"} for one in files]
            return self.answer(200, json.dumps(listing).encode())
        body = files.get(name[0], 404)
        if isinstance(body, int):
            code = {403: "GatedRepo", 404: "EntryNotFound"}.get(body, "")
            return self.answer(body, X_Error_Code=code, X_Repo_Commit=commit)
        return self.answer(200, body, ETag=hashlib.sha1(body).hexdigest(), X_Repo_Commit=commit)

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def model_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hub") / "model"
    save_family("qwen2", folder)
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.fixture
def files(model_files, tmp_path, monkeypatch):
    """Those of the revision `main`. The revision `v1` has no chat template."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.files = {commit: dict(model_files) for commit in COMMITS.values()}
    del server.files[COMMITS["v1"]]["chat_template.jinja"]
    threading.Thread(target=server.serve_forever, daemon=True).start()
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("HUGGINGFACE_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("HF_HUB_DISABLE_UPDATE_CHECK", "1")
    for name in ("HF_HUB_CACHE", "HF_HUB_OFFLINE", "HF_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    yield server.files[COMMITS["main"]]
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize(("revision", "chat"), [("", "chatml"), ("@v1", "simple")])
def test_a_revision_is_imported_and_then_again_offline(
    phasor, files, tmp_path, monkeypatch, revision, chat
):
    for offline in "01":
        monkeypatch.setenv("HF_HUB_OFFLINE", offline)
        phasor("import", f"hf:owner/model{revision}", "--out", tmp_path / offline)
        assert f'format = "{chat}"' in (tmp_path / offline / "config.toml").read_text()
    assert (tmp_path / "cache/models--owner--model").is_dir()


@pytest.mark.parametrize(("name", "reason"), [("modle", "not found"), ("model", "requires approv")])
def test_a_mistyped_or_gated_name_shows_the_error_of_hf_once(files, tmp_path, name, reason):
    files.update(dict.fromkeys(files, 403))
    status, message = attempt("import", f"hf:owner/{name}", "--out", tmp_path / "ours")
    assert status == 2
    assert message.count(reason) == message.count("hf download") == 1
    assert "HF_DEBUG" not in message


def test_a_template_that_was_not_fetched_is_not_taken_as_none(files, tmp_path, monkeypatch):
    def refused():
        status, message = attempt("import", "hf:owner/model", "--out", tmp_path / "ours")
        return status == 2 and "--set chat.format=NAME" in message

    files["chat_template.jinja"] = 400
    assert refused()
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert refused()
    # A cache that was filled file by file has no list of the repository's files.
    for listing in (tmp_path / "cache").glob("*/trees/*"):
        listing.unlink()
    assert refused()
