#!/usr/bin/env bash
# Lists the incompatible changes to the public API between a commit and the work tree, and fails on
# one whose name that commit's manual shows, unless CHANGELOG.md names it. Examples are not part of that API.
# The manual also tells users to copy a binding, so the commit's bindings must still build.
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

go build -o "$tmp/apicheck" ./hack/apicheck

mkdir "$tmp/base"
git archive "$base" | tar -x -C "$tmp/base"
status=0
# A module that the base lacks cannot have changed.
for file in $(git ls-tree -r --name-only "$base" | grep -E '(^|/)go\.mod$' | grep -Ev '^(examples|hack)/|/testdata/'); do
	dir=$(dirname "$file")
	path=$(go -C "$tmp/base/$dir" list -m)
	if [ -f "$file" ]; then
		(cd "$tmp/base/$dir" && "$tmp/apidiff" -m -w "$tmp/base.api" "$path")
		(cd "$dir" && "$tmp/apidiff" -m -w "$tmp/now.api" "$path")
		"$tmp/apidiff" -m -incompatible "$tmp/base.api" "$tmp/now.api" >"$tmp/report" 2>"$tmp/log" || {
			cat "$tmp/log" >&2
			exit 2
		}
	else
		echo "- package $path: removed" >"$tmp/report"
	fi
	"$tmp/apicheck" "$tmp/base" . "$path" <"$tmp/report" || status=1
done

# The copies get a module of their own, as a user's do, which keeps them from importing an internal package.
mkdir "$tmp/copies"
for binding in automation/ocm jenkins/edp jenkins/jenkinsio terraform/burrito terraform/tofu; do
	mkdir "$tmp/copies/${binding#*/}"
	find "$tmp/base/$binding" -maxdepth 1 -name '*.go' ! -name '*_test.go' -exec cp {} "$tmp/copies/${binding#*/}" \;
done
go -C "$tmp/copies" mod init example.com/copies 2>/dev/null
go -C "$tmp/copies" work init . "$PWD"
go -C "$tmp/copies" build ./... || status=1

[ $status != 0 ] || echo "Each name that the manual of $base shows is compatible, or is in the changelog. Its bindings build."
exit $status
