# Writes a tar archive of what is not committed in a worktree: the file "head",
# then the changed paths as HEAD has them under old/, and as they are under ./
# If a file was deleted, small ignored files are under ignored-files/, since it may be among them.
#
# Arguments: the worktree's git folder, its files, more ignore rules, and those of them for installed dependencies.
set -eo pipefail
export GIT_DIR=$1 GIT_WORK_TREE=$2
cd "$GIT_WORK_TREE"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
printf %s "$3" > "$scratch/excludes"
printf %s "$4" > "$scratch/dependencies"

head=$(git rev-parse -q --verify HEAD || git hash-object -t tree /dev/null)
echo "$head" > "$scratch/head"

# git may write to an index that it only reads, so it gets a copy.
export GIT_INDEX_FILE=$scratch/index
if [ -e "$GIT_DIR/index" ]; then cp -p "$GIT_DIR/index" "$GIT_INDEX_FILE"; fi
changed() {
	git -c core.checkStat=minimal -c core.trustCtime=false -c core.fsmonitor= \
		diff --name-only -z --no-renames --ignore-submodules "$@" "$head" --
}

ignored() {
	git ls-files -z --others --exclude-from="$scratch/dependencies" | sort -z | comm -z -23 - "$scratch/untracked"
}

git ls-files -z --others --exclude-standard --exclude-from="$scratch/excludes" | sort -z > "$scratch/untracked"
changed | cat - "$scratch/untracked" > "$scratch/work"

# HEAD's versions.
mkdir "$scratch/old" "$scratch/rules"
checkout() { GIT_INDEX_FILE=$scratch/head-index git checkout-index -z --stdin --prefix="$scratch/$1/"; }
changed --diff-filter=a > "$scratch/gone"
if [ -s "$scratch/work" ]; then
	GIT_INDEX_FILE=$scratch/head-index git -c core.sparseCheckout=false read-tree "$head"
	checkout old < "$scratch/gone"
fi

# What only the edited rules ignore is work.
if grep -qzE '(^|/)\.gitignore$' "$scratch/work"; then
	GIT_INDEX_FILE=$scratch/head-index git ls-files -z .gitignore '*/.gitignore' | checkout rules
	ignored > "$scratch/ignored"
	(cd "$scratch/rules" && GIT_WORK_TREE=. git -c core.excludesFile="$scratch/excludes" check-ignore -z --no-index --stdin || [ $? = 1 ]) \
		< "$scratch/ignored" | sort -z | comm -z -13 - "$scratch/ignored" >> "$scratch/work"
fi

# Each path that exists, with a database's journals, and the folders above it. A nested repository is named by its .git.
while IFS= read -rd '' path; do
	[[ $path == */ ]] && path+=.git
	path=./$path
	for journal in "$path"{-wal,-journal,-shm,.wal}; do
		if [[ -f $journal ]] && ! git ls-files --error-unmatch "$journal" &> /dev/null; then printf '%s\0' "$journal"; fi
	done
	while [[ $path == */* ]]; do
		if [[ -e $path || -L $path ]]; then printf '%s\0' "$path"; fi
		path=${path%/*}
	done
done < "$scratch/work" | sort -zu > "$scratch/new"

: > "$scratch/suspects"
if [ -n "$(changed --diff-filter=D | tr -d '\0')" ]; then
	ln -s "$GIT_WORK_TREE" "$scratch/ignored-files"
	ignored | sed -zn '1,5000s,^,ignored-files/,p' |
		(cd "$scratch" && xargs -0r sh -c 'find "$@" -maxdepth 0 -type f -size -8M -print0' sh) > "$scratch/suspects"
fi

tar -c -f - --hard-dereference -C "$scratch" head old --no-recursion --null -T "$scratch/suspects" -C "$GIT_WORK_TREE" -T "$scratch/new"
