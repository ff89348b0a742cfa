apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: manager-role
rules:
  - apiGroups: [example.settle.settle.github.io]
    resources: [websites]
    verbs: [get, list, watch]
  - apiGroups: [example.settle.settle.github.io]
    resources: [websites/status, websites/finalizers]
    verbs: [update]
  - apiGroups: [""]
    resources: [configmaps, services]
    verbs: [get, list, watch, create, update]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: manager-rolebinding
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: manager-role}
subjects:
  - {kind: ServiceAccount, name: controller-manager, namespace: system}
