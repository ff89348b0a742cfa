package jenkinsio

import (
	"cmp"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/settle/settle/statemachine/adapter/untyped"
)

var deploymentKind = appsv1.SchemeGroupVersion.WithKind("Deployment")

// These are the original operator's, so that its Deployment can be taken over.
const (
	defaultAgentImage = "jenkins/inbound-agent:3248.v65ecb_254c298-6"
	agentWorkDir      = "/home/jenkins/agent"
	agentSelector     = agentNode + "-selector"
)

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

// agentDeployment returns the desired Deployment. The prefix is the path that Jenkins serves under.
func (b *binding) agentDeployment(jenkins *unstructured.Unstructured, prefix string) (*appsv1.Deployment, error) {
	var spec agentSpec
	if err := untyped.Decode(jenkins, "spec", &spec); err != nil {
		return nil, err
	}
	url := fmt.Sprintf("http://%s.%s:%d%s", serviceName(jenkins), jenkins.GetNamespace(), cmp.Or(spec.Service.Port, 8080), prefix)
	login := &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: agentName(jenkins)}, Key: agentSecretKey}
	empty := func() corev1.VolumeSource { return corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}} }
	pod := corev1.PodTemplateSpec{Spec: corev1.PodSpec{
		NodeSelector: spec.Master.NodeSelector, Tolerations: spec.Master.Tolerations,
		ImagePullSecrets: spec.Master.ImagePullSecrets, HostAliases: spec.Master.HostAliases,
		Volumes: []corev1.Volume{{Name: "home", VolumeSource: empty()}, {Name: "workspace", VolumeSource: empty()}},
		Containers: []corev1.Container{{
			Name: "jnlp", Image: cmp.Or(strings.TrimSpace(spec.Image), defaultAgentImage),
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
	if b.Agent.Pod != nil {
		b.Agent.Pod(jenkins, &pod)
	}
	metav1.SetMetaDataLabel(&pod.ObjectMeta, "app", agentSelector)
	return &appsv1.Deployment{
		TypeMeta:   metav1.TypeMeta{APIVersion: deploymentKind.GroupVersion().String(), Kind: deploymentKind.Kind},
		ObjectMeta: metav1.ObjectMeta{Name: agentName(jenkins)},
		Spec: appsv1.DeploymentSpec{
			Replicas: ptr.To[int32](1), Template: pod,
			Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": agentSelector}},
		},
	}, nil
}
