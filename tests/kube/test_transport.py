"""What a kubeconfig says about TLS, against servers that check it."""

import ssl
from base64 import b64encode

import pytest
import yaml
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from sandbox.pki import Pki
from scaler.kube.client import Client
from scaler.kube.errors import UnreachableError


async def peer_seen(folder, cluster, user):
    """Returns the subject of the client's certificate, as the server saw it."""
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=folder / "ca.pem")
    tls.load_cert_chain(folder / "server.pem", folder / "server.key")
    tls.verify_mode = ssl.CERT_OPTIONAL

    async def answer(request):
        return web.json_response({"peer": str((request.get_extra_info("peercert") or {}).get("subject"))})

    server = RawTestServer(answer)
    await server.start_server(ssl=tls)
    config = {
        "current-context": "a",
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        "clusters": [{"name": "a", "cluster": {"server": f"https://127.0.0.1:{server.port}", **cluster}}],
        "users": [{"name": "a", "user": user}],
    }
    (folder / "config").write_text(yaml.safe_dump(config))
    try:
        async with Client.open(str(folder / "config")) as client:
            return (await client.get("/version"))["peer"]
    finally:
        await server.close()


async def test_a_client_certificate_is_presented(tmp_path):
    pki = Pki(tmp_path)
    cert, key = (b64encode(pem.encode()).decode() for pem in pki.client("alice"))
    user = {"client-certificate-data": cert, "client-key-data": key}
    assert "alice" in await peer_seen(tmp_path, {"certificate-authority": str(pki.ca)}, user)


async def test_the_server_is_verified_unless_the_kubeconfig_says_not_to(tmp_path):
    pki, user = Pki(tmp_path), {"token": "any"}
    for cluster in ({}, {"certificate-authority": str(pki.ca), "tls-server-name": "other.test"}):
        with pytest.raises(UnreachableError, match="certificate"):
            await peer_seen(tmp_path, cluster, user)
    assert await peer_seen(tmp_path, {"insecure-skip-tls-verify": True}, user) == "None"
