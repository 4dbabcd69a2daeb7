"""Writes the `.env` that docker-compose.yml needs, with new secrets. Needs only the standard library."""

import base64
import os
import secrets
import sys
from pathlib import Path

_SECRETS = ("ADMIN_PASSWORD", "POSTGRES_PASSWORD", "REDIS_PASSWORD", "API_SECRET", "JWT_SECRET")


def fernet_key() -> str:
    """A new key of the form in which Airflow encrypts what it stores."""
    return base64.urlsafe_b64encode(secrets.token_bytes(32)).decode()


def write_private(file: Path, text: str) -> None:
    """Create a file that only its owner can read. It must not exist yet."""
    with os.fdopen(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as stream:
        stream.write(text)


def write_env(file: Path) -> None:
    """Secrets are hexadecimal, because they go into addresses and JSON without quoting."""
    values = {name: secrets.token_hex(32) for name in _SECRETS} | {"FERNET_KEY": fernet_key(), "USER_ID": os.getuid()}
    write_private(file, "".join(f"LOSSPRINT_{name}={value}\n" for name, value in values.items()))


if __name__ == "__main__":
    try:
        write_env(Path(".env"))
    except FileExistsError:
        sys.exit(
            "error: .env exists already. Keep it, since Airflow's database opens only with its secrets. "
            "docs/guides/fleet.md says how to replace them."
        )
    for folder in ("campaigns", "ssh"):  # Docker would create these as root.
        Path(folder).mkdir(mode=0o700, exist_ok=True)
    print("Wrote .env. Log in as admin with its LOSSPRINT_ADMIN_PASSWORD.")
