"""HTTP requests to the hosts that a call claimed. `urllib.request.urlopen` works too."""

import email.message
import io
import json
import urllib.request
import urllib.response
from collections.abc import Mapping
from dataclasses import dataclass
from http.client import responses
from typing import Any

from cofferdam.failures import from_host
from wit_world.imports import http


@dataclass(frozen=True)
class Response:
    """A server's whole answer, whatever its status."""

    status: int
    headers: email.message.Message
    body: bytes

    def text(self) -> str:
        return self.body.decode(self.headers.get_content_charset("utf-8"), errors="replace")

    def json(self) -> Any:
        return json.loads(self.body)


def request(
    method: str, url: str, *, headers: Mapping[str, str] | None = None, body: bytes | str = b""
) -> Response:
    """Sends one request, and follows no redirect. A failure is a `PluginError` with the cause."""
    sent = [http.Header(name, value) for name, value in (headers or {}).items()]
    content = body.encode() if isinstance(body, str) else body
    answer = from_host(lambda: http.send(method, url, sent, content))
    received = email.message.Message()
    for header in answer.headers:
        received[header.name] = header.value
    return Response(answer.status, received, answer.body)


class Handler(urllib.request.HTTPHandler):
    """Serves `urllib.request`, which has no sockets here. Give it to your own `build_opener`."""

    def http_open(self, req: urllib.request.Request) -> Any:
        data: Any = req.data or b""
        body = data.read() if hasattr(data, "read") else data
        headers = dict(req.header_items())
        answer = request(req.get_method(), req.full_url, headers=headers, body=body)
        stream = io.BytesIO(answer.body)
        response = urllib.response.addinfourl(stream, answer.headers, req.full_url, answer.status)
        vars(response)["msg"] = vars(response)["reason"] = responses.get(answer.status, "")
        return response

    https_open = http_open
    https_request = urllib.request.HTTPHandler.http_request


urllib.request.install_opener(urllib.request.build_opener(Handler, urllib.request.ProxyHandler({})))
