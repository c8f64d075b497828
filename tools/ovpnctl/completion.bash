# SPDX-License-Identifier: MIT
# Bash completion for ovpnctl, which itself knows what may come next.

_ovpnctl()
{
	local line=${COMP_LINE:0:COMP_POINT} current='' candidate
	local -a words candidates

	# COMP_WORDS would split an endpoint at its colons.
	read -ra words <<<"$line"
	if [[ $line != *[[:space:]] ]]; then
		current=${words[-1]}
		unset 'words[-1]'
	fi

	if [[ $current == -* ]]; then
		candidates=(--json --netns --color --batch --force --help --version)
	else
		mapfile -t candidates < \
			<("$1" complete -- "${words[@]:1}" 2>/dev/null)
	fi

	COMPREPLY=()
	for candidate in "${candidates[@]}"; do
		if [[ $candidate == '<files>' ]]; then
			compopt -o filenames 2>/dev/null
			mapfile -t COMPREPLY < <(compgen -f -- "$current")
		else
			# A client chooses its own name, which the shell must not run.
			printf -v candidate %q "$candidate"
			[[ $candidate != "$current"* ]] || COMPREPLY+=("$candidate")
		fi
	done
}

complete -F _ovpnctl ovpnctl
