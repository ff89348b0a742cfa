package website

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/settle/settle/statemachine/simtest"
)

// doc:scheme
var scheme = runtime.NewScheme()

func init() {
	utilruntime.Must(clientgoscheme.AddToScheme(scheme))
	utilruntime.Must(AddToScheme(scheme))
}

// doc:end

func shop() *Website {
	return &Website{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "shop"}, Spec: Spec{Page: "Open", Image: "nginx:1.29"}}
}

// This is a suite as kubebuilder writes it, in real time and with a manager of its own.
func TestInPlaceOfEnvtest(t *testing.T) {
	// doc:envtest
	testEnv := &simtest.Cluster{CRDs: []string{"config/crd/bases"}} // was &envtest.Environment{CRDDirectoryPaths: ...}
	cfg, err := testEnv.Start()
	// doc:end
	require.NoError(t, err)
	defer func() { require.NoError(t, testEnv.Stop()) }()

	options := ctrl.Options{Scheme: scheme, Metrics: metricsserver.Options{BindAddress: "0"}}
	options.Controller.SkipNameValidation = ptr.To(true)
	mgr, err := ctrl.NewManager(cfg, options)
	require.NoError(t, err)
	require.NoError(t, (&Reconciler{Client: mgr.GetClient()}).SetupWithManager(mgr))
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- mgr.Start(ctx) }()

	k8sClient, err := client.New(cfg, client.Options{Scheme: scheme})
	require.NoError(t, err)
	require.NoError(t, k8sClient.Create(ctx, shop()))
	require.Eventually(t, func() bool {
		return k8sClient.Get(ctx, client.ObjectKeyFromObject(shop()), &appsv1.Deployment{}) == nil
	}, time.Minute, 10*time.Millisecond)
	cancel()
	require.NoError(t, <-ended)
}
