"""An OpenID Connect issuer on loopback."""

import json
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from authlib.jose import JsonWebKey, JsonWebToken

AUDIENCE = "tickgate"
_KINDS = {
    "RS": ("RSA", 2048),
    "PS": ("RSA", 2048),
    "ES256": ("EC", "P-256"),
    "ES384": ("EC", "P-384"),
    "ES512": ("EC", "P-521"),
    "EdDSA": ("OKP", "Ed25519"),
}


class Key:
    def __init__(self, kid, algorithm="RS256"):
        self.kid, self.algorithm = kid, algorithm
        kind = _KINDS.get(algorithm) or _KINDS[algorithm[:2]]
        self.pair = JsonWebKey.generate_key(*kind, is_private=True)

    @property
    def public(self):
        return self.pair.as_dict(is_private=False) | {"kid": self.kid, "use": "sig"}


class Issuer:
    """It publishes `keys`, answers 503 while it is `down`, and counts `requests`."""

    def __init__(self, identity=None):
        self.keys = [Key("first")]
        self.down = False
        self.requests = 0
        issuer = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                issuer.requests += 1
                discovery = {"issuer": issuer.url, "jwks_uri": f"{issuer.url}/keys"}
                body = issuer.jwks if self.path.endswith("/keys") else json.dumps(discovery)
                self.send_response(503 if issuer.down else 200)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body.encode())

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if identity:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(identity.cert, identity.key)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.url = f"http{'s' if identity else ''}://127.0.0.1:{self._server.server_port}/firm"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    @property
    def jwks(self):
        return json.dumps({"keys": [key.public for key in self.keys]})

    @property
    def flags(self):
        return "--jwt-issuer", self.url, "--jwt-audience", AUDIENCE

    def claims(self, seconds=600, **changes):
        """A change to None leaves the claim out."""
        usual = {"iss": self.url, "aud": AUDIENCE, "sub": "u17", "groups": ["staff", "research"]}
        claims = usual | {"exp": int(time.time() + seconds)} | changes
        return {name: value for name, value in claims.items() if value is not None}

    def token(self, key=None, **changes):
        key = key or self.keys[0]
        header = {"alg": key.algorithm, "kid": key.kid}
        pem = key.pair.as_pem(is_private=True)
        return JsonWebToken([key.algorithm]).encode(header, self.claims(**changes), pem).decode()

    def close(self):
        self._server.shutdown()
        self._server.server_close()
