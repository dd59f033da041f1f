"""The certificate with which the service speaks HTTPS and WSS."""

import ssl
from pathlib import Path

from hypercorn.config import Config

from roboarc.errors import RoboArcError


def tls_context(certificate: Path | None, key: Path | None) -> ssl.SSLContext | None:
    if certificate is None and key is None:
        return None
    if certificate is None or key is None:
        raise RoboArcError("--tls-cert and --tls-key go together: give both")
    config = Config.from_mapping(
        certfile=str(certificate),
        keyfile=str(key),
        keyfile_password="",  # Or OpenSSL would ask for one, on a terminal that nobody watches.
        alpn_protocols=["http/1.1"],  # The limits on connections, and the readers, know no HTTP/2.
    )
    try:
        for path in (certificate, key):
            path.open().close()  # OpenSSL does not say which file it could not read.
        return config.create_ssl_context()
    except ssl.SSLError as error:
        if error.reason == "KEY_VALUES_MISMATCH":
            raise RoboArcError(f"{key} is not the key of the certificate {certificate}") from None
        raise RoboArcError(
            f"cannot use {certificate} and {key}: --tls-cert takes a certificate and --tls-key its"
            " private key, both in PEM, and the key without a passphrase"
        ) from None
    except OSError as error:
        raise RoboArcError(f"cannot read {error.filename}: {error.strerror}") from None
