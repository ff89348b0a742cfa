// Package testenv runs a real kube-apiserver and etcd on loopback for this
// repository's tests and demos. It never reads the current kubeconfig.
//
//	func TestMain(m *testing.M) { testenv.Main(m) }
//
//	func TestWidget(t *testing.T) {
//		server := testenv.Shared(t, testenv.WidgetCRD)
//		ns := server.Namespace(t)
//		cfg, tap := testenv.NewTap(server.User(t, rules))
//		tap.LoseReply(testenv.Match{Verb: "create", Resource: "configmaps"})
//		stop := testenv.StartManager(t, cfg, manager.Options{}, setup, ns)
//		err := server.Client.Create(t.Context(), testenv.Object(t, ns, widgetYAML))
//		testenv.Eventually(t, func() error { ... })
//	}
//
// The binaries come from $KUBEBUILDER_ASSETS, which "hack/tools.sh kube"
// provides. No other part of Kubernetes runs: nothing collects garbage or
// finishes deleting a namespace, unless a test calls Server.StartControllers,
// and nothing starts a pod.
//
// A CRD is named by its file, <group>_<plural>.yaml. It comes from the
// directory $SETTLE_CRDS when that has the file, so that the tests can run on
// the original projects' CRDs, and otherwise from crds/ in this package.
package testenv
