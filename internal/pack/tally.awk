# Counts the tests and subtests in the output of "go test -v", and lists why tests were skipped.

/^=== (RUN|CONT|NAME) / { current = $3 }

/^ +[^ ]+\.go:[0-9]+: / {
	message = $0
	sub(/^ +[^ ]+ /, "", message)
	last[current] = message
}

/^=== RUN / { running[$3]++ }
/^ *--- (PASS|FAIL|SKIP): / && running[$3] > 0 { running[$3]-- }

/^ *--- PASS: / { passed++ }
/^ *--- FAIL: / { failed++ }
/^ *--- SKIP: / {
	skipped++
	reasons[($3 in last) ? last[$3] : "no reason given: " $3]++
}

END {
	for (name in running) failed += running[name] # its process died
	printf "%d passed, %d failed, %d skipped\n", passed, failed, skipped
	fflush()
	for (reason in reasons) printf "%6d skipped: %s\n", reasons[reason], reason | "sort -rn"
	close("sort -rn")
}
