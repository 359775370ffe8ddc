"""Words for network failures that stay the same from one attempt to the next and quote no input."""

import os
import socket
import ssl


def describe(error: BaseException) -> str:
    """Libraries wrap the system's error in their own, so the innermost cause is the one described."""
    while error.__cause__ is not None and not isinstance(error, TimeoutError):
        error = error.__cause__
    match error:
        case TimeoutError():
            return "no answer in time"
        case ssl.SSLCertVerificationError():
            return f"its certificate is not trusted ({error.verify_message})"
        case ssl.SSLError():
            return f"the TLS handshake failed ({error.reason})"
        case socket.gaierror() | UnicodeError():
            return "the host name does not resolve"
        case OSError(errno=int(code)):
            return os.strerror(code).lower()
        case OSError() if "Connect call failed" in str(error):
            return "no address of the host accepts a connection"
        case _:
            return "the connection was closed, or the server speaks another protocol"
