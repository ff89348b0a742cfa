// Command findabug has the simulator find a bug in a plain operator, and then pass its repair. In your own
// project, call simtest.Check in a test instead.
package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/statemachine/simtest"
)

func main() {
	if err := run(os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(out io.Writer) error {
	fmt.Fprint(out, "This operator starts one backup pod for each request, and looks for that pod first.\n\n")
	report := search(false)
	if len(report.Findings) == 0 {
		return errors.New("the search has missed the bug")
	}
	fmt.Fprintf(out, "%s\n\nThe repair gives the pod a name that is derived from the request.\n", report.Findings[0])
	report = search(true)
	if len(report.Findings) > 0 {
		return fmt.Errorf("the repair has a bug: %s", report.Findings[0])
	}
	fmt.Fprintln(out, report)
	return nil
}

func search(repaired bool) simtest.Report {
	request := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "nightly", Labels: map[string]string{"backup": "wanted"}}}
	return simtest.Search(noTest{}, func() simtest.Scenario {
		return simtest.Scenario{Setup: (&backups{repaired: repaired}).SetupWithManager, Steps: []simtest.Step{simtest.Create(request)}}
	})
}

// noTest lets a program call a search.
type noTest struct{ testing.TB }

func (noTest) Helper()                           {}
func (noTest) Log(...any)                        {}
func (noTest) Fatalf(format string, args ...any) { log.Fatalf(format, args...) }
