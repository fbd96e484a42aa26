# Runs in the VM, on a root whose packages are unpacked. It does what dpkg has
# left to do, then writes the overlay's changes to standard output as a tar.
set -eu
exec 3>&1 1>&2 </dev/null
umask 022
export HOME=/root LC_ALL=C DEBIAN_FRONTEND=noninteractive DEBCONF_NONINTERACTIVE_SEEN=true

# These act only on an upgrade or on services, which the guest does not run. Each
# call starts Perl or a dozen processes, which is slow under emulation.
mkdir -p /run/idle
for helper in dpkg-maintscript-helper deb-systemd-helper invoke-rc.d update-rc.d; do
	ln -s /usr/bin/true /run/idle/$helper
done
export PATH=/run/idle:/usr/sbin:/usr/bin

arch=$(dpkg --print-architecture)
preinst() {
	DPKG_ROOT='' DPKG_ADMINDIR=/var/lib/dpkg DPKG_MAINTSCRIPT_NAME=preinst \
		DPKG_MAINTSCRIPT_PACKAGE=${1%:*} DPKG_MAINTSCRIPT_ARCH=$arch \
		"/var/lib/dpkg/info/$1.preinst" install
}
preinst base-passwd
for script in /var/lib/dpkg/info/*.preinst; do
	package=${script##*/}
	package=${package%.preinst}
	case ${package%:*} in
	base-passwd) ;;
	libc6 | libpam-modules) ;; # start debconf only to check an upgrade
	*) preinst "$package" ;;
	esac
done

dpkg --configure --pending

rm -f /var/cache/debconf/*-old /var/lib/dpkg/*-old /var/cache/ldconfig/aux-cache /etc/*-
# The last entry tells the host that the stream is whole.
: >/configured
tar --create --directory /run/bromure/upper --numeric-owner \
	--xattrs --xattrs-include 'trusted.overlay.*' etc media mnt root srv usr var configured >&3
