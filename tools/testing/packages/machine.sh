# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Machines inside the VM: containers with a Debian, a systemd and a network each.

# In the machine's new namespaces: becomes its first process.
become_init() {
	cd "/tmp/$1/root" || exit
	mount -t proc proc proc
	mount -t sysfs sysfs sys
	mount -t cgroup2 cgroup2 sys/fs/cgroup
	mount -t tmpfs -o mode=755 tmpfs dev
	(cd /dev && cp -a --parents null zero full random urandom tty net/tun "$OLDPWD/dev")
	# Of the rest of a boot only the journal matters, and its socket starts it.
	mount -t tmpfs tmpfs usr/lib/systemd/system-generators
	mount -t tmpfs tmpfs usr/lib/systemd/system/sysinit.target.wants
	mount --move . /
	exec chroot . env -i container=other /lib/systemd/systemd --unit=sockets.target \
		systemd.default_timeout_start_sec=300
}

# create NAME DEBIAN: gives it a writable view of that folder.
create() {
	local dir=/tmp/$1

	mkdir -p "$dir"/{changes,work,root} "/sys/fs/cgroup/$1"
	mount -t overlay -o "lowerdir=$2,upperdir=$dir/changes,workdir=$dir/work" \
		overlay "$dir/root"
	tr -d - </proc/sys/kernel/random/uuid >"$dir/root/etc/machine-id"
	echo "$1" >"$dir/root/etc/hostname"
	ip netns add "$1"
}

boot() {
	(
		echo "$BASHPID" >"/sys/fs/cgroup/$1/cgroup.procs"
		exec nsenter "--net=/run/netns/$1" unshare --fork --pid --mount --uts --cgroup \
			bash -ec "$(declare -f become_init); become_init $1"
	) &>"/tmp/$1/boot.log" &
}

init_of() {
	local pid

	read -r pid <"/sys/fs/cgroup/$1/init.scope/cgroup.procs" && echo "$pid"
}

# on NAME LINE: runs a line as root would, in its home folder.
on() {
	nsenter --target "$(init_of "$1")" --mount --pid --net --uts \
		env -i -C /root PATH=/usr/local/bin:/usr/sbin:/usr/bin HOME=/root \
		SYSTEMD_BUS_TIMEOUT=300 sh -ec "$2" </dev/null
}

# eventually COMMAND...
eventually() {
	local deadline=$((SECONDS + 120))

	until "$@"; do
		((SECONDS < deadline)) || return 1
		sleep 2
	done
}

is_up() {
	[[ -S /proc/$(init_of "$1")/root/run/systemd/private ]] &&
		on "$1" 'systemctl start systemd-journald.service'
}
