#!/usr/bin/env bash
# Searches the models of each package that is named with their full budgets, and prints a row for it:
# the number of states, the time, and whether every search was complete and found nothing.
set -euo pipefail

status=0
for package in "$@"; do
	if log=$(SETTLE_EXPLORE=full go test -count=1 -timeout 60m -v -run '^TestExplore$' "$package"); then
		awk -v name="${package##*/}" '
			/complete search of [0-9]+ states/ { states += $(NF - 1) }
			/^--- PASS: TestExplore / { seconds = substr($NF, 2) + 0 }
			END { printf "%-10s %9d states %6.1f s  %s\n", name, states, seconds, states ? "complete" : "not searched"; exit !states }
		' <<<"$log" || status=1
	else
		printf '%s\n%-10s failed\n' "$log" "${package##*/}"
		status=1
	fi
done
exit $status
