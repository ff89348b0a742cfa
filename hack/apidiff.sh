#!/usr/bin/env bash
# Lists the incompatible changes to the public API between a commit and the work tree, and fails if
# there are any. Examples are not part of that API.
set -euo pipefail

base=${1:-}
if [ -z "$base" ]; then
	echo "usage: make apidiff BASE=<commit>" >&2
	exit 2
fi
git rev-parse --quiet --verify "$base^{commit}" >/dev/null || {
	echo "apidiff: $base is not a commit" >&2
	exit 2
}

tmp=$(mktemp -d)
trap 'rm -rf "$tmp"' EXIT
GOBIN=$tmp go install golang.org/x/exp/cmd/apidiff@v0.0.0-20261121134650-e1094eeca1b5

module=$(go list -m)
mkdir "$tmp/base"
git archive "$base" | tar -x -C "$tmp/base"
for dir in . terraform/tofu/github; do
	# A module that the base lacks cannot have changed.
	[ -f "$tmp/base/$dir/go.mod" ] || continue
	path=$(go -C "$dir" list -m)
	(cd "$tmp/base/$dir" && "$tmp/apidiff" -m -w "$tmp/base.api" "$path")
	(cd "$dir" && "$tmp/apidiff" -m -w "$tmp/now.api" "$path")
	"$tmp/apidiff" -m -incompatible "$tmp/base.api" "$tmp/now.api" >>"$tmp/report" 2>"$tmp/log" || {
		cat "$tmp/log" >&2
		exit 2
	}
done

if grep -Ev "^- (\./|package $module/)(examples|hack)[/.:]" "$tmp/report"; then
	exit 1
fi
echo "No incompatible change since $base."
