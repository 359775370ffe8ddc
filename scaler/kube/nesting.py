"""The API server stores JSON nested deeper than orjson will read, and one such object fails a whole list."""

import re

_MAX_DEPTH = 64
_TOKENS = re.compile(rb'"(?:[^"\\]++|\\.)*+"|([\[{])|([\]}])', re.DOTALL)


def prune(body: bytes) -> bytes:
    """Replaces with null whatever lies far deeper than any field that we use."""
    kept, start, depth = [], 0, 0
    for token in _TOKENS.finditer(body):
        if token[1]:
            depth += 1
            if depth == _MAX_DEPTH:
                kept += [body[start : token.start()], b"null"]
        elif token[2]:
            if depth == _MAX_DEPTH:
                start = token.end()
            depth -= 1
    return b"".join((*kept, body[start:]))
