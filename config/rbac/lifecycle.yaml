apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: settle-lifecycle
rules:
- apiGroups:
  - v2.edp.epam.com
  resources:
  - jenkins
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - v2.edp.epam.com
  resources:
  - jenkins/status
  verbs:
  - patch
- apiGroups:
  - v2.edp.epam.com
  resources:
  - jenkins/finalizers
  verbs:
  - update
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
  - list
  - watch
  - create
- apiGroups:
  - apps
  resources:
  - deployments
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - networking.k8s.io
  resources:
  - ingresses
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
