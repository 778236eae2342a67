# shellcheck shell=bash
# System packages, by their Debian names, and Python tools.

BUILD_PACKAGES=(gcc libc6-dev make pkg-config liburing-dev libnvme-dev libjson-c-dev libpci-dev libicu-dev perl)
# nvcc preprocesses with the host's C++ compiler.
! has_command nvcc || BUILD_PACKAGES+=(g++)
# shellcheck disable=SC2034 # the entry points use these
{
    TEST_PACKAGES=("${BUILD_PACKAGES[@]}" libcmocka-dev libipc-run-perl)
    LINT_PACKAGES=("${BUILD_PACKAGES[@]}" libcmocka-dev clang-format-22 clang-tidy-22 shellcheck python3-venv)
    KMOD_PACKAGES=(gcc make libelf1 kmod xz-utils)
    LAB_PACKAGES=("${KMOD_PACKAGES[@]}" qemu-system-x86 e2fsprogs xfsprogs pciutils util-linux udev)
}

# Falls back on what the package provides, so that other distributions and private installs count.
has_package() {
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$1") == installed* ]] && return
    case $1 in
    libc6-dev) gcc -E -include stdio.h - </dev/null ;;
    libicu-dev) pkg-config --exists icu-i18n ;;
    liburing-dev | libnvme-dev | libpci-dev) pkg-config --libs "${1%-dev}" ;;
    libjson-c-dev) pkg-config --exists json-c ;;
    libcmocka-dev) pkg-config --exists cmocka ;;
    libipc-run-perl) perl -MIPC::Run -e 1 ;;
    python3-venv) python3 -c 'import ensurepip' ;;
    xz-utils) has_command xz ;;
    *) has_command "$1" ;;
    esac
} &>/dev/null

apt_as_root() {
    # Left alone, Ubuntu's needrestart restarts services, a running PostgreSQL among them.
    local apt=(env DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
        apt-get -o DPkg::Lock::Timeout=300 "$@")
    if ((EUID != 0)); then
        has_command sudo || die "without root or sudo, ask an administrator to run: apt-get $*"
        apt=(sudo "${apt[@]}")
    fi
    quietly "${apt[@]}"
}

update_package_lists() {
    [[ -z ${package_lists_updated-} ]] || return 0
    # One unreachable third-party source fails the update, though the lists we need are fresh.
    (apt_as_root update) || say "Going on with the package lists that there are"
    package_lists_updated=yes
}

# Installs those of the named packages that are missing.
need_packages() {
    local package missing=()
    for package in $(printf '%s\n' "$@" | sort -u); do
        has_package "$package" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    say "Missing packages: ${missing[*]}"
    has_command apt-get || die "there is no apt-get; install this system's equivalents and run again"
    say "Installing them with apt-get"
    update_package_lists
    apt_as_root install -y --no-install-recommends --no-upgrade --no-remove "${missing[@]}"
}

# Installs requirements files into the project's virtual environment and puts it on PATH.
need_python_tools() {
    local venv=$BUILD/venv requirements stamp
    [[ -x $venv/bin/pip ]] || quietly python3 -m venv --clear "$venv"
    for requirements; do
        stamp=$venv/installed-${requirements//\//-}
        cmp -s "$REPO/$requirements" "$stamp" && continue
        say "Installing $requirements into $venv"
        quietly "$venv/bin/pip" install -r "$REPO/$requirements"
        cp "$REPO/$requirements" "$stamp"
    done
    PATH=$venv/bin:$PATH
}
