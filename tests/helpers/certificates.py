"""A self-signed certificate for loopback, made as the manual says."""

import subprocess

from tests.helpers.support import require_program


def certificate(folder, name="host", passphrase=None, is_authority=True):
    """Make a certificate in the folder. Return its path and the path of its key."""
    paths = folder / f"{name}.pem", folder / f"{name}.key"
    command = [require_program("openssl"), "req", "-x509", "-subj", "/CN=robot"]
    command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    command += ["-addext", "subjectAltName=IP:127.0.0.1", "-out", paths[0], "-keyout", paths[1]]
    command += [] if is_authority else ["-addext", "basicConstraints=critical,CA:FALSE"]
    command += ["-passout", f"pass:{passphrase}"] if passphrase else ["-nodes"]
    subprocess.run(command, check=True, capture_output=True)
    return paths
