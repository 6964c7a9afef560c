#!/usr/bin/env bash
# Usage: tests/board/build.sh DIR
#
# Unpacks what a stand-in board is made of into DIR/board, and installs and starts nothing. The tests look for DIR in
# $ARM_ROOTS. It needs root on x86-64 Debian 12, and mmdebstrap and gcc.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
parts=$(realpath -m "$1")/board
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)

if ! cmp -s "$0" "$parts/built-by"; then
    rm -rf "$parts"
    mkdir -p "$parts/debs" "$parts/ssh"
    (cd "$parts/debs" && apt-get -qq -o APT::Sandbox::User=root download \
        busybox openssh-server libwrap0 dropbear-bin libtomcrypt1 libtommath1)
    for package in "$parts"/debs/*.deb; do dpkg-deb --extract "$package" "$parts/ssh"; done
    # Debian has adbd only from release 13, so it runs with that release's own libraries.
    mmdebstrap --quiet --variant=extract --include=adb,adbd \
        --keyring=/usr/share/keyrings/debian-archive-keyring.gpg trixie "$parts/adb" "deb $mirror trixie main"
    cp "$0" "$parts/built-by"
fi
gcc -shared -fPIC "$here/no_vsock.c" -o "$parts/no_vsock.so"
