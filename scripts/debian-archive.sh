# shellcheck shell=sh
# Sourced by the scripts that call debootstrap.

own_suite() (
    # shellcheck source=/dev/null
    . /etc/os-release && echo "$VERSION_CODENAME"
)

# The archive that this machine's apt uses.
debian_archive() {
    # shellcheck disable=SC2016 # apt expands it
    apt-get indextargets --format '$(REPO_URI)' "Codename: $(own_suite)" | sed -n 1p
}
