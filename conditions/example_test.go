package conditions_test

import (
	"fmt"
	"time"

	"github.com/settle/settle/conditions"
)

func Example() {
	noon := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	list := conditions.Set(nil, conditions.False("Available", "no pod", "0 of 1 pods"), noon)
	list = conditions.Set(list, conditions.False("Available", "Starting", "0 of 1 pods"), noon.Add(time.Hour))
	list = conditions.Set(list, conditions.Summary(list, conditions.Part{Type: "Available"}), noon.Add(time.Hour))
	for _, c := range list {
		fmt.Println(c.Type, c.Status, c.Reason, "since", c.LastTransitionTime.Format(time.Kitchen))
	}
	// Output:
	// Available False Starting since 12:00PM
	// Ready False Starting since 1:00PM
}
