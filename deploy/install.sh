#!/usr/bin/env bash
# Installs or upgrades orchard-edge on Raspberry Pi OS (Bookworm, Trixie) or JetPack 6. It is safe to run again.
#
#   sudo deploy/install.sh
#   sudo deploy/install.sh --hotspot      also a Wi-Fi hotspot and the field page, without being asked
#   sudo deploy/install.sh --lean         without the field page, and without making or scoring models
#   sudo deploy/install.sh --uninstall    keeps /var/lib/orchard: the rig, models and logs
#
# On a Jetson, ORCHARD_GPU_WHEEL names the file or address of NVIDIA's onnxruntime-gpu, if pip does not find it.
# With DESTDIR set it only lays the files out under that folder, and changes no package, user or service.
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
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
clone=${here%/*}
package="${clone}[calibrate]"

brltty_mark="# Written by orchard-edge's installer"

is_jetson() { [[ -e $root/etc/nv_tegra_release ]]; }
on_system() { [[ -n $root ]] || "$@"; }
on_systemd() { [[ -n $root || ! -d /run/systemd/system ]] || "$@"; }

install_packages() {
    local packages=(python3-venv)
    if grep -qs "Raspberry Pi" /proc/device-tree/model; then
        packages+=(python3-picamera2)
    elif is_jetson; then
        packages+=(gstreamer1.0-tools gstreamer1.0-plugins-base)
    fi
    if ! dpkg --status "${packages[@]}" >/dev/null 2>&1; then
        apt-get update
        apt-get install -y --no-install-recommends "${packages[@]}"
    fi
}

add_user() {
    id orchard >/dev/null 2>&1 || useradd --system --user-group --home-dir /var/lib/orchard --shell /usr/sbin/nologin orchard
    groupadd --system --force render # the services name it, for a Jetson's GPU
    # Whoever installs may then edit the rig, reach the loop and pull its logs.
    [[ ${SUDO_USER:-root} == root ]] || usermod --append --groups orchard,dialout,video,render "$SUDO_USER"
}

install_with_system_numpy() {
    # picamera2 is built against the system's NumPy, and fails to import beside any other.
    local numpy
    numpy=$("$python" -c 'import numpy; v = numpy.__version__; assert (1, 24) <= tuple(map(int, v.split(".")[:2])); print(f"numpy=={v}")' 2>/dev/null) || numpy=
    "$python" -m venv ${numpy:+--system-site-packages} "$program"
    "$program/bin/pip" install --quiet "$package" ${numpy:+"$numpy"}
}

install_on_jetson() {
    "$python" -m venv "$program"
    local site
    site=$("$program/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
    rm -f "$site/orchard_gpu.pth" # so that pip sees only the environment's own packages
    if "$program/bin/pip" show --quiet onnxruntime-gpu 2>/dev/null; then # put there by hand; the two share their files
        "$program/bin/pip" uninstall --quiet --yes onnxruntime-gpu onnxruntime
    fi
    # Later releases abort in power modes with cores offline. The GPU builds need NumPy 1.
    "$program/bin/pip" install --quiet "$package" onnxruntime==1.18.1 'numpy<2'
    install_gpu_build
    install -m 644 "$here/orchard_gpu.py" "$site"
    echo 'import orchard_gpu, pathlib, sys; orchard_gpu.prefer_gpu_build(pathlib.Path(sys.prefix, "gpu"))' >"$site/orchard_gpu.pth"
}

# Beside the CPU build, which stays for the other power modes. An earlier one is replaced only by one that works.
install_gpu_build() {
    local new=$program/gpu.new
    local trial='import edge, sys; sys.exit(edge.load("apple").provider == "CPU")'
    rm -rf "$new"
    if ! "$program/bin/pip" install --quiet --no-deps --only-binary=:all: --target "$new" "${ORCHARD_GPU_WHEEL:-onnxruntime-gpu}" 2>/dev/null; then
        [[ -d $program/gpu && -z ${ORCHARD_GPU_WHEEL:-} ]] ||
            echo "pip found no ${ORCHARD_GPU_WHEEL:-onnxruntime-gpu} for this Jetson. To use the GPU, see docs/install-jetson.md."
    elif (cd / && PYTHONPATH=$new NUMBA_CACHE_DIR=$cache "$program/bin/python" -c "$trial" >/dev/null); then
        rm -rf "$program/gpu"
        mv "$new" "$program/gpu"
    else
        echo "That onnxruntime-gpu does not start on the GPU, and is left out. It must suit this JetPack's CUDA, and needs all cores online."
    fi
    rm -rf "$new"
}

install_program() {
    if is_jetson; then install_on_jetson; else install_with_system_numpy; fi
    mkdir -p "$cache"
    echo "Compiling the kernels. This takes some minutes."
    (cd / && NUMBA_CACHE_DIR=$cache "$program/bin/python" -m edge.diagnosis.compile_kernels)
}

remove_brltty_copies() {
    local copy
    for copy in "${rule%/*}"/*brltty*.rules; do
        if grep -qsF "$brltty_mark" "$copy"; then rm "$copy"; fi
    done
}

# Ubuntu's brltty takes any CH340 for a braille display, and its port vanishes. A copy of its rules in /etc
# overrides them. Ours lacks only the lines that claim such a chip by its numbers alone, so other displays still work.
keep_brltty_off_controllers() {
    local claim='^ENV\{PRODUCT\}=="(1a86/7523|403/6001)/\*", *ENV\{BRLTTY_' theirs copy
    remove_brltty_copies
    for theirs in "$root"/{usr/,}lib/udev/rules.d/*brltty*.rules; do
        copy=${rule%/*}/${theirs##*/}
        if [[ ! -e $copy ]] && grep -qsE "$claim" "$theirs"; then
            { echo "$brltty_mark: ${theirs#"$root"} without the controller's USB chips." && grep -vE "$claim" "$theirs"; } >"$copy"
            echo "From the next boot, brltty is not started for a plain CH340 or FTDI chip. To undo that, remove $copy."
        fi
    done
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
    [[ -t 0 && $1 != --lean ]] || return 1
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

[[ ${BASH_SOURCE[0]} == "$0" ]] || return 0 # the tests call single steps

if [[ -z $root && $EUID -ne 0 ]]; then
    echo "This changes the system; run it with sudo." >&2
    exit 1
fi
case ${1:-} in
"" | --hotspot | --lean)
    with_hotspot=false
    if wants_hotspot "${1:-}"; then with_hotspot=true; fi
    if $with_hotspot && ! on_system command -v nmcli >/dev/null; then
        echo "The hotspot needs NetworkManager; install that first, or go without." >&2
        exit 1
    fi
    if [[ ${1:-} == --lean ]]; then
        if $with_hotspot; then
            echo "This robot serves the field page on its hotspot, which --lean leaves out; install without --lean." >&2
            exit 1
        fi
        package=$clone
    fi
    on_system install_packages
    on_system add_user
    on_systemd systemctl stop 'orchard*.service'
    install_program
    install_files
    keep_brltty_off_controllers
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
    remove_brltty_copies
    on_systemd systemctl daemon-reload
    echo "Uninstalled. The rig, models and logs are still in $state."
    ;;
*)
    echo "Unknown option $1; there are --hotspot, --lean and --uninstall." >&2
    exit 2
    ;;
esac
