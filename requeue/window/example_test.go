package window_test

import (
	"fmt"
	"time"

	"github.com/settle/settle/requeue/window"
)

// doc:check

func Example() {
	windows := []window.Window{
		{Kind: window.Allow, Schedule: "CRON_TZ=Europe/Paris 0 9 * * mon-fri", Duration: "8h"},
		{Kind: window.Deny, Schedule: "CRON_TZ=Europe/Paris 0 12 * * fri", Duration: "12h"},
	}
	now := time.Date(2026, time.March, 27, 9, 30, 0, 0, time.UTC) // a Friday
	for range 4 {
		v := window.Check(windows, now)
		fmt.Printf("%s: blocked=%t by=%q window=%d\n", now.Format("Mon 15:04 MST"), v.Blocked(), v.BlockedBy, v.Window)
		now = v.Next // a controller would requeue for this instant
	}
	// Output:
	// Fri 09:30 UTC: blocked=false by="" window=-1
	// Fri 11:00 UTC: blocked=true by="deny" window=1
	// Fri 23:00 UTC: blocked=true by="allow" window=0
	// Mon 07:00 UTC: blocked=false by="" window=-1
}

// doc:end

func ExampleFault() {
	freeze := window.Window{Kind: window.Deny, Schedule: "0 0 24 12 *", Duration: "2d"}
	v := window.Check([]window.Window{freeze}, time.Date(2026, time.June, 1, 0, 0, 0, 0, time.UTC))
	fmt.Println(v.Blocked())
	fmt.Println(v.Faults[0])
	// Output:
	// true
	// duration: "2d": must be a duration such as 90m or 48h (the largest unit is h, the limit 292 years)
}
