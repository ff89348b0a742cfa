apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: app
rules:
- apiGroups:
  - test.settle.settle.github.io
  resources:
  - apps
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - test.settle.settle.github.io
  resources:
  - apps/status
  verbs:
  - patch
- apiGroups:
  - test.settle.settle.github.io
  resources:
  - apps/finalizers
  verbs:
  - update
- apiGroups:
  - apps
  resources:
  - deployments
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - test.settle.settle.github.io
  resources:
  - gateways
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - clusterroles
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
  - patch
