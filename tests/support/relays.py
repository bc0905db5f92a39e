"""TCP relays on loopback: a TLS front with a CA of its own, and an HTTP proxy."""

import contextlib
import select
import socket
import socketserver
import ssl
import threading
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat


def private_tls(ca_file):
    """A server's context for 127.0.0.1. Clients must trust `ca_file`, which this writes."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=Private CA")
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    key_file = ca_file.with_suffix(".key")
    ca_file.write_bytes(certificate.public_bytes(Encoding.PEM))
    key_file.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(ca_file, key_file)
    return context


class Relay(socketserver.ThreadingTCPServer):
    """Passes every connection on to one local port, after `greet(client)` has had its say."""

    daemon_threads = True

    def __init__(self, port, greet):
        super().__init__(("127.0.0.1", 0), None)
        self.port = self.server_address[1]
        self._upstream, self._greet = port, greet

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def finish_request(self, request, client_address):
        with (
            contextlib.suppress(OSError),
            self._greet(request) as client,
            socket.create_connection(("127.0.0.1", self._upstream)) as upstream,
        ):
            other = {client: upstream, upstream: client}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(1 << 16):
                other[ready].sendall(data)


def tls_front(port, ca_file):
    context = private_tls(ca_file)
    return Relay(port, lambda client: context.wrap_socket(client, server_side=True))


def connect_proxy(port, seen):
    """Adds each CONNECT request to `seen`."""

    def greet(client):
        seen.append(client.recv(1 << 16).decode())
        client.sendall(b"HTTP/1.1 200 Connected\r\n\r\n")
        return client

    return Relay(port, greet)
