"""Tells the autoscaler, through a label on this pod, when it has work in hand. Needs no package."""

import json
import os
import ssl
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.request import HTTPSHandler, ProxyHandler, Request, build_opener

BUSY, DRAIN = "eventscaler.io/busy", "eventscaler.io/drain"


class Pod:
    def __init__(self) -> None:
        self._account = Path(
            os.environ.get("SERVICE_ACCOUNT", "/var/run/secrets/kubernetes.io/serviceaccount")
        )
        host, namespace = os.environ["KUBERNETES_SERVICE_HOST"], (self._account / "namespace").read_text()
        server = f"https://{f'[{host}]' if ':' in host else host}:{os.environ['KUBERNETES_SERVICE_PORT']}"
        self._url = f"{server}/api/v1/namespaces/{namespace}/pods/{os.environ['POD_NAME']}"
        context = ssl.create_default_context(cafile=self._account / "ca.crt")
        self._opener = build_opener(ProxyHandler({}), HTTPSHandler(context=context))
        # A label left by a run that crashed is about to be removed, and must not pass for this run's.
        self._leaving = self._label(None)

    @contextmanager
    def busy(self) -> Iterator[bool]:
        """Yields whether work may be taken. If so, the pod is safe until the block ends."""
        # Once asked to go, it only looks whether that still holds, so that it stays removable.
        if self._leaving:
            self._leaving = self._label(None)
            yield False
            return
        try:
            self._leaving = self._label("true")
            yield not self._leaving
        finally:
            self._leaving = self._label(None)

    def _label(self, value: str | None) -> bool:
        """Returns whether the pod has to go. The reply to this very request is what closes the race."""
        while True:
            try:
                metadata = self._patch({"metadata": {"labels": {BUSY: value}}})["metadata"]
                return "deletionTimestamp" in metadata or DRAIN in metadata.get("annotations", {})
            except OSError as error:
                print(f"cannot label the pod: {error}", file=sys.stderr)
                time.sleep(1)

    def _patch(self, changes: object) -> Any:
        headers = {
            # The kubelet replaces the token before it expires.
            "Authorization": f"Bearer {(self._account / 'token').read_text()}",
            "Content-Type": "application/merge-patch+json",
        }
        request = Request(self._url, json.dumps(changes).encode(), headers, method="PATCH")
        with self._opener.open(request, timeout=10) as reply:
            return json.load(reply)
