#!/bin/sh
# Usage: boot.sh ROOT PARTS ARM_ROOTS, as the first process of new mount, pid and other namespaces.
#
# Boots a stand-in board in ROOT. Its programs are BusyBox's, with no Python and no scp, and its libraries are this
# machine's. It serves OpenSSH on port 22, dropbear on 23 and adbd on 5555, until its standard input ends.
set -eu
root=$1 parts=$2
lend() {
    if [ -d "$1" ]; then mkdir -p "$root/$2"; else touch "$root/$2"; fi
    mount --bind -o "${3:-ro}" "$1" "$root/$2"
}
mkdir -p "$root/proc" "$root/dev/pts" "$root/run/sshd"
lend /usr/lib/x86_64-linux-gnu usr/lib/x86_64-linux-gnu
lend /usr/lib64 lib64
lend "$parts" opt
lend "$3" "$3"
for device in null zero urandom; do lend "/dev/$device" "dev/$device" rw; done
mount -t proc proc "$root/proc"
mount -t devpts -o newinstance devpts "$root/dev/pts"
ln -sfn pts/ptmx "$root/dev/ptmx"
ln -sfn usr/lib "$root/lib"
# Two places that are of no use to the agent.
mkdir -p "$root/noexec" "$root/full"
mount -t tmpfs -o noexec,mode=755 none "$root/noexec"
mount -t tmpfs -o size=8k,mode=755 none "$root/full"
hostname stand-in

exec env -i PATH=/bin "$(command -v chroot)" "$root" /bin/sh -c '
    ssh=/opt/ssh/usr adb=/opt/adb/usr/lib/x86_64-linux-gnu
    LD_LIBRARY_PATH=$ssh/lib/x86_64-linux-gnu $ssh/sbin/sshd -D -e -f /dev/null -h /etc/host-key -o PidFile=none &
    LD_LIBRARY_PATH=$ssh/lib/x86_64-linux-gnu $ssh/sbin/dropbear -F -E -s -r /etc/dropbear-key -p 23 &
    ADBD_PORT=5555 HOME=/root $adb/ld-linux-x86-64.so.2 --library-path $adb:$adb/android --preload /opt/no_vsock.so \
        /opt/adb/usr/lib/android-sdk/platform-tools/adbd &
    until [ "$(netstat -ltn | grep -oE ":(22|23|5555) " | sort -u | wc -l)" = 3 ]; do sleep 0.05; done
    echo booted
    read -r _'
