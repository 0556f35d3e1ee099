#!/usr/bin/env bash
# Installs or upgrades orchard-edge on Raspberry Pi OS (Bookworm, Trixie) or JetPack 6. It is safe to run again.
#
#   sudo deploy/install.sh
#   sudo deploy/install.sh --hotspot      also a Wi-Fi hotspot and the field page, without being asked
#   sudo deploy/install.sh --uninstall    keeps /var/lib/orchard: the rig, models and logs
#
# With DESTDIR set it only lays the files out under that folder, and changes no package, user or service.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
root=${DESTDIR:-}
python=${PYTHON:-/usr/bin/python3}
program=$root/opt/orchard
state=$root/var/lib/orchard
cache=$root/var/cache/orchard
command=$root/usr/local/bin/orchard
options=$root/etc/default/orchard
units=$root/etc/systemd/system
rule=$root/etc/udev/rules.d/70-orchard.rules
hotspot=$root/etc/NetworkManager/system-connections/orchard-hotspot.nmconnection
hotspot_address=10.42.0.1 # as in orchard-page.service

on_system() { [[ -n $root ]] || "$@"; }
on_systemd() { [[ -n $root || ! -d /run/systemd/system ]] || "$@"; }

install_packages() {
    local packages=(python3-venv)
    if grep -qs "Raspberry Pi" /proc/device-tree/model; then
        packages+=(python3-picamera2)
    elif [[ -e /etc/nv_tegra_release ]]; then
        packages+=(gstreamer1.0-tools gstreamer1.0-plugins-base)
    fi
    if ! dpkg --status "${packages[@]}" >/dev/null 2>&1; then
        apt-get update
        apt-get install -y --no-install-recommends "${packages[@]}"
    fi
}

add_user() {
    id orchard >/dev/null 2>&1 || useradd --system --user-group --home-dir /var/lib/orchard --shell /usr/sbin/nologin orchard
    # Whoever installs may then edit the rig, reach the loop and pull its logs.
    [[ ${SUDO_USER:-root} == root ]] || usermod --append --groups orchard,dialout,video "$SUDO_USER"
}

install_program() {
    # picamera2 is built against the system's NumPy, and fails to import beside any other.
    # JetPack's own is too old for us, and nothing of ours needs it there.
    local numpy
    numpy=$("$python" -c 'import numpy; v = numpy.__version__; assert (1, 24) <= tuple(map(int, v.split(".")[:2])); print(f"numpy=={v}")' 2>/dev/null) || numpy=
    "$python" -m venv ${numpy:+--system-site-packages} "$program"
    "$program/bin/pip" install --quiet "$here/.." ${numpy:+"$numpy"}
    mkdir -p "$cache"
    echo "Compiling the kernels. This takes some minutes."
    (cd / && NUMBA_CACHE_DIR=$cache "$program/bin/python" -m edge.diagnosis.compile_kernels)
}

install_files() {
    install -d "${command%/*}"
    printf '#!/bin/sh\numask 007\n[ -w %q ] && export NUMBA_CACHE_DIR=%q\nexec %q "$@"\n' "$cache" "$cache" "$program/bin/orchard" >"$command"
    chmod 755 "$command"
    install -D -m 644 -t "$units" "$here"/*.service
    install -D -m 644 "$here/70-orchard.rules" "$rule"
    if [[ ! -e $options ]]; then
        install -d "${options%/*}"
        printf '# To spray, set this to --arm. The arm switch still has to be turned off and on.\nORCHARD_OPTIONS=\n' >"$options"
    fi
    install -d -m 2770 "$state"
    [[ -e $state/rig.toml ]] || "$command" init "$state/rig.toml" >/dev/null
    chmod -R g+rwX "$cache"
}

wants_hotspot() {
    [[ $1 == --hotspot || -e $hotspot ]] && return
    [[ -t 0 ]] || return 1
    local answer
    read -r -p "Set up a Wi-Fi hotspot and the field page for phones? From the next boot it takes over the Wi-Fi. [y/N] " answer
    [[ $answer == [yY]* ]]
}

install_hotspot() {
    if [[ ! -e $hotspot ]]; then
        local random uuid
        random=$("$python" -c 'import secrets; print(secrets.token_hex(10))')
        uuid=$("$python" -c 'import uuid; print(uuid.uuid4())')
        sed -e "s/@NAME@/orchard-${random:0:4}/; s/@PASSWORD@/${random:4}/; s/@UUID@/$uuid/; s/@ADDRESS@/$hotspot_address/" \
            "$here/hotspot.nmconnection" | install -D -m 600 /dev/stdin "$hotspot"
    fi
    sed -n 's/^psk=//p' "$hotspot" | "$command" calibrate sticker "$state/rig.toml" --host "$hotspot_address" \
        --wifi "$(sed -n 's/^ssid=//p' "$hotspot")" --out "$state/sticker.html"
    echo "The hotspot starts at the next boot."
}

if [[ -z $root && $EUID -ne 0 ]]; then
    echo "This changes the system; run it with sudo." >&2
    exit 1
fi
case ${1:-} in
"" | --hotspot)
    with_hotspot=false
    if wants_hotspot "${1:-}"; then with_hotspot=true; fi
    if $with_hotspot && ! on_system command -v nmcli >/dev/null; then
        echo "The hotspot needs NetworkManager; install that first, or go without." >&2
        exit 1
    fi
    on_system install_packages
    on_system add_user
    on_systemd systemctl stop 'orchard*.service'
    install_program
    install_files
    if $with_hotspot; then install_hotspot; fi
    on_system chown -R orchard:orchard "$state" "$cache"
    on_systemd udevadm control --reload
    on_systemd udevadm trigger --subsystem-match=tty
    on_systemd systemctl daemon-reload
    on_systemd systemctl enable --now orchard.service || echo "The service has not started yet."
    if $with_hotspot; then on_systemd systemctl enable --now orchard-page.service; fi
    echo "Installed. Log in again, edit $state/rig.toml, and run: orchard doctor"
    ;;
--uninstall)
    for unit in "$here"/*.service; do
        on_systemd systemctl disable --now "${unit##*/}" || true
        rm -f "$units/${unit##*/}"
    done
    rm -rf "$program" "$cache" "$command" "$rule" "$options" "$hotspot"
    on_systemd systemctl daemon-reload
    echo "Uninstalled. The rig, models and logs are still in $state."
    ;;
*)
    echo "Unknown option $1; there are --hotspot and --uninstall." >&2
    exit 2
    ;;
esac
