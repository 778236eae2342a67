#!/bin/busybox sh
# shellcheck shell=sh
# The guest's first process. Its root becomes a read-only view of the host's.
set -e
for module in /modules/*.ko; do
    /bin/busybox insmod "$module"
done
/bin/busybox mount -t 9p -o ro,trans=virtio,version=9p2000.L,msize=512000,cache=loose root /root
exec /bin/busybox switch_root /root /bin/bash "$LAB_DIR/bin/agent.sh"
