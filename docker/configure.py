"""Writes the .env beside compose.yaml, with new secrets. It needs nothing but Python."""

import argparse
import re
import secrets
import sys
from pathlib import Path

SECRETS = ("CLINSTUDY_SECRET_KEY", "DATABASE_PASSWORD", "BROKER_PASSWORD", "STORAGE_PASSWORD")
TLS = {"public": "", "internal": "tls internal", "own": "tls /certificates/chain.pem /certificates/key.pem"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("domain", help="the name that people will use, such as study.example.org")
    parser.add_argument("--certificate", choices=TLS, default="public", help="who issues it (default: public)")
    args = parser.parse_args()
    domain, path = args.domain.lower().removeprefix("https://").rstrip("/"), Path(__file__).with_name(".env")
    if not re.fullmatch(r"[a-z0-9]([a-z0-9.-]*[a-z0-9])?", domain):
        sys.exit(f"error: {args.domain!r} is not a domain name, such as study.example.org.")
    if path.exists():
        sys.exit(f"error: {path} exists, and the database knows its password. Edit the file to change a setting.")
    settings = {"DOMAIN": domain, "TLS": TLS[args.certificate]} | {name: secrets.token_hex(32) for name in SECRETS}
    path.touch(0o600)
    path.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    path.with_name("certificates").mkdir(exist_ok=True)
    print(f"Wrote {path}. Next, in {path.parent}: docker compose up --build --wait")


if __name__ == "__main__":
    main()
