#!/bin/sh
# Installs or upgrades motiond as a systemd service on Debian or Ubuntu. Run it as root from a checkout.
# It keeps an existing cell file and state, and starts nothing.
set -eu

checkout=$(cd "$(dirname "$0")/.." && pwd)
cell=/etc/motiond/cell.toml

[ "$(id -u)" = 0 ] || { echo "Run this as root: sudo $0" >&2; exit 1; }
/usr/bin/python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || {
    echo "motiond needs Python 3.11 or later as /usr/bin/python3, as on Debian 12 or Ubuntu 24.04" >&2
    exit 1
}
# One that is starting, or waiting to restart, would load half-replaced files.
case $(systemctl is-active motiond 2>/dev/null) in active | activating | deactivating | reloading)
    echo "motiond is running. Stop it at a safe moment first: systemctl stop motiond" >&2
    exit 1
esac

# systemd-python has no wheel, so it is built here.
apt-get update -qq
apt-get install -y -qq --no-install-recommends python3-venv python3-dev gcc libc6-dev pkg-config libsystemd-dev
id motiond >/dev/null 2>&1 || useradd --system --user-group --home-dir /var/lib/motiond --shell /usr/sbin/nologin motiond

umask 022
/usr/bin/python3 -m venv /opt/motiond
/opt/motiond/bin/pip install --quiet uv
UV_PROJECT_ENVIRONMENT=/opt/motiond /opt/motiond/bin/uv sync --quiet --project "$checkout" --python /opt/motiond/bin/python \
    --locked --no-dev --no-editable --extra journal --inexact --reinstall-package motiond --link-mode copy --compile-bytecode
ln -sf /opt/motiond/bin/motiond /usr/local/bin/motiond

install -d -g motiond -m 770 /etc/motiond  # the daemon stores a taught point by replacing the cell file
install -d -o motiond -g motiond -m 750 /var/lib/motiond /var/cache/motiond
if [ ! -e "$cell" ]; then
    /opt/motiond/bin/motiond init --config "$cell" --directory /var/lib/motiond >/dev/null
    chgrp motiond "$cell"
    chmod 640 "$cell"  # it may come to hold a token
fi
(cd / && runuser -u motiond -- env MOTIOND_CACHE_DIR=/var/cache/motiond /opt/motiond/bin/motiond compile --config "$cell")

install -m 644 "$checkout/deploy/motiond.service" /etc/systemd/system/motiond.service
[ ! -d /run/systemd/system ] || systemctl daemon-reload
echo "Installed. Edit $cell, then run: systemctl enable --now motiond"
