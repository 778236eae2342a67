# shellcheck shell=bash
# Debian's kernels, unpacked into the build directory, and building modules against them. They are
# never installed: that would change what this machine boots.

# The lab's names for them. "stable" is the release's own: 6.1 on Debian 12.
# shellcheck disable=SC2034 # the entry points use it
KERNELS=(stable 6.12)

# What the guest loads, below the kernel's module directory.
GUEST_MODULES=(arch block crypto lib mm fs/{9p,ext4,fscache,jbd2,netfs,xfs} 'fs/mbcache.*' net/9p
    drivers/{dax,md,nvme,virtio} 'drivers/char/virtio_console.*')

# Prints the kernel packages that a package depends on.
kernel_dependencies() {
    LC_ALL=C apt-cache depends "$1" 2>/dev/null |
        awk '$1 == "Depends:" && $2 ~ /^linux-(image|headers|kbuild|source)-/ { print $2 }'
}

# kernel_package image|headers KERNEL: prints the current versioned package, if apt knows one.
kernel_package() {
    local series=-$2
    [[ $2 != stable ]] || series=''
    kernel_dependencies "linux-$1$series-amd64" || true
}

# Whether this system can get a kernel: Debian on x86-64 can.
kernel_is_available() {
    [[ ! -f $BUILD/lab/$1/release ]] || return 0
    has_command apt-get && [[ $(uname -m) == x86_64 ]] || return 1
    update_package_lists
    [[ -n $(kernel_package image "$1") ]]
}

unpack_kernel() {
    local target=$BUILD/lab/$1 image headers packages package release
    kernel_is_available "$1" || die "apt offers no Debian kernel \"$1\" for x86-64 here"
    image=$(kernel_package image "$1") headers=$(kernel_package headers "$1")
    release=${image#linux-image-}
    mapfile -t packages < <(kernel_dependencies "$headers" | grep -v ^linux-image)

    say "Unpacking a private copy of Linux $release into $target"
    rm -rf "$target"
    mkdir -p "$target/usr/lib"
    ln -s usr/lib "$target/lib"
    quietly env -C "$target" apt-get download "$image" "$headers" "${packages[@]}"
    for package in "$target"/*.deb; do
        dpkg-deb --fsys-tarfile "$package" | tar -x -C "$target" --keep-directory-symlink --no-same-owner
        rm "$package"
    done
    (
        cd "$target/lib/modules/$release" || exit
        mkdir needed
        # shellcheck disable=SC2068 # some are patterns
        (cd kernel && find ${GUEST_MODULES[@]} -type f -exec cp -l --parents -t ../needed {} + 2>/dev/null) || true
        rm -r kernel
        mv needed kernel
        # The guest would take much longer to decompress them.
        find kernel -name '*.xz' -exec unxz {} +
    )
    PATH=$PATH:/usr/sbin quietly depmod -b "$target" "$release"
    echo "$release" >"$target/release"
}

# use_kernel KERNEL: unpacks it if need be, and sets $kernel_dir and $kernel_release.
use_kernel() {
    kernel_dir=$BUILD/lab/$1
    [[ -f $kernel_dir/release ]] || unpack_kernel "$1"
    kernel_release=$(<"$kernel_dir/release")
}

# unpack_privately PACKAGE DIRECTORY
unpack_privately() {
    update_package_lists
    rm -rf "$2"
    mkdir -p "$2"
    quietly env -C "$2" apt-get download "$1"
    dpkg-deb -x "$2"/*.deb "$2"
}

# private_file PACKAGE PATTERN: prints the path of a file in a private copy of a package. Installing
# mdadm would assemble this machine's arrays, and it or busybox would rebuild its initramfs.
private_file() {
    local target=$BUILD/lab/$1
    if [[ ! -d $target ]]; then
        unpack_privately "$1" "$target.partial"
        mv "$target.partial" "$target"
    fi
    find "$target" -type f -path "*/$2" | grep .
}

# Prints the path of checkpatch, which Debian ships only within the kernel's source.
private_checkpatch() {
    local target=$BUILD/lab/checkpatch source
    if [[ ! -d $target ]]; then
        update_package_lists
        need_packages xz-utils
        source=$(kernel_dependencies linux-source)
        say "Taking checkpatch from $source"
        unpack_privately "$source" "$target.partial"
        tar -x -f "$target.partial/usr/src/$source.tar.xz" -C "$target.partial" --occurrence \
            --strip-components 1 "$source"/scripts/{checkpatch.pl,const_structs.checkpatch,spelling.txt}
        mv "$target.partial/scripts" "$target"
        rm -r "$target.partial"
    fi
    echo "$target/checkpatch.pl"
}

kernel_headers() {
    echo "$kernel_dir/usr/src/linux-headers-${kernel_release%-amd64}-common"
}

# build_module SOURCE_DIR [MAKE_ARGUMENT...]: builds in $kernel_dir/modules/, since Kbuild writes
# beside the sources.
build_module() {
    local target=$kernel_dir/modules/${1##*/}
    mkdir -p "$target"
    cp -pu "$1"/{Kbuild,*.[ch]} "$target"
    make -s -j "$(nproc)" -C "$(kernel_headers)" O="$kernel_dir/usr/src/linux-headers-$kernel_release" \
        M="$target" KCFLAGS="-Werror -I$REPO/kmod" CONFIG_DEBUG_INFO_BTF_MODULES= "${@:2}" modules
}
