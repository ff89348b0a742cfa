package automation_test

import (
	"encoding/json"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/automation"
)

// One cluster still has the violation that got its job. The other is new, so a launch begins.
func Example() {
	machine, err := automation.New(automation.Options{})
	if err != nil {
		panic(err)
	}
	decision := machine.Decide(automation.Input{
		Now: time.Date(2024, 5, 1, 10, 0, 0, 0, time.UTC),
		Observed: automation.Observed{
			Automation: automation.Automation{
				Name: "open-ticket", Mode: automation.ModeEveryEvent, Template: "ticket", Secret: "awx",
				PolicyRef: "etcd-encrypted", Owners: []metav1.OwnerReference{{UID: "policy"}},
				Entries: map[string]automation.Entry{"east": {StartTime: "2024-05-01T09:00:00Z", EventTime: "2024-05-01T09:00:00Z"}},
			},
			Policy: &automation.Policy{UID: "policy", Clusters: []automation.Cluster{
				{Name: "east", Compliant: "NonCompliant"},
				{Name: "west", Compliant: "NonCompliant"},
			}},
		},
	})
	query := decision.Actions[0].(automation.ReadEvidence)
	fmt.Printf("%s: %s on %s\n", decision.State, query, query.Clusters[0].Name)
	// Output: Launching: read the violations of policy etcd-encrypted on west
}

func ExampleNewJob() {
	a := automation.Automation{
		Namespace: "policies", Name: "open-ticket", UID: "6f1c1d0e", PolicyRef: "etcd-encrypted",
		Template: "ticket", Secret: "awx", ExtraVars: json.RawMessage(`{"queue": "ops"}`),
	}
	violation := automation.NewContext(a, automation.Policy{}, []string{"west", "east"}, automation.Evidence{})
	job, _, err := automation.NewJob(a, automation.KindOnce, 1, violation, time.Now())
	if err != nil {
		panic(err)
	}
	fmt.Println(job.Name)
	fmt.Println(string(job.Spec.ExtraVars))
	// Output:
	// open-ticket-once-9375fb8e0f
	// {"hub_cluster":"","policy_name":"etcd-encrypted","policy_namespace":"policies","policy_sets":[],"policy_violations":null,"queue":"ops","target_clusters":["east","west"]}
}
