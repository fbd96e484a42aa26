# Writes a tar archive of what is not committed in a worktree: the file "head",
# then the changed paths as HEAD has them under old/, and as they are under ./
#
# Arguments: the worktree's git folder, its files, and more ignore rules.
set -eo pipefail
export GIT_DIR=$1 GIT_WORK_TREE=$2
cd "$GIT_WORK_TREE"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
printf %s "$3" > "$scratch/excludes"

head=$(git rev-parse -q --verify HEAD || git hash-object -t tree /dev/null)
echo "$head" > "$scratch/head"

# git may write to an index that it only reads, so it gets a copy.
export GIT_INDEX_FILE=$scratch/index
if [ -e "$GIT_DIR/index" ]; then cp -p "$GIT_DIR/index" "$GIT_INDEX_FILE"; fi
changed() {
	git -c core.checkStat=minimal -c core.trustCtime=false -c core.fsmonitor= \
		diff --name-only -z --no-renames --ignore-submodules "$@" "$head" --
}

# Each path that exists, and the folders above it. A nested repository is named by its .git.
{
	changed
	git ls-files -z --others --exclude-standard --exclude-from="$scratch/excludes"
} | while IFS= read -rd '' path; do
	[[ $path == */ ]] && path+=.git
	path=./$path
	while [[ $path == */* ]]; do
		if [[ -e $path || -L $path ]]; then printf '%s\0' "$path"; fi
		path=${path%/*}
	done
done | sort -zu > "$scratch/new"

mkdir "$scratch/old"
changed --diff-filter=a > "$scratch/gone"
if [ -s "$scratch/gone" ]; then
	export GIT_INDEX_FILE=$scratch/head-index
	git -c core.sparseCheckout=false read-tree "$head"
	git checkout-index -z --stdin --prefix="$scratch/old/" < "$scratch/gone"
fi

tar -c -f - --hard-dereference -C "$scratch" head old -C "$GIT_WORK_TREE" --no-recursion --null -T "$scratch/new"
