package jenkinsio

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/settle/settle/jenkins/console"
	"github.com/settle/settle/jenkins/userconfig"
	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/adapter/untyped"
)

// AgentOptions describe the agent that builds the seeds. The zero value is the original operator's agent.
//
// Only [Setup] makes an agent, and only if Options.PrepareSeed is nil and the controller has the permissions.
type AgentOptions struct {
	// Off leaves it to the host to give the seeds an executor.
	Off bool
	// Label is the node's label, to which each seed's job is pinned. Empty means "seed-job-agent". A change of it
	// builds every seed again.
	Label string
	// Executors is how many builds the agent runs at once. Zero means 5.
	Executors int
	// Pod, if set, edits the agent's pod, for example to give it resources. It is called at each observation, for
	// several resources at once. It must do the same each time, and must not change the resource.
	Pod func(jenkins *unstructured.Unstructured, pod *corev1.PodTemplateSpec)
	// Namespaces lists those in which Setup checks its permissions. Set it if the manager's cache is limited to some.
	// Empty means the whole cluster.
	Namespaces []string
}

// These are the original's, so that its agent can be taken over.
const (
	agentNode         = "seed-job-agent"
	defaultAgentImage = "jenkins/inbound-agent:3248.v65ecb_254c298-6"
	agentWorkDir      = "/home/jenkins/agent"
	agentSelector     = agentNode + "-selector"
)

const agentSecretKey = "secret"

// agentName is that of the Deployment and of the Secret.
func agentName(j metav1.Object) string { return agentNode + "-" + j.GetName() }

// plainLabel is one that Jenkins does not read as an expression, or as several.
var plainLabel = regexp.MustCompile(`^\w[\w.-]*$`)

func (o *AgentOptions) complete() error {
	o.Label, o.Executors = cmp.Or(o.Label, agentNode), cmp.Or(o.Executors, 5)
	if !plainLabel.MatchString(o.Label) {
		return fmt.Errorf("jenkinsio: Agent.Label is %q, and must be one word of letters, digits, dots, dashes and underscores", o.Label)
	}
	if o.Executors < 0 {
		return errors.New("jenkinsio: Agent.Executors must not be negative")
	}
	return nil
}

// agent is what a controller that makes agents needs. It is nil in one that makes none.
type agent struct {
	AgentOptions
	children *adapter.Children
}

// seedDigest covers the label only if that is not the default, so that the digests of earlier releases still hold.
func (a *agent) seedDigest(s seed) string {
	if a == nil || a.Label == agentNode {
		return digestOf(s)
	}
	return textDigest(digestOf(s) + a.Label)
}

func (a *agent) observe(ctx context.Context, from adapter.Reader, u *unstructured.Unstructured, s *spec) (_ *userconfig.Agent, err error) {
	o := &userconfig.Agent{Label: a.Label, Executors: a.Executors}
	o.Children, err = a.children.Observe(ctx, from, u, nil)
	if err != nil {
		return nil, err
	}
	var secret corev1.Secret
	if _, err := read(ctx, from, u, agentName(u), &secret); err != nil {
		return nil, err
	}
	if metav1.IsControlledBy(&secret, u) {
		o.Secret = secretDigest(&secret)
	}
	if len(s.Seeds) == 0 {
		return o, nil
	}
	o.Deployment, err = a.deployment(u, s.prefix())
	if err != nil {
		o.Invalid = err.Error()
	}
	return o, nil
}

// agentSpec is the part of the resource's spec that shapes the agent.
type agentSpec struct {
	Image   string `json:"seedJobAgentImage"`
	Service struct {
		Port int32 `json:"port"`
	} `json:"service"`
	Master struct {
		NodeSelector     map[string]string             `json:"nodeSelector"`
		Tolerations      []corev1.Toleration           `json:"tolerations"`
		ImagePullSecrets []corev1.LocalObjectReference `json:"imagePullSecrets"`
		HostAliases      []corev1.HostAlias            `json:"hostAliases"`
	} `json:"master"`
}

func (a *agent) deployment(u *unstructured.Unstructured, prefix string) (*appsv1.Deployment, error) {
	var s agentSpec
	if err := untyped.Decode(u, "spec", &s); err != nil {
		return nil, err
	}
	url := fmt.Sprintf("http://%s.%s:%d%s", serviceName(u), u.GetNamespace(), cmp.Or(s.Service.Port, 8080), prefix)
	login := &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: agentName(u)}, Key: agentSecretKey}
	empty := func() corev1.VolumeSource { return corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}} }
	pod := corev1.PodTemplateSpec{Spec: corev1.PodSpec{
		NodeSelector: s.Master.NodeSelector, Tolerations: s.Master.Tolerations,
		ImagePullSecrets: s.Master.ImagePullSecrets, HostAliases: s.Master.HostAliases,
		Volumes: []corev1.Volume{{Name: "home", VolumeSource: empty()}, {Name: "workspace", VolumeSource: empty()}},
		Containers: []corev1.Container{{
			Name: "jnlp", Image: cmp.Or(strings.TrimSpace(s.Image), defaultAgentImage),
			Env: []corev1.EnvVar{
				{Name: "JENKINS_WEB_SOCKET", Value: "true"},
				{Name: "JENKINS_SECRET", ValueFrom: &corev1.EnvVarSource{SecretKeyRef: login}},
				{Name: "JENKINS_AGENT_NAME", Value: agentNode},
				{Name: "JENKINS_URL", Value: url},
				{Name: "JENKINS_AGENT_WORKDIR", Value: agentWorkDir},
			},
			VolumeMounts: []corev1.VolumeMount{{Name: "home", MountPath: agentWorkDir}, {Name: "workspace", MountPath: "/home/jenkins/workspace"}},
		}},
	}}
	if a.Pod != nil {
		a.Pod(u, &pod)
	}
	metav1.SetMetaDataLabel(&pod.ObjectMeta, "app", agentSelector)
	return &appsv1.Deployment{
		TypeMeta:   metav1.TypeMeta{APIVersion: deploymentKind.GroupVersion().String(), Kind: deploymentKind.Kind},
		ObjectMeta: metav1.ObjectMeta{Name: agentName(u)},
		Spec: appsv1.DeploymentSpec{
			Replicas: ptr.To[int32](1), Template: pod,
			Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": agentSelector}},
		},
	}, nil
}

func (c *call) defineAgent(ctx context.Context, a userconfig.DefineAgent) error {
	secret, err := adapter.Find[corev1.Secret](ctx, c.Env.Live, c.Object.GetNamespace(), agentName(c.Object))
	if err != nil {
		return err
	}
	if secret != nil && !metav1.IsControlledBy(secret, c.Object) {
		return failf("NameTaken", "the Secret %s exists, and does not belong to this resource", secret.Name)
	}
	jenkins, err := c.connect(ctx, a.Pod)
	if err != nil {
		return err
	}
	login, err := jenkins.DefineAgent(ctx, console.Agent{Name: agentNode, Home: "/home/jenkins", Label: a.Label, Executors: a.Executors})
	if err != nil {
		return err
	}
	data := map[string][]byte{agentSecretKey: []byte(login)}
	if secret == nil {
		meta := metav1.ObjectMeta{Namespace: c.Object.GetNamespace(), Name: agentName(c.Object)}
		return c.Do(ctx, adapter.Create{Object: &corev1.Secret{ObjectMeta: meta, Data: data}})
	}
	if bytes.Equal(secret.Data[agentSecretKey], data[agentSecretKey]) {
		return nil
	}
	patch, err := json.Marshal(map[string]any{"data": data})
	if err != nil {
		return err
	}
	return c.Do(ctx, adapter.Patch{Object: secret, Merge: string(patch)})
}

// removeAgent deletes the Secret last, since that is how a later pass can tell that the node may be left.
func (c *call) removeAgent(ctx context.Context, a userconfig.RemoveAgent) error {
	jenkins, err := c.connect(ctx, a.Pod)
	if err != nil {
		return err
	}
	if err := jenkins.RemoveAgent(ctx, agentNode); err != nil {
		return err
	}
	secret, err := adapter.Find[corev1.Secret](ctx, c.Env.Live, c.Object.GetNamespace(), agentName(c.Object))
	if secret == nil || !metav1.IsControlledBy(secret, c.Object) {
		return err
	}
	return c.Do(ctx, adapter.Delete{Object: secret})
}
