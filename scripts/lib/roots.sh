# shellcheck shell=bash
# Fresh roots of this machine's Debian release, in build/roots/, and running commands in them.

ROOTS=$BUILD/roots

make_base_root() {
    local partial=$ROOTS/base.partial release distribution file
    release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
    distribution=$(sed -n 's/^ID=//p' /etc/os-release)
    need_packages debootstrap

    say "Making a minimal root of $distribution $release in $ROOTS/base"
    rm -rf --one-file-system "$partial"
    mkdir -p "$partial"
    quietly confined debootstrap --variant=minbase "$release" "$partial"
    # It gets the distribution's updates, and trusts the same certificates, as this machine does.
    rm "$partial/etc/apt/sources.list"
    for file in /etc/apt/sources.list{,".d/$distribution.sources"} /usr/local/share/ca-certificates; do
        [[ ! -e $file ]] || cp -r --parents "$file" "$partial"
    done
    printf '#!/bin/sh\n# Packages start no services.\nexit 101\n' >"$partial/usr/sbin/policy-rc.d"
    chmod +x "$partial/usr/sbin/policy-rc.d"
    mv "$partial" "$ROOTS/base"
}

# fresh_root NAME
fresh_root() {
    [[ -d $ROOTS/base ]] || make_base_root
    rm -rf --one-file-system "${ROOTS:?}/$1"
    cp -a "$ROOTS/base" "$ROOTS/$1"
}

# Runs a command that cannot load a kernel module, whatever a package's scripts try. Its mounts are
# invisible to this machine, and end with it, as do its processes.
confined() {
    unshare --mount --pid --fork --kill-child --mount-proc \
        setpriv --bounding-set -sys_module,-sys_boot --inh-caps -all "$@"
}

# lend NAME FOLDER: from now on that root sees this machine's folder, read-only, with its bin/ on PATH.
lend() {
    mkdir -p "$ROOTS/$1$2"
    grep -qsxF "$2" "$ROOTS/$1/etc/lent" || echo "$2" >>"$ROOTS/$1/etc/lent"
}

# lend_gcc NAME: makes this machine's GCC the root's own, since the release's may be too old. Fails if it is
# the release's, which the root can install.
lend_gcc() {
    local root=$ROOTS/$1 prefix name driver
    prefix=$(realpath "$(gcc -print-file-name=)../../../..")
    [[ $prefix != /usr ]] || return 1
    lend "$1" "$prefix"
    for name in gcc g++; do
        driver=$("$name" -v 2>&1 | sed -n 's/^COLLECT_GCC=//p')
        printf '#!/bin/sh\nexec "%s" --sysroot=/ "$@"\n' "$(realpath "$(command -v "$driver")")" \
            >"$root/usr/local/bin/$name"
        chmod +x "$root/usr/local/bin/$name"
    done
    printf '%s\n' "$prefix"/lib{,64} >"$root/etc/ld.so.conf.d/00-gcc.conf"
    in_root "$1" ldconfig
}

# in_root NAME SCRIPT: runs a bash script there, with /work as its directory.
in_root() {
    mkdir -p "$ROOTS/$1/work"
    cp /etc/resolv.conf /etc/hosts "$ROOTS/$1/etc"
    # shellcheck disable=SC2016 # the inner shell expands them
    confined env -i -C "$ROOTS/$1" PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin HOME=/root LANG=C.UTF-8 \
        DEBIAN_FRONTEND=noninteractive ${http_proxy:+http_proxy="$http_proxy"} \
        ${https_proxy:+https_proxy="$https_proxy"} bash -ec '
            mount -n -t proc -o ro proc proc
            mount -n -t sysfs -o ro sysfs sys
            mount -n -t tmpfs shm dev/shm
            mount -n -t devpts -o newinstance devpts dev/pts
            [[ ! -f etc/lent ]] || while read -r folder; do
                mount -n --bind -o ro "$folder" ".$folder"
                PATH+=:$folder/bin
            done <etc/lent
            exec chroot . env -C /work bash -euo pipefail -c "$1"' in_root "$2"
}

# install_in_root NAME ARGUMENT...: arguments are for apt-get install.
install_in_root() {
    quietly in_root "$1" "apt-get update; apt-get install -y --no-install-recommends ${*:2}"
}

# Prints the version, after checking that every file that states it agrees.
project_version() {
    local version
    version=$(sed -n "s/^default_version = '\(.*\)'/\1/p" "$REPO/pg_penstock.control")
    grep -qF "\"version\": \"$version.0\"" "$REPO/META.json" || die "META.json is not for version $version.0"
    [[ $(head -n 1 "$REPO/debian/changelog") == *"($version)"* ]] ||
        die "debian/changelog does not begin with version $version"
    echo "$version"
}

# make_tarball FILE: packs the files that git tracks, as they are in the working tree.
make_tarball() {
    git -C "$REPO" ls-files -z |
        tar -c -z -f "$1" -C "$REPO" --owner 0 --group 0 --transform "s,^,$(basename "$1" .tar.gz)/,S" --null -T -
}
