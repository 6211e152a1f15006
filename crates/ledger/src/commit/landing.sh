#!/bin/sh
# Moves HEAD and replaces the index as one step, and always lets go of git's locks. See landing.rs.
folder=$1 old=$2 new=$3 reason=$5 note="bailiwick $$ $3 $4"
trap '' HUP INT PIPE QUIT TERM
# Holding the caller's error stream makes whoever reads that to its end wait for this script.
exec 3>&2 2>&1
set -C

has_lock() {
  IFS= read -r holder 2>/dev/null <"$folder/index.lock" && [ "$holder" = "$note" ]
}

{
  read -r _ && echo "$note" >"$folder/index.lock" || exit
  echo locked >&2
  read -r _ || exit
  printf 'start\nupdate HEAD %s %s\nprepare\n' "$new" "$old"
  read -r _
  [ -e "$folder/bailiwick-index.new" ] || echo commit
} | {
  git update-ref -m "$reason" --stdin 3>&-
  status=$?
  echo ended
  exit "$status"
} || if has_lock && [ ! -e "$folder/bailiwick-index.new" ] && ! git merge-base --is-ancestor "$new" HEAD 2>/dev/null; then
  mv -f "$folder/bailiwick-index.old" "$folder/index"
fi

# Until the input ends, the caller may let go of the lock itself.
while read -r _; do :; done
has_lock && exec rm -f "$folder/bailiwick-index.old" "$folder/bailiwick-index.new" "$folder/index.lock"
