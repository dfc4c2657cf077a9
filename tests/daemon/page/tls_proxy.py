"""A TLS proxy on loopback, which serves a daemon under /cell/ and can hold requests up as a bad network does."""

import re
import select
import socket
import socketserver
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress

_PREFIXED = re.compile(rb"\A([A-Z]+) /cell/")
_OTHER = re.compile(rb"\A[A-Z]+ /")
_HOST = re.compile(rb"\r\nHost: [^\r]*")  # nginx replaces it unless it is told not to


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        proxy = self.server
        with (
            suppress(OSError),
            proxy.tls.wrap_socket(self.request, server_side=True) as browser,
            socket.create_connection(("127.0.0.1", proxy.daemon_port)) as daemon,
        ):
            while True:
                if daemon in select.select([browser, daemon], [], [])[0]:
                    if not (answer := daemon.recv(1 << 16)):
                        return
                    browser.sendall(answer)
                    continue
                if not (request := browser.recv(1 << 16)):
                    return
                if _OTHER.match(request) and not _PREFIXED.match(request):
                    proxy.strays.append(request.partition(b"\r")[0])
                held_up = not proxy.flowing.is_set()
                proxy.flowing.wait()
                request = _HOST.sub(b"\r\nHost: 127.0.0.1:%d" % proxy.daemon_port, _PREFIXED.sub(rb"\1 /", request))
                daemon.sendall(request)
                if held_up:  # the browser may have given up, and yet the daemon gets it
                    proxy.late_answers[request.partition(b" HTTP")[0]] = answer = daemon.recv(1 << 16)
                    browser.sendall(answer)


class _Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 32


@contextmanager
def tls_proxy(daemon_port, folder):
    """Clear `flowing` to hold requests up. `strays` are those outside the prefix."""
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
    subprocess.run(["openssl", *options.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    with _Proxy(("127.0.0.1", 0), _Relay) as proxy:
        proxy.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        proxy.tls.load_cert_chain(certificate, key)
        proxy.daemon_port, proxy.flowing, proxy.strays, proxy.late_answers = daemon_port, threading.Event(), [], {}
        proxy.address = f"https://127.0.0.1:{proxy.server_address[1]}/cell/"
        proxy.flowing.set()
        threading.Thread(target=proxy.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.flowing.set()
            proxy.shutdown()
