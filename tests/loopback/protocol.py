"""Request bodies, responses and errors in Discord's HTTP format."""

import json

from aiohttp import web

from .models import Upload

ERRORS = {
    10003: (404, "Unknown Channel"),
    10004: (404, "Unknown Guild"),
    10007: (404, "Unknown Member"),
    10008: (404, "Unknown Message"),
    10015: (404, "Unknown Webhook"),
    10062: (404, "Unknown interaction"),
    40060: (400, "Interaction has already been acknowledged."),
    50001: (403, "Missing Access"),
    50005: (403, "Cannot edit a message authored by another user"),
    50006: (400, "Cannot send an empty message"),
    50013: (403, "Missing Permissions"),
    50027: (401, "Invalid Webhook Token"),
    50035: (400, "Invalid Form Body"),
}


class ApiError(Exception):
    def __init__(self, code, detail=""):
        self.code = code
        self.status, message = ERRORS[code]
        super().__init__(f"{message} {detail}".strip())


def require_condition(condition, code, detail=""):
    if not condition:
        raise ApiError(code, detail)


def build_json_response(payload, status=200, headers=None):
    # discord.py does not parse JSON whose Content-Type names a charset, as json_response's does.
    body = json.dumps(payload).encode()
    return web.Response(body=body, status=status, headers=headers, content_type="application/json")


async def read_body(request):
    """Return the JSON body, with any uploaded files under "files"."""
    if request.content_type != "multipart/form-data":
        return await request.json()
    form = await request.post()
    parts = [part for part in form.values() if isinstance(part, web.FileField)]
    files = [Upload(part.filename, part.file.read()) for part in parts]
    return json.loads(form["payload_json"]) | {"files": files}
