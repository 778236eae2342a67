#!/bin/bash
# Sets the guest up, then runs the scripts that Lab.pm sends, each ended by a zero byte. The answer
# is a line with the exit status and the length of the output, and then the output.
# The kernel's command line supplies the LAB_ variables.
set -e
export PATH=/run/bin:$LAB_DIR/bin:$LAB_SERVER_BIN:/usr/sbin:/usr/bin:/sbin:/bin
export HOME=/run TMPDIR=/run/tmp LC_ALL=C PAGER=cat PGHOST=/run/tmp PGUSER=postgres MDADM_NO_UDEV=1
export LAB_MODULES=$LAB_DIR/kernels/$LAB_KERNEL

mount -n -t proc proc /proc
mount -n -t sysfs sysfs /sys
mount -n -t devtmpfs dev /dev
mount -n -t tmpfs run /run
mkdir -m 1777 /run/tmp /run/bin /run/data /dev/shm
ln -s /proc/self/fd /dev/fd

printf '#!/bin/sh\nexec %s -d %s -C /dev/null "$@"\n' "$(command -v modprobe)" "$LAB_MODULES/root" \
    >/run/bin/modprobe
chmod +x /run/bin/modprobe
hash -r
echo /run/bin/modprobe >/proc/sys/kernel/modprobe
modprobe -a nvme raid0
insmod "$LAB_MODULES/lab_bar.ko"

as_nobody() {
    setpriv --reuid nobody --regid nogroup --clear-groups "$@"
}

port=(/dev/vport*)
exec 3<>"${port[0]}"
cd /run
set +e
while IFS= read -r -d '' script <&3; do
    rm -f /run/output
    (
        set -e -o pipefail
        eval "$script"
    ) </dev/null &>/run/output 3>&-
    status=$?
    output=$(</run/output)
    printf '%d %d\n%s' "$status" "${#output}" "$output" >&3
done
